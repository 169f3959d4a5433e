// A sender sends each lost packet again, and whatever else it sends again arrives twice. So its resent packets, less the
// receiver's duplicates, are the packets with data that were lost. Unlike a hole in the sequence, that misses none.

import { UNATTRIBUTED } from "../../base/names.ts";
import type { Conversation } from "../../events/samples/sample-set.ts";
import { addSparse, sparseEntries, sumSparse, toDense } from "../../events/samples/sparse.ts";
import { groupBy, sumBy } from "../arrays.ts";
import type { Pair } from "./pair.ts";

/** The two ends' bytes may differ by this share, for what was on its way at the window's edges. */
const MAX_MISMATCH = 0.1;
/** A flow with fewer bytes than this share of the other way's is mostly acknowledgements, which nobody sends again. */
const ACKNOWLEDGEMENT_SHARE = 0.1;
/** A task is the victim where it had this share of what came from the sender at the time. */
const VICTIM_SHARE = 0.75;

export interface Count {
  /** The losses that the receiver had not seen by itself. Their task may be `unattributed`. */
  more: (Pick<Conversation, "interface" | "task" | "address"> & { bucket: number; packets: number })[];
  exact: boolean;
}

/** Null where the two accounts do not tell of the same flows, as when a NAT lies between them. */
export function countLoss(pair: Pair): Count | null {
  const { receiver, received, sent, resent, timeout, slack } = pair;
  const ingress = sumBy(received, (one) => sumSparse(one.ingress));
  const [egress, resentBytes] = [sumBy(sent, (one) => one.egressBytes), sumBy(sent, (one) => one.resentBytes)];
  if (egress < ingress * (1 - MAX_MISMATCH) || egress - resentBytes > ingress * (1 + MAX_MISMATCH)) return null;

  // A resend near an edge may stand for a loss before the window, or arrive twice after it.
  const left = toDense(resent, receiver.buckets);
  const inner = (bucket: number): boolean => bucket >= timeout && bucket < receiver.buckets - timeout;
  let exact =
    resent.buckets.every(inner) && ingress >= sumBy(received, (one) => one.egressBytes) * ACKNOWLEDGEMENT_SHARE;
  for (const [bucket, packets] of sparseEntries(addSparse(received.flatMap((one) => one.duplicates ?? [])))) {
    if (!cancel(left, bucket + slack, packets, -1)) exact = false;
  }
  for (const [bucket, packets] of sparseEntries(addSparse(received.map((one) => one.lost)))) {
    // The receiver dates a loss by the packet after it, which may have been queued while the resend left.
    if (!cancel(left, bucket - slack, packets, 1)) exact = false;
  }
  const more: Count["more"] = [];
  for (const [resentAt, packets] of left.entries()) {
    if (packets === 0 || !inner(resentAt)) continue;
    const bucket = pair.dateOf(resentAt);
    if (bucket === undefined) exact = false;
    else more.push({ ...victimOf(pair, bucket, resentAt), bucket, packets });
  }
  return { more, exact: exact && !mayLoseMore(pair) };
}

/** Takes `packets` from the resends, going one way from `from` and then the other. False where there are too few. */
function cancel(resends: Uint32Array, from: number, packets: number, step: 1 | -1): boolean {
  const start = Math.min(Math.max(from, 0), resends.length - 1);
  let owed = packets;
  for (const way of [step, -step]) {
    for (let bucket = start; owed > 0 && bucket >= 0 && bucket < resends.length; bucket += way) {
      const taken = Math.min(owed, resends[bucket] as number);
      (resends[bucket] as number) -= taken;
      owed -= taken;
    }
  }
  return owed === 0;
}

/** A packet that was lost late in the window, or a resend that was lost too, would be sent again only after its end. */
function mayLoseMore(pair: Pair): boolean {
  const { buckets } = pair.receiver;
  for (let bucket = Math.max(0, buckets - pair.timeout); bucket < buckets; bucket++) {
    if (pair.isBursting(bucket) && pair.sentNear(bucket)) return true;
  }
  const last = pair.resent.buckets.at(-1);
  return last !== undefined && last + 2 * (last - (pair.dateOf(last) ?? last)) + pair.repair >= buckets;
}

/** The sender's account is by address, so where several tasks had its packets, nobody can say whose were lost. */
function victimOf(
  { received, slack }: Pair,
  lostAt: number,
  resentAt: number,
): Pick<Conversation, "interface" | "task" | "address"> {
  const bytesOf = (some: Conversation[]): number =>
    sumBy(some, ({ ingress }) => sumBy([lostAt, resentAt], (at) => sumSparse(ingress, at - slack, at + slack + 1)));
  const largest = received.reduce((a, b) => (bytesOf([b]) > bytesOf([a]) ? b : a));
  const own = groupBy(received, ({ task }) => task).get(largest.task) ?? [];
  const isCertain = own.length === received.length || bytesOf(own) > bytesOf(received) * VICTIM_SHARE;
  return { interface: largest.interface, address: largest.address, task: isCertain ? largest.task : UNATTRIBUTED };
}
