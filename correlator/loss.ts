// A sample set counts lost packets, each in the bucket where it was lost. One from the first release, or from Meta, has
// only retransmits, and keeps the rule of that time: a retransmit in a burst or soon after it stands for a loss.
import { compareNames } from "../base/names.ts";
import type { Burst } from "../events/reports/report.ts";
import type { Conversation, PortSamples } from "../events/samples/sample-set.ts";
import { sumSparse } from "../events/samples/sparse.ts";

export const FULL_FRAME_BYTES = 1514;

/** Undefined where loss was not counted. */
export function lostPacketsOf({ loss, series }: PortSamples): Uint32Array | undefined {
  return loss && series.lostPackets;
}

/** Undefined where no TCP arrived. */
export function retransmitsOf({ sawTcp, series }: PortSamples): Uint32Array | undefined {
  return sawTcp ? series.ingressRetransmitBytes : undefined;
}

/** What the findings weigh, by either rule. A lost packet counts as a full frame. */
export function lostBytesOf(samples: PortSamples): Uint32Array | undefined {
  return lostPacketsOf(samples)?.map((packets) => packets * FULL_FRAME_BYTES) ?? retransmitsOf(samples);
}

export function lostBytesIn({ lostPackets, retransmitBytes }: Burst): number {
  return typeof lostPackets === "number" ? lostPackets * FULL_FRAME_BYTES : (retransmitBytes ?? 0);
}

/** Who lost how many packets, most first. `keyOf` gives a task's name or its workload's. */
export function losers(
  spans: { conversations: Conversation[]; start?: number; end?: number }[],
  keyOf: (task: string) => string = (task) => task,
): [who: string, packets: number][] {
  const lost = new Map<string, number>();
  for (const { conversations, start, end } of spans) {
    for (const { task, lost: own } of conversations) {
      const packets = sumSparse(own, start, end);
      if (packets > 0) lost.set(keyOf(task), (lost.get(keyOf(task)) ?? 0) + packets);
    }
  }
  return [...lost].sort(([a, x], [b, y]) => y - x || compareNames(a, b));
}
