import { formatBitsPerSecond, formatBytes, formatDuration } from "../../base/units.ts";
import { counted, percent } from "../../base/wording.ts";
import type { Burst } from "../../events/reports/report.ts";
import { lossInWords, sendersInWords } from "../../formats/loss.ts";
import { type Child, fill, h, swatch } from "../dom.ts";
import { badge, table, unlessNull } from "../parts.ts";
import { bitsPerSecond, endOf, offset } from "./model.ts";
import { clockOf } from "./tables.ts";
import type { ViewState } from "./view-state.ts";

const LISTED = 8;
/** Buckets to show round a burst that is opened from a list. */
const CONTEXT = 100;

/** The selected burst and its tasks; or, with none selected, those most worth opening. */
export function burstPanel(view: ViewState): HTMLElement {
  const element = h("aside", { class: "burst", "aria-live": "polite", "aria-label": "Burst", tabindex: -1 });
  let shown: unknown = null;
  const update = (): void => {
    if (shown === (view.burst ?? view.row)) return;
    shown = view.burst ?? view.row;
    const hadFocus = element.contains(document.activeElement);
    fill(element, view.burst ? details(view.burst, view) : worst(view));
    if (hadFocus) element.focus();
  };
  view.onChange(update);
  update();
  return element;
}

function worst(view: ViewState): Child {
  const { row, model } = view;
  const bursts = row?.bursts ?? model.report.bursts;
  const title = h("h3", {}, row ? `Worst bursts on ${row.label}` : "Worst bursts");
  if (bursts.length > 0) return [title, burstList(bursts, view), row && clear(view)];
  return [title, h("p", { class: "muted" }, row?.port.reason ?? "There were none."), row && clear(view)];
}

function details(burst: Burst, view: ViewState): Child {
  const { report, colourOf, rowOf } = view.model;
  const port = rowOf(burst)?.port;
  const facts: [string, Child][] = [
    ["Length", formatDuration(burst.lengthBuckets * report.intervalUs)],
    ["Volume", formatBytes(burst.bytes)],
    ["Peak", formatBitsPerSecond(bitsPerSecond(burst.peakBytes, report))],
    ["Contention", unlessNull(burst.maxContention, (ports) => counted(ports, "port"))],
    ["Flows", unlessNull(burst.maxFlows, (flows) => (burst.flowsSaturated ? `${flows} or more` : flows))],
    ["Senders", sendersInWords(burst)],
    ["Lost", port?.loss && lossInWords({ ...port.loss, packets: burst.lostPackets ?? 0 })],
    ["Retransmitted", burst.lossy === null ? null : unlessNull(burst.retransmitBytes, formatBytes)],
    ["ECN-marked", unlessNull(burst.ecnBytes, formatBytes)],
    ["Clock", port && clockOf(port)],
  ];
  const overlapping = report.bursts.filter(
    (other) =>
      other !== burst &&
      other.startBucket < endOf(burst) &&
      burst.startBucket < endOf(other) &&
      rowOf(other)?.port.switch === port?.switch,
  );
  const columns = [
    { title: "Received by", cell: ({ task }: Burst["tasks"][number]) => [swatch(colourOf(task)), task] },
    { title: "Share", numeric: true, cell: ({ bytes }: Burst["tasks"][number]) => percent(bytes / burst.bytes) },
  ];
  return [
    h(
      "h3",
      {},
      `Burst on ${rowOf(burst)?.label} at ${offset(burst.startBucket, report)} `,
      burst.lossy && badge("lossy", "critical"),
    ),
    h(
      "dl",
      { class: "facts" },
      facts.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value ?? "not measured")]),
    ),
    burst.tasks.length > 0
      ? table("The burst's tasks", columns, burst.tasks)
      : h("p", { class: "muted" }, "Tasks were not measured."),
    overlapping.length > 0 && [h("h3", {}, "At the same time"), burstList(overlapping, view)],
    clear(view),
  ];
}

function burstList(bursts: Burst[], view: ViewState): Child {
  const { report, rowOf } = view.model;
  const ranked = bursts.toSorted(
    (a, b) => Number(b.lossy) - Number(a.lossy) || (b.maxContention ?? 0) - (a.maxContention ?? 0) || b.bytes - a.bytes,
  );
  const item = (burst: Burst): HTMLElement => {
    const onclick = (): void => view.open(burst, Math.max(CONTEXT, 3 * burst.lengthBuckets));
    const name = h(
      "button",
      { class: "link", onclick },
      `${rowOf(burst)?.label} at ${offset(burst.startBucket, report)}`,
    );
    return h("li", {}, name, h("span", { class: "muted" }, formatBytes(burst.bytes), burst.lossy && ", lossy"));
  };
  const more = bursts.length > LISTED && h("li", { class: "muted" }, `and ${bursts.length - LISTED} more`);
  return h("ul", {}, ranked.slice(0, LISTED).map(item), more);
}

function clear(view: ViewState): HTMLElement {
  return h("button", { onclick: () => view.set({ row: undefined, burst: undefined }) }, "Clear selection");
}
