import { UsageError } from "../../base/errors.ts";
import { parsePastUs } from "../../base/units.ts";
import { clockSkewMs, post } from "../api.ts";
import { choice, fill, h } from "../dom.ts";
import { loadRacks, RACKS, rackSuggestions } from "../filters.ts";
import { viewHref } from "../names.ts";
import { failure } from "../parts.ts";
import { timeBox, typedTime } from "../ranges.ts";

const INTERVALS = { "100": "100 µs for 0.2 s", "1000": "1 ms for 2 s", "10000": "10 ms for 20 s" };
/** Longer than any double click. */
const REPEAT_MS = 2000;

/** Starts a capture and goes to it. A refusal shows in `messages`. */
export function startForm(messages: HTMLElement): HTMLElement {
  const rack = h("input", { list: RACKS, placeholder: "Rack to capture", "aria-label": "Rack to capture", size: 14 });
  const start = timeBox("Start", undefined, "now, or 30s ago", 13);
  let intervalUs = 1000;
  /** Requests with one key are one capture. It lasts through a failure, since that request may still take effect. */
  let key: string | undefined;
  const forgetKey = (): void => {
    key = undefined;
  };

  const request = async (): Promise<void> => {
    const time = typedTime(start);
    if (!start.reportValidity()) return;
    if (rack.value.trim() === "")
      throw new UsageError("Name a rack to capture.", "The box offers those that have agents.");
    // A window is 2 s long, so "ago" must go by the fleet's clock and not by this machine's.
    const startUs = time && parsePastUs(time) + (/^\d{4}-/.test(time) ? 0 : clockSkewMs() * 1000);
    key ??= `page-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
    const { captureId } = await post<{ captureId: string }>("captures", {
      rack: rack.value.trim(),
      intervalUs,
      startUs,
      key,
    });
    setTimeout(forgetKey, REPEAT_MS);
    location.hash = viewHref(`captures/${captureId}`);
  };
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    request().catch((error) => fill(messages, failure(error)));
  };
  const suggest = async (): Promise<void> => {
    const [only, another] = await loadRacks();
    if (only !== undefined && another === undefined) rack.value ||= only;
  };
  rack.addEventListener("focus", suggest);
  void suggest();
  const interval = choice("Buckets", INTERVALS, "1000", (value) => {
    intervalUs = Number(value);
  });
  const button = h("button", { class: "primary" }, "Capture");
  return h(
    "form",
    { class: "push", onsubmit, oninput: forgetKey },
    rack,
    rackSuggestions,
    h("label", {}, "Start ", start),
    interval,
    button,
  );
}
