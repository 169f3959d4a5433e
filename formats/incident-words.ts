// What the terminal and the page both say of incidents.
import { counted } from "../base/wording.ts";
import type { Incident } from "../events/reports/incidents.ts";
import { lossInWords } from "./loss.ts";

export const NO_INCIDENTS = "No capture was triggered in this range.";
/** An empty list must not pass for a healthy fleet. */
export const ONLY_RECORDERS =
  "Only racks under `recorder` in rackscope.yaml raise triggers. `rackscope fleet` shows how much of the time they covered.";
export const WHAT_IS_COUNTED =
  "The counts are of captures. An episode that a cooldown or the budget passed over is not among them.";

/** "incast of slurm:7, in 3 captures. Lost: 120 packets. See 20261225-061500-k3x9q2." */
export function incidentInWords({ kind, workload, count, lostPackets, lossExact, worstCaptureId }: Incident): string {
  const lost = lostPackets === null ? "unknown" : lossInWords({ packets: lostPackets, exact: lossExact });
  return `${kind}${workload === null ? "" : ` of ${workload}`}, in ${counted(count, "capture")}. Lost: ${lost}. See ${worstCaptureId}.`;
}
