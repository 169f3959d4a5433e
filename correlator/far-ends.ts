import { compareNames } from "../base/names.ts";
import type { FarEnd } from "../events/log/episode.ts";
import type { Report } from "../events/reports/report.ts";
import { entry } from "./arrays.ts";

/** A sender with less than this, no loss and no part in a burst is not worth a sample set and a revision. */
const MIN_BYTES = 100_000;

/** The report's senders in other racks: those whose packets were lost, then those with the most in bursts, or in all. */
export function largestSenders({ rack, bursts, tasks }: Report): FarEnd[] {
  const senders = new Map<string, FarEnd & { lost: number; burstBytes: number; bytes: number }>();
  const sender = (host: string, receiver: string): NonNullable<ReturnType<typeof senders.get>> =>
    entry(senders, host, () => ({ host, receiver, lost: 0, burstBytes: 0, bytes: 0 }));
  // A sender's receiver is the first that it is met with.
  for (const burst of bursts.toSorted((a, b) => (b.lostPackets ?? 0) - (a.lostPackets ?? 0) || b.bytes - a.bytes)) {
    for (const peer of burst.senders ?? []) {
      if (peer.host !== null && peer.rack !== rack) sender(peer.host, burst.host).burstBytes += peer.bytes;
    }
  }
  for (const { hosts, peers = [] } of tasks) {
    for (const peer of peers) {
      if (peer.host === null || peer.rack === rack || hosts[0] === undefined) continue;
      sender(peer.host, hosts[0]).lost += peer.lostPackets ?? 0;
      sender(peer.host, hosts[0]).bytes += peer.ingressBytes;
    }
  }
  return [...senders.values()]
    .filter(({ lost, burstBytes, bytes }) => lost > 0 || burstBytes > 0 || bytes >= MIN_BYTES)
    .sort((a, b) => b.lost - a.lost || b.burstBytes - a.burstBytes || b.bytes - a.bytes || compareNames(a.host, b.host))
    .map(({ host, receiver }) => ({ host, receiver }));
}
