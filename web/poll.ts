import { type Child, fill, h } from "./dom.ts";
import { failure } from "./parts.ts";

/** Resolves early on an abort. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      signal.removeEventListener("abort", wake);
      resolve();
    };
    setTimeout(wake, ms);
    signal.addEventListener("abort", wake);
  });
}

/**
 * A region that keeps itself up to date until the view is left. A failure shows above what was last loaded, and
 * nothing is redrawn while the data is the same or the keyboard is in it.
 */
export function live<T>(
  signal: AbortSignal,
  periodMs: number,
  load: () => Promise<T>,
  draw: (data: T) => Child,
): HTMLElement {
  const problem = h("div");
  const content = h("div", { class: "stack" }, h("p", { class: "muted" }, "Loading…"));
  let shown: string | undefined;
  const refresh = async (): Promise<void> => {
    const data = await load();
    fill(problem);
    const json = JSON.stringify(data);
    if (json === shown || content.querySelector(":focus-visible") || signal.aborted) return;
    const scrolled = Array.from(content.querySelectorAll(".scrolls"), (box) => ({
      top: box.scrollTop,
      left: box.scrollLeft,
    }));
    fill(content, draw(data));
    for (const [index, box] of content.querySelectorAll(".scrolls").entries()) box.scrollTo(scrolled[index]);
    shown = json;
  };
  const complain = (error: unknown): void => {
    if (shown === undefined) fill(content);
    if (problem.textContent !== failure(error).textContent) fill(problem, failure(error));
  };
  void (async () => {
    for (let first = true; !signal.aborted; first = false) {
      if (first || !document.hidden) await refresh().catch(complain);
      await pause(periodMs, signal);
    }
  })();
  return h("div", { class: "live" }, problem, content);
}
