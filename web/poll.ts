import { type Child, fill, h } from "./dom.ts";
import { type Region, showAges, watchAge } from "./freshness.ts";
import { markPlace } from "./place.ts";

/** How much later than usual an answer may be, before what it is to replace is stale. */
const GRACE_MS = 3000;
const RETRY_MS = 2000;

/** Resolves early on an abort, and when the tab is shown or hidden. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const woken = new AbortController();
    const wake = (): void => {
      woken.abort();
      resolve();
    };
    setTimeout(wake, ms);
    signal.addEventListener("abort", wake, { signal: woken.signal });
    document.addEventListener("visibilitychange", wake, { signal: woken.signal });
  });
}

/**
 * A region that keeps itself up to date until the view is left, or its data `isFinal`. It is dimmed while an update
 * is late or has failed. A redraw keeps the scrolling and the focus, but not what was typed, so forms belong outside.
 */
export function live<T>(
  signal: AbortSignal,
  periodMs: number,
  load: () => Promise<T>,
  draw: (data: T) => Child,
  isFinal: (data: T) => boolean = () => false,
): HTMLElement {
  const element = h("div", { class: "live", "aria-busy": "true" }, h("p", { class: "muted" }, "Loading…"));
  const region: Region = { element, dueMs: Date.now() + GRACE_MS };
  const unwatch = watchAge(region);
  const released = pointerReleased(element, signal);
  let shown: string | undefined;
  let ended = false;

  const refresh = async (): Promise<void> => {
    const askedMs = Date.now();
    const data = await load();
    const loadedMs = Date.now();
    ended = isFinal(data);
    const json = ended ? "" : JSON.stringify(data);
    // Before the wait for the pointer, or a banner would blame the coordinator, and shift the page under a drag.
    region.dueMs = loadedMs + periodMs + Math.min(loadedMs - askedMs, periodMs) + GRACE_MS;
    if (json !== shown) await released();
    if (json !== shown && !signal.aborted) {
      const restore = markPlace(element);
      fill(element, draw(data));
      restore();
      shown = json;
    }
    Object.assign(region, { loadedMs, error: undefined });
  };
  const fail = (error: unknown): void => {
    if (shown === undefined) fill(element);
    region.error = error;
    ended = false;
  };
  signal.addEventListener("abort", unwatch);
  void (async () => {
    for (let first = true; !signal.aborted; first = false) {
      if (first || !document.hidden) await refresh().catch(fail);
      element.removeAttribute("aria-busy");
      if (ended) return unwatch();
      showAges();
      await pause(region.error === undefined ? periodMs : RETRY_MS, signal);
    }
  })();
  return element;
}

/** A redraw under a pressed pointer would cut a drag or a click short. */
function pointerReleased(element: HTMLElement, signal: AbortSignal): () => Promise<void> {
  let release = (): void => {};
  let released = Promise.resolve();
  element.addEventListener("pointerdown", ({ button }) => {
    if (button !== 0) return;
    release();
    released = new Promise((resolve) => {
      release = resolve;
    });
  });
  // After the mouseup and the click, which follow in the same task.
  for (const type of ["pointerup", "pointercancel", "blur"])
    window.addEventListener(type, () => setTimeout(release), { signal });
  return () => released;
}
