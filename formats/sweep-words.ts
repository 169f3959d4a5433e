import { counted } from "../base/wording.ts";
import type { SweepProgress } from "../events/requests/sweep.ts";

/** The racks that it has captured. One that was skipped, as by a cancel, is not among them. */
export function racksCaptured({ complete, partial, failed }: SweepProgress): number {
  return complete + partial + failed;
}

export function sweepInWords(sweep: SweepProgress): string {
  const skipped = sweep.skipped > 0 ? `, ${sweep.skipped.toLocaleString("en-US")} skipped` : "";
  return `${racksCaptured(sweep).toLocaleString("en-US")} of ${counted(sweep.racks, "rack")}${skipped}`;
}
