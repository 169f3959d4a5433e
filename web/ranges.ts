import { UsageError } from "../base/errors.ts";
import { parsePastUs } from "../base/units.ts";
import { choice, h } from "./dom.ts";
import { go, type Params, paramsHere } from "./location.ts";
import { utc } from "./parts.ts";

const RANGES = {
  "5m": "Last 5 minutes",
  "15m": "Last 15 minutes",
  "1h": "Last hour",
  "6h": "Last 6 hours",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
};
const HINT = "A time in UTC, such as 2026-12-25 06:00, or how long ago, such as 90m";

/** The time range in the URL, and its controls. `alongside` is what else the URL gets when the range changes. */
export function timeRange(
  fallback: keyof typeof RANGES,
  alongside: Params = {},
): { since: string; until?: string; control: HTMLElement } {
  const { since = fallback, until } = paramsHere("since", "until");
  const usual = until === undefined && Object.hasOwn(RANGES, since);
  const choices = usual ? RANGES : { ...RANGES, "": "As typed" };
  const presets = choice("Time", choices, usual ? since : "", (value) =>
    go({ ...alongside, since: value, until: undefined }),
  );
  const [from, to] = [timeBox("From", since, `${fallback} ago`), timeBox("To", until, "now")];
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    const range = { since: typedTime(from) ?? fallback, until: typedTime(to) };
    if (range.until && parsePastUs(range.since) >= parsePastUs(range.until))
      to.setCustomValidity("The end must be after the start.");
    if (control.reportValidity()) go({ ...alongside, ...range });
  };
  const oninput = (): void => to.setCustomValidity("");
  const boxes = [h("label", {}, "From ", from), h("label", {}, "to ", to)];
  const control = h("form", { class: "range", onsubmit, oninput }, presets, boxes, h("button", {}, "Apply"));
  return { since, until, control };
}

export function timeBox(name: string, time: string | undefined, placeholder: string, size = 22): HTMLInputElement {
  const box = h("input", { "aria-label": name, title: HINT, placeholder, size, value: time && inWords(time) });
  box.addEventListener("input", () => box.setCustomValidity(""));
  return box;
}

function inWords(time: string): string {
  if (!/^\d{4}-/.test(time)) return `${time} ago`;
  return time.endsWith("Z") ? utc(time) : time;
}

/** What was typed, as the API reads it, or undefined for now. A box that holds no time is marked invalid. */
export function typedTime(box: HTMLInputElement): string | undefined {
  const typed = box.value.trim().replace(/\s*ago$/i, "");
  if (/^(now)?$/i.test(typed)) return undefined;
  // The page shows every time in UTC, so one with no zone is meant so too.
  const time = typed.replace(/^([\d-]{10})[T ]([\d:.]+)\s*(UTC)?$/i, "$1T$2Z");
  try {
    parsePastUs(time);
    return time;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    box.setCustomValidity(
      `"${box.value.trim()}" is not a time. Give a time in UTC, such as 2026-12-25 06:00, or 90m ago.`,
    );
    return undefined;
  }
}
