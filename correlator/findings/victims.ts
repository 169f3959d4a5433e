import { isNamed } from "../../base/task-names.ts";
import { counted, listed } from "../../base/wording.ts";
import { losers } from "../loss.ts";
import type { Rack } from "../rack.ts";
import type { Weighed } from "./harm.ts";

const MAX_VICTIMS = 5;
/** In these no other workload is at fault, so whoever lost the most is the victim. */
const FAULTS = ["nic-loss", "path-loss"];

/** Says who lost packets on a finding's hosts, where they were counted. */
export function withVictims(rack: Rack, finding: Weighed): Weighed {
  if (finding.kind === "buffer-share" || finding.kind === "port-errors") return finding;
  const ports = rack.ports.filter(({ set }) => finding.hosts.includes(set.host));
  const victims = losers(finding.spans ?? ports, rack.workloadOf)
    .slice(0, MAX_VICTIMS)
    .map(([workload, lostPackets]) => ({ workload, lostPackets }));
  const [worst] = victims;
  // An incast may only have been marked.
  const receiver = finding.kind === "incast" && ports.some(({ lost }) => lost) ? finding.culprit : undefined;
  if (!worst) return receiver === undefined ? finding : { victim: receiver, ...finding };
  const own = receiver ?? (FAULTS.includes(finding.kind) ? worst.workload : undefined);
  const victim = finding.victim ?? (own !== undefined && isNamed(own) ? own : undefined);
  const atLeast = ports.some(({ samples }) => samples.loss?.exact === false) ? "at least " : "";
  const losses = victims.map(
    ({ workload, lostPackets }) => `${workload} lost ${atLeast}${counted(lostPackets, "packet")}`,
  );
  const message = `${finding.message} On ${finding.hosts.length > 1 ? "these hosts" : "that host"}, ${listed(losses, 3)}.`;
  return { ...finding, ...(victim !== undefined && { victim }), victims, message };
}
