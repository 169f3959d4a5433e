// The forms that choose A and B. They only suggest: whatever is typed is the coordinator's to judge.
import { counted } from "../../base/wording.ts";
import type { CaptureProgress, CaptureRow } from "../../events/requests/api.ts";
import { get } from "../api.ts";
import { type Child, fill, h } from "../dom.ts";
import { loadRacks, RACKS } from "../filters.ts";
import { go, type Params } from "../location.ts";
import { utc } from "../parts.ts";
import { timeBox, typedTime } from "../ranges.ts";

const SUGGESTED_CAPTURES = 200;
const USUAL = { a: "48h..24h", b: "24h..now" };

interface Chosen {
  a?: string;
  b?: string;
  rack?: string;
}

export function captureChooser({ a, b }: Chosen, signal: AbortSignal): HTMLElement {
  const list = h("datalist", { id: "captures-to-compare" });
  // Only suggestions are lost, and the comparison says what is wrong.
  suggestCaptures(list, a, signal).catch(() => {});
  const box = (name: string, value: string | undefined): HTMLInputElement =>
    h("input", { "aria-label": `Capture ${name}`, list: list.id, required: true, size: 28, value });
  const [ofA, ofB] = [box("A", a), box("B", b)];
  const fields = [h("label", {}, "A ", ofA), h("label", {}, "B ", ofB), list];
  return form(fields, () => ({ a: ofA.value.trim(), b: ofB.value.trim() }));
}

export function rangeChooser({ a = USUAL.a, b = USUAL.b, rack }: Chosen): HTMLElement {
  const name = h("input", { "aria-label": "Rack to compare", list: RACKS, required: true, size: 14, value: rack });
  name.addEventListener("focus", loadRacks);
  const [ofA, ofB] = [rangeBoxes("A", a), rangeBoxes("B", b)];
  const fields = [h("label", {}, "Rack ", name), ofA.fields, ofB.fields];
  return form(fields, () => ({ rack: name.value.trim(), a: ofA.read(), b: ofB.read() }));
}

function rangeBoxes(name: string, range: string): { fields: Child; read(): string } {
  const [since, until] = range.split("..").map((time) => (time === "now" ? undefined : time));
  const [from, to] = [timeBox(`${name} from`, since, "1h ago"), timeBox(`${name} to`, until, "now")];
  from.required = true;
  return {
    fields: [h("label", {}, `${name} from `, from), h("label", {}, "to ", to)],
    read: () => [from, to].map((one) => typedTime(one) ?? "now").join(".."),
  };
}

function form(fields: Child, read: () => Params): HTMLElement {
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    const params = read();
    if (element.reportValidity()) go(params);
  };
  const button = h("button", { class: "primary" }, "Compare");
  const element = h("form", { class: "toolbar", onsubmit }, fields, button);
  return element;
}

/** The newest captures of A's rack, or of any. */
async function suggestCaptures(list: HTMLElement, a: string | undefined, signal: AbortSignal): Promise<void> {
  const load = (rack?: string): Promise<(CaptureRow | CaptureProgress)[]> =>
    get("captures", { rack, limit: SUGGESTED_CAPTURES }, signal);
  const newest = await load();
  const rack = newest.find(({ captureId }) => captureId === a)?.rack;
  const options = (rack === undefined ? newest : await load(rack)).map((row) => {
    if (!("revision" in row)) return null;
    const lost = typeof row.lostPackets === "number" ? `, ${counted(row.lostPackets, "packet")} lost` : "";
    return h("option", { value: row.captureId }, `${row.rack}, ${utc(row.start)}${lost}`);
  });
  fill(list, options);
}
