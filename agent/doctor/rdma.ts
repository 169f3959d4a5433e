import { formatBytes, formatDuration } from "../../base/units.ts";
import { counted, listed } from "../../base/wording.ts";
import { describeRdma } from "../../correlator/rdma.ts";
import type { RdmaPort } from "../../events/reports/rdma.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { type Check, ok, warn } from "./verdicts.ts";

const MAX_NAMED = 8;

/** What the trial window read of the RDMA ports, as a report would give it. */
export function rdmaCheck(set: SampleSet): Check {
  const ports = describeRdma(set);
  if (ports.length === 0) return ok("rdma", "No RDMA port is up.");
  const order = ["unknown", "busy", "quiet"];
  const told = ports.toSorted((a, b) => order.indexOf(a.activity) - order.indexOf(b.activity)).map(inWords);
  const more = told.length > MAX_NAMED ? [`And ${told.length - MAX_NAMED} more.`] : [];
  const message = [...told.slice(0, MAX_NAMED), ...more].join(" ");
  if (ports.some(({ activity }) => activity === "unknown")) {
    const remedy =
      "Unless --no-rdma is set, its driver has no known counter or renews it slowly. If nothing here uses RDMA, unload that driver. Otherwise watch it with: rdma statistic show";
    return warn("rdma", message, remedy);
  }
  if (ports.some(({ candidates }) => candidates === null))
    return warn(
      "rdma",
      `${message} The queue pairs could not be listed.`,
      "As the agent's user, try: rdma resource show qp",
    );
  return ok("rdma", message);
}

function inWords({ device, activity, counters, overlap, interfaces }: RdmaPort): string {
  if (activity === "unknown") return `${device} may be busy: its traffic was not read for the whole second.`;
  const amounts = (["ingress", "egress"] as const).flatMap((way) => {
    const [bytes, packets] = [counters[`${way}Bytes`], counters[`${way}Packets`]];
    const amount = bytes ? formatBytes(bytes.total) : packets && counted(packets.total, "packet");
    return amount ? `${amount} ${way === "ingress" ? "in" : "out"}` : [];
  });
  const step = counters.ingressBytes ?? counters.ingressPackets;
  const parts = [
    ...amounts,
    ...(step ? [`read every ${formatDuration(step.stepUs)}`] : []),
    ...(overlap === "all" ? [`and seen by the hook on ${listed(interfaces)}`] : []),
  ];
  return `${device} is ${activity}${parts.length > 0 ? ": " : ""}${parts.join(", ")}.`;
}
