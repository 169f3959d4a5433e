import { percent } from "../../base/wording.ts";
import type { FleetSummary } from "../../events/reports/fleet.ts";
import type { Recorded } from "../../events/reports/recorded.ts";
import { recordedInWords } from "../../formats/fleet-words.ts";
import { lossOfTask } from "../../formats/loss.ts";
import { type Child, h } from "../dom.ts";
import { viewHref, workloadLink } from "../names.ts";
import { type Column, card, figure, table } from "../parts.ts";

const ROWS = 10;

type Counts = Pick<Recorded, "bursts" | "lossyBursts" | "lostPackets">;

const COUNTS: Column<Counts>[] = [
  { title: "Bursts", numeric: true, cell: ({ bursts }) => figure(bursts) },
  { title: "Lossy", numeric: true, cell: ({ lossyBursts }) => figure(lossyBursts) },
  { title: "Lost packets", numeric: true, cell: lossOfTask },
];
const RACKS: Column<Recorded["racks"][number]>[] = [
  { title: "Rack", cell: ({ rack }) => h("a", { href: viewHref("incidents", { rack }) }, rack) },
  ...COUNTS,
  { title: "Covered", numeric: true, hint: "The share of its hosts' time", cell: (row) => percent(row.coveredShare) },
];
const WORKLOADS: Column<Recorded["workloads"][number]>[] = [
  { title: "Workload", cell: ({ workload }) => workloadLink(workload) },
  ...COUNTS,
];

/** Nothing where no rack records. */
export function recordedCard(fleet: FleetSummary): Child {
  const [sentence] = recordedInWords(fleet);
  const { racks = [], workloads = [] } = fleet.recorded ?? {};
  return (
    sentence !== undefined &&
    card(
      "All of the time",
      h("p", {}, sentence, " ", h("a", { href: viewHref("incidents") }, "Incidents")),
      racks.length > 0 && table("Recorded racks", RACKS, racks.slice(0, ROWS)),
      workloads.length > 0 && table("Recorded workloads", WORKLOADS, workloads.slice(0, ROWS)),
    )
  );
}
