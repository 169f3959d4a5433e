// How old the open view's data is, and why: said once for all of its regions, where it cannot scroll out of sight.
import { formatDuration } from "../base/units.ts";
import { fill, h } from "./dom.ts";
import { failure, utc } from "./parts.ts";

export interface Region {
  element: HTMLElement;
  /** When what it shows was loaded. */
  loadedMs?: number;
  /** When it is stale, unless it has been loaded again. */
  dueMs: number;
  error?: unknown;
}

const regions = new Set<Region>();

export const ageLabel = h("span", { class: "help age" });
export const troubleBanner = h("div", { class: "banner" });

/** The result ends the watch. */
export function watchAge(region: Region): () => void {
  regions.add(region);
  return () => {
    regions.delete(region);
    region.element.classList.remove("stale");
    showAges();
  };
}

export function showAges(): void {
  const nowMs = Date.now();
  const oldestMs = (some: Region[]): number => Math.min(...some.flatMap(({ loadedMs }) => loadedMs ?? []));
  const ago = (ms: number): string => (ms > nowMs - 1000 ? "now" : `${wholeSeconds(nowMs - ms)} ago`);
  const stale = [...regions].filter(({ error, dueMs }) => error !== undefined || nowMs > dueMs);
  for (const region of regions) region.element.classList.toggle("stale", stale.includes(region));

  const [loadedMs, staleMs] = [oldestMs([...regions]), oldestMs(stale)];
  fill(ageLabel, Number.isFinite(loadedMs) && `Updated ${ago(loadedMs)}`);
  const failures = stale.flatMap(({ error }) => (error === undefined ? [] : failure(error)));
  const distinct = [...new Map(failures.map((one) => [one.textContent, one])).values()];
  const words = [
    stale.length > 0 && failures.length === 0 && "Still waiting for the coordinator. ",
    Number.isFinite(staleMs) && `What is dimmed is not current: it is from ${utc(new Date(staleMs).toISOString())}.`,
  ];
  const notices = [
    ...distinct,
    ...(words.some(Boolean) ? [h("p", { class: "notice", "data-tone": "warning", role: "status" }, words)] : []),
  ];
  // A screen reader would read an alert again each time that it was put in.
  if (troubleBanner.textContent !== notices.map((one) => one.textContent).join("")) fill(troubleBanner, notices);
}

function wholeSeconds(ms: number): string {
  return formatDuration(Math.floor(ms / 1000) * 1e6);
}

setInterval(showAges, 500);
