// Mends a receiver's loss with its senders' own accounts, before anything is worked out from it. Where the receiver had only
// a lower bound, as over IPv6, a sender's resends give the count. Where it had to guess when a last packet was lost, a
// sender knows when it sent one.

import { OTHER, UNATTRIBUTED } from "../../base/names.ts";
import type { Conversation, PortSamples, SampleSet } from "../../events/samples/sample-set.ts";
import { addSparse, sparseEntries, sparseOf, sumSparse, toDense } from "../../events/samples/sparse.ts";
import { entry, groupBy } from "../arrays.ts";
import { slackBetweenUs } from "../peers.ts";
import { type Count, countLoss } from "./count.ts";
import { Pair } from "./pair.ts";

/** Gives the sample set of the host that has an address. */
export type SenderAt = (address: string) => SampleSet | undefined;

/** Gives a function that mends one receiver's sample set, or returns it as it is. */
export function accountant(senderAt: SenderAt): (receiver: SampleSet) => SampleSet {
  const indexes = new Map<SampleSet, Map<string, Conversation[]>>();
  const talksOf = (set: SampleSet): Map<string, Conversation[]> =>
    entry(indexes, set, () => groupBy(set.conversations ?? [], ({ address }) => address));

  return (receiver) => {
    const known = (receiver.conversations ?? []).filter(({ address }) => senderAt(address)?.repeatsCounted);
    const mended = new Map<Conversation, Conversation>();
    const added: Conversation[] = [];
    const accounted = new Map<Conversation, boolean>();
    for (const received of groupBy(known, ({ address }) => `${isIpv6(address)} ${senderAt(address)?.host}`).values()) {
      if (received.every(({ lossExact, lost }) => lossExact && lost.buckets.length === 0)) continue;
      const { address } = received[0] as Conversation;
      const sender = senderAt(address) as SampleSet;
      const own = (receiver.addresses ?? []).filter(
        (one) => isIpv6(one) === isIpv6(address) && senderAt(one) === receiver,
      );
      const sent = own.flatMap((one) => talksOf(sender).get(one) ?? []);
      if (sender === receiver || sent.length === 0) continue;
      const pair = new Pair(receiver, received, sent, slackBetweenUs(sender, receiver));
      // What a full table hid at either end may belong to this pair.
      const hides = (set: SampleSet, what: "duplicates" | "resentPackets"): boolean =>
        talksOf(set)
          .get(OTHER)
          ?.some((one) => one[what] && sumSparse(one[what]) > 0) ?? false;
      const isOpen =
        received.some(({ lossExact }) => !lossExact) && receiver.repeatsCounted && !hides(receiver, "duplicates");
      const mayCount = pair.hasTimes || (pair.resent.buckets.length === 0 && pair.slack <= pair.repair);
      const count = isOpen && mayCount ? countLoss(pair) : null;
      const exact = (count?.exact ?? false) && !hides(sender, "resentPackets");
      const nobodys = count?.more.filter((loss) => !received.some((one) => isOf(loss, one))) ?? [];
      const isShared =
        count?.more.some(({ task }) => task === UNATTRIBUTED) && received.some(({ task }) => task !== UNATTRIBUTED);
      for (const one of received) {
        const more = count?.more.filter((loss) => isOf(loss, one)) ?? [];
        const lost = addSparse([redated(pair, one), sparseOfLosses(more)]);
        mended.set(one, { ...one, lost, lossExact: one.lossExact || (exact && !isShared) });
        if (exact || count?.more.length) accounted.set(one, exact);
      }
      for (const losses of groupBy(nobodys, (loss) => `${loss.interface}\n${loss.address}`).values()) {
        const { bucket: _, packets: __, ...head } = losses[0] as Count["more"][0];
        added.push({
          ...head,
          egressBytes: 0,
          resentBytes: 0,
          lossExact: exact,
          ingress: sparseOf(),
          lost: sparseOfLosses(losses),
        });
      }
    }
    if (mended.size === 0) return receiver;
    const before = receiver.conversations ?? [];
    const conversations = [...before.map((one) => mended.get(one) ?? one), ...added];
    const ports = receiver.ports.map((port) => mendPort(port, before, conversations, accounted));
    return { ...receiver, ports, conversations };
  };
}

/** A packet cannot have been lost when nothing was sent. One that was dated to a burst may have waited, and stays. */
function redated(pair: Pair, { lost, interface: name }: Conversation): Conversation["lost"] {
  if (!pair.hasTimes || lost.buckets.length === 0) return lost;
  const acknowledgements = pair.receiver.ports.find((port) => port.interface === name)?.series.lostAcknowledgements;
  return sparseOf(
    Array.from(sparseEntries(lost), ([bucket, packets]) => {
      const stays = pair.sentNear(bucket) || pair.isBursting(bucket) || acknowledgements?.[bucket];
      return [stays ? bucket : (pair.nearestOriginal(bucket) ?? bucket), packets] as const;
    }),
    pair.receiver.buckets,
  );
}

/** `accounted` says of each conversation that a sender's count bears on whether that count is exact. */
function mendPort(
  port: PortSamples,
  before: Conversation[],
  after: Conversation[],
  accounted: Map<Conversation, boolean>,
): PortSamples {
  const { loss, series } = port;
  if (!loss || !series.lostPackets) return port;
  const { length } = series.lostPackets;
  const onPort = (all: Conversation[]): Conversation[] => all.filter((one) => one.interface === port.interface);
  const [was, is] = [before, after].map((all) => toDense(addSparse(onPort(all).map(({ lost }) => lost)), length));
  const lostPackets = series.lostPackets.map(
    (packets, bucket) => Math.max(0, packets - (was?.[bucket] ?? 0)) + (is?.[bucket] ?? 0),
  );
  const own = onPort(before);
  if (!own.some((one) => accounted.has(one))) return { ...port, series: { ...series, lostPackets } };
  const exact = loss.exact || own.every((one) => one.lossExact || accounted.get(one));
  const evidence = [...new Set(loss.evidence).add("sender")].filter((kind) => !exact || kind !== "sequence").sort();
  return { ...port, loss: { exact, evidence }, series: { ...series, lostPackets } };
}

function isOf(loss: Count["more"][0], one: Conversation): boolean {
  return loss.interface === one.interface && loss.task === one.task && loss.address === one.address;
}

function sparseOfLosses(losses: Count["more"]): Conversation["lost"] {
  return sparseOf(losses.map(({ bucket, packets }) => [bucket, packets]));
}

function isIpv6(address: string): boolean {
  return address.includes(":");
}
