// Apart from the schemas, which the page does not load.
import type { RdmaPort } from "./rdma.ts";

/** Whether it has, or may have, traffic that the figures on bursts, contention and loss leave out. */
export function isUnseen({ activity, overlap }: Pick<RdmaPort, "activity" | "overlap">): boolean {
  return activity !== "quiet" && overlap !== "all";
}
