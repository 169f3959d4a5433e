import { formatBitsPerSecond } from "../../base/units.ts";
import { counted, percent } from "../../base/wording.ts";
import type { RdmaPort } from "../../events/reports/rdma.ts";
import { CANDIDATES_NOTE, candidatesOf, overlapOf, stepOf, trafficOf, troubleOn } from "../../formats/rdma.ts";
import { type Child, h } from "../dom.ts";
import { badge, type Column, card, table, unlessNull } from "../parts.ts";
import type { Model } from "./model.ts";

const COLUMNS: Column<RdmaPort>[] = [
  { title: "Host", cell: ({ host }) => host },
  { title: "Port", cell: (port) => [port.device, overlapOf(port) && h("div", { class: "help" }, overlapOf(port))] },
  { title: "Activity", cell: ({ activity }) => (activity === "quiet" ? activity : badge(activity, "warning")) },
  { title: "Speed", numeric: true, cell: (port) => unlessNull(port.linkBitsPerSecond, formatBitsPerSecond) },
  { title: "In", numeric: true, cell: (port) => trafficOf(port, "ingress") },
  { title: "Out", numeric: true, cell: (port) => trafficOf(port, "egress") },
  {
    title: "Peak",
    numeric: true,
    hint: "Its fullest step, either way",
    cell: (port) => unlessNull(port.peakShare, percent),
  },
  { title: "Step", numeric: true, hint: "The usual time between two readings", cell: stepOf },
  { title: "Congestion", cell: troubleOn },
  {
    title: "Candidates",
    cell(port) {
      const all = port.candidates?.map(({ task, queuePairs }) => `${task}: ${counted(queuePairs, "queue pair")}`);
      return h("span", { title: all?.join("\n") ?? "" }, candidatesOf(port));
    },
  },
];

export function rdmaCard({ report: { rdma = [] } }: Model): Child {
  return (
    rdma.length > 0 && card("RDMA", table("RDMA ports", COLUMNS, rdma), h("p", { class: "help" }, CANDIDATES_NOTE))
  );
}
