import { formatBitsPerSecond, formatBytes, formatDuration } from "../../base/units.ts";
import { counted, percent } from "../../base/wording.ts";
import type { Burst } from "../../events/reports/report.ts";
import { lossInWords } from "../../formats/loss.ts";
import { worstFirst } from "../../formats/picture.ts";
import { type Child, fill, h, swatch } from "../dom.ts";
import { peerLink, workloadLink } from "../names.ts";
import { badge, type Column, failure, figure, table, unlessNull } from "../parts.ts";
import { markPlace } from "../place.ts";
import type { Loaded } from "./details.ts";
import { bitsPerSecond, endOf, offset, type RowBurst } from "./model.ts";
import { clockOf } from "./tables.ts";
import type { ViewState } from "./view-state.ts";

const LISTED = 8;
const MORE = 100;

/** The selected burst with its senders and tasks; or, with none selected, those most worth opening. */
export function burstPanel(view: ViewState): HTMLElement {
  const element = h("aside", { class: "burst", "aria-live": "polite", "aria-label": "Burst", tabindex: -1 });
  let shown: unknown[] = [];
  const update = (): void => {
    const { burst, row } = view;
    const loaded = burst && view.details.get("bursts", burst.row.port.host);
    const state = [burst, row, loaded];
    if (state.every((part, index) => part === shown[index]) && shown.length > 0) return;
    shown = state;
    const [hadFocus, restore] = [element.contains(document.activeElement), markPlace(element)];
    fill(element, burst ? details(burst, loaded, view) : worst(view));
    restore();
    element.scrollTop = 0;
    if (hadFocus && !element.contains(document.activeElement)) element.focus({ preventScroll: true });
  };
  view.onChange(update);
  update();
  return element;
}

function worst(view: ViewState): Child {
  const { row, model } = view;
  const { bursts } = row ?? model;
  const title = h("h3", {}, row ? `Worst bursts on ${row.label}` : "Worst bursts");
  const isBlind = model.rows.some(({ blindSpot, rdma }) => blindSpot ?? rdma);
  const none = row?.rdma
    ? "RDMA is not cut into bursts."
    : (row?.port.reason ?? (isBlind ? "None was seen." : "There were none."));
  return [title, bursts.length > 0 ? burstList(bursts, view) : h("p", { class: "muted" }, none), row && clear(view)];
}

function details(burst: RowBurst, loaded: Loaded<Burst[]>, view: ViewState): Child {
  const { report, bursts } = view.model;
  const { port, label } = burst.row;
  const isIt = (one: Burst): boolean => one.interface === port.interface && one.startBucket === burst.startBucket;
  const whole = loaded instanceof Error ? undefined : loaded?.find(isIt);
  const overlapping = bursts.filter(
    (other) =>
      other !== burst &&
      other.startBucket < endOf(burst) &&
      burst.startBucket < endOf(other) &&
      other.row.port.switch === port.switch &&
      other.maxContention !== null,
  );
  const waiting = loaded ? "Its samples are no longer kept." : "Loading…";
  return [
    h(
      "h3",
      {},
      `Burst on ${label} at ${offset(burst.startBucket, report)} `,
      burst.lossy && badge("lossy", "critical"),
    ),
    loaded instanceof Error
      ? failure(loaded)
      : whole
        ? inFull(whole, burst, view)
        : h("p", { class: "muted" }, waiting),
    burst.maxContention !== null &&
      overlapping.length > 0 && [h("h3", {}, "At the same time"), burstList(overlapping, view)],
    clear(view),
  ];
}

function inFull(burst: Burst, { row: { port } }: RowBurst, { model: { report, colourOf } }: ViewState): Child {
  const facts: [string, Child][] = [
    ["Lost", port.loss && lossInWords({ ...port.loss, packets: burst.lostPackets ?? 0 })],
    ["Length", formatDuration(burst.lengthBuckets * report.intervalUs)],
    ["Volume", formatBytes(burst.bytes)],
    ["Peak", formatBitsPerSecond(bitsPerSecond(burst.peakBytes, report))],
    ["Contention", unlessNull(burst.maxContention, (ports) => counted(ports, "port"))],
    ["Flows", unlessNull(burst.maxFlows, (flows) => (burst.flowsSaturated ? `${flows} or more` : flows))],
    ["Retransmitted", burst.lossy === null ? null : unlessNull(burst.retransmitBytes, formatBytes)],
    ["ECN-marked", unlessNull(burst.ecnBytes, formatBytes)],
    ["Clock", clockOf(port)],
  ];
  const shares = <T extends { bytes: number }>(what: string, rows: T[], first: Column<T>): Child => {
    const share: Column<T> = { title: "Share", numeric: true, cell: ({ bytes }) => percent(bytes / burst.bytes) };
    return rows.length > 0
      ? table(`The burst's ${what}`, [first, share], rows)
      : h("p", { class: "muted" }, `Its ${what} were not measured.`);
  };
  return [
    h(
      "dl",
      { class: "facts" },
      facts.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value ?? "not measured")]),
    ),
    shares("senders", burst.senders ?? [], { title: "Senders", cell: (sender) => peerLink(sender) }),
    shares("tasks", burst.tasks, {
      title: "Received by",
      cell: ({ task }) => [swatch(colourOf(task)), workloadLink(task)],
    }),
  ];
}

function burstList(bursts: RowBurst[], view: ViewState): Child {
  const ranked = bursts.toSorted(worstFirst);
  const item = (burst: RowBurst): HTMLElement => {
    const { row, startBucket, bytes, lossy, lostPackets } = burst;
    const words = `${row.shortLabel} at ${offset(startBucket, view.model.report)}`;
    const name = h("button", { class: "link", title: row.label, onclick: () => view.closeUp(burst) }, words);
    const loss = lostPackets ? `, ${figure(lostPackets)} lost` : lossy && ", lossy";
    return h("li", {}, name, h("span", { class: "muted" }, formatBytes(bytes), loss));
  };
  const list = h("ul");
  const more = h("button", { class: "link" });
  const extend = (count: number): HTMLElement[] => {
    const added = ranked.slice(list.children.length, list.children.length + count).map(item);
    list.append(...added);
    const left = ranked.length - list.children.length;
    more.hidden = left === 0;
    fill(more, left > MORE ? `Show ${MORE} of the ${figure(left)} others` : `Show ${counted(left, "other")}`);
    return added;
  };
  more.addEventListener("click", () => extend(MORE)[0]?.querySelector("button")?.focus());
  extend(LISTED);
  return [list, more];
}

function clear(view: ViewState): HTMLElement {
  return h("button", { onclick: () => view.set({ row: undefined, burst: undefined }) }, "Clear selection");
}
