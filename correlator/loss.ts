// A sample set counts lost packets, each in the bucket where it was lost. One from the first release, or from Meta, has
// only retransmits, and keeps the rule of that time: a retransmit in a burst or soon after it stands for a loss.
import { compareNames } from "../base/names.ts";
import type { Burst } from "../events/reports/report.ts";
import type { Conversation, PortSamples } from "../events/samples/sample-set.ts";
import { sumSparse } from "../events/samples/sparse.ts";

export const FULL_FRAME_BYTES = 1514;
const ACKNOWLEDGEMENT_BYTES = 66;

/** Undefined where loss was not counted. */
export function lostPacketsOf({ loss, series }: PortSamples): Uint32Array | undefined {
  return loss && series.lostPackets;
}

/** Undefined where no TCP arrived. */
export function retransmitsOf({ sawTcp, series }: PortSamples): Uint32Array | undefined {
  return sawTcp ? series.ingressRetransmitBytes : undefined;
}

/** What the findings weigh, by either rule. A lost packet with data counts as a full frame. */
export function lostBytesOf(samples: PortSamples): Uint32Array | undefined {
  const bytes = lostPacketsOf(samples)?.slice();
  if (!bytes) return retransmitsOf(samples);
  for (let bucket = 0; bucket < bytes.length; bucket++) {
    const packets = bytes[bucket] as number;
    if (packets === 0) continue;
    const small = Math.min(packets, samples.series.lostAcknowledgements?.[bucket] ?? 0);
    bytes[bucket] = small * ACKNOWLEDGEMENT_BYTES + (packets - small) * FULL_FRAME_BYTES;
  }
  return bytes;
}

export function lostBytesIn({ lostPackets, retransmitBytes }: Burst): number {
  return typeof lostPackets === "number" ? lostPackets * FULL_FRAME_BYTES : (retransmitBytes ?? 0);
}

/** A port's buckets from `start` up to `end`, or all of them. */
export interface LossSpan {
  conversations: Conversation[];
  start?: number;
  end?: number;
}

/** Who lost how many packets, most first. `keyOf` gives a task's name or its workload's. */
export function losers(
  spans: LossSpan[],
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
