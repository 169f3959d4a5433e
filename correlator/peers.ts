// Who is at the other end: an address, and as much more as the rack's sample sets and the fleet's agents can tell.

import { compareNames, OTHER } from "../base/names.ts";
import { isNamed } from "../base/task-names.ts";
import type { ReportScope } from "../events/reports/correlation.ts";
import type { Burst, Peer } from "../events/reports/report.ts";
import type { Conversation, SampleSet } from "../events/samples/sample-set.ts";
import { type Sparse, sparseEntries, sumSparse } from "../events/samples/sparse.ts";
import { entry, groupBy, sum, sumBy } from "./arrays.ts";
import type { Run } from "./bursts.ts";
import { clockBoundsUs } from "./clock-bounds.ts";

/** For each burst, task and finding. */
export const MAX_PEERS = 5;
/** A sender's task is named where its host's other tasks can have sent at most this share of the bytes. */
const MAX_OTHERS_SHARE = 0.25;
/** Beyond the clocks' errors, a packet may take this long from its sender's hook to its receiver's. */
const TRANSIT_US = 1000;

/** The peer at an address, from which `receiver` got `bytes`. */
export type NamePeer = (address: string, receiver: SampleSet, bytes: Sparse | Span) => Peer;

/** So many bytes, in the buckets from `start` up to `end`. */
interface Span {
  start: number;
  end: number;
  bytes: number;
}

/** Where an address is, and the sample set of its host where the capture has one. */
export type Locate = (address: string) => { place: Omit<Peer, "address" | "task">; sender: SampleSet | undefined };

export function locator(scope: ReportScope, sets: SampleSet[], farEnds: SampleSet[]): Locate {
  const places = new Map<string, Omit<Peer, "address" | "task">>();
  const nowhere = { host: null, rack: null, site: null };
  for (const { host, rack, addresses = [] } of sets) {
    // Containers on several hosts may have one address.
    for (const address of addresses) places.set(address, places.has(address) ? nowhere : { host, rack, site: null });
  }
  for (const { address, host, rack, site, shared } of scope.peers ?? []) {
    const own = host === null && !shared ? places.get(address) : undefined;
    places.set(address, { host, rack, ...own, site });
  }
  const setOf = new Map([...farEnds, ...sets].map((set) => [set.host, set]));
  return (address) => {
    const place = places.get(address) ?? nowhere;
    return { place, sender: place.host === null ? undefined : setOf.get(place.host) };
  };
}

export function peerNamer(locate: Locate, sets: SampleSet[], clockErrorsUs: (number | null)[]): NamePeer {
  const errorOf = new Map(sets.map((set, index) => [set.host, clockErrorsUs[index] ?? Number.POSITIVE_INFINITY]));
  const talks = new Map<string, Conversation[]>();
  return (address, receiver, bytes) => {
    const { place, sender } = locate(address);
    if (!sender) return { address, ...place, task: null };
    const toReceiver = entry(talks, `${sender.host}\n${receiver.host}`, () => talksWith(sender, receiver));
    const slackUs = errorOf.has(sender.host)
      ? (errorOf.get(sender.host) ?? 0) + (errorOf.get(receiver.host) ?? 0) + TRANSIT_US
      : slackBetweenUs(sender, receiver);
    const spans = spansOf(bytes, Math.min(Math.round(slackUs / receiver.intervalUs) || 1, receiver.buckets));
    // They may have waited in a queue. A task can still be named that had no rival all along, unless they are older yet.
    const always = { start: 0, end: receiver.buckets, bytes: sumBy(spans, (span) => span.bytes) };
    const task =
      sendingTask(toReceiver, spans) ?? ((spans[0]?.start ?? 0) > 0 ? sendingTask(toReceiver, [always]) : null);
    return { address, ...place, task };
  };
}

/** How far apart two hosts may date one packet. A far end may follow another time server than the rack does. */
export function slackBetweenUs(sender: SampleSet, receiver: SampleSet): number {
  const bounds = clockBoundsUs([sender.clock, receiver.clock]);
  return sumBy(bounds, (errorUs) => errorUs ?? Number.POSITIVE_INFINITY) + TRANSIT_US;
}

/** What a full table hid may have gone to the receiver too. */
function talksWith({ conversations = [] }: SampleSet, receiver: SampleSet): Conversation[] {
  const own = new Set(receiver.addresses);
  return conversations.filter(({ address }) => own.has(address) || address === OTHER);
}

/** When the bytes may have been sent. The spans do not overlap. */
function spansOf(received: Sparse | Span, slack: number): Span[] {
  if ("start" in received) return [{ ...received, start: received.start - slack, end: received.end + slack }];
  const spans: Span[] = [];
  for (const [bucket, bytes] of sparseEntries(received)) {
    const last = spans.at(-1);
    if (last && bucket - slack <= last.end) [last.end, last.bytes] = [bucket + 1 + slack, last.bytes + bytes];
    else spans.push({ start: bucket - slack, end: bucket + 1 + slack, bytes });
  }
  return spans;
}

function sendingTask(talks: Conversation[], spans: Span[]): string | null {
  const sent = new Map<string, number>();
  for (const { task, address, egress, egressBytes } of talks) {
    const bytes = egress ? sumBy(spans, ({ start, end }) => sumSparse(egress, start, end)) : egressBytes;
    const key = address === OTHER ? OTHER : task;
    sent.set(key, (sent.get(key) ?? 0) + bytes);
  }
  const [[task, most] = [OTHER, 0], ...others] = [...sent].sort(([, a], [, b]) => b - a);
  const received = sumBy(spans, ({ bytes }) => bytes);
  const isCertain = most >= received / 2 && sumBy(others, ([, bytes]) => bytes) <= received * MAX_OTHERS_SHARE;
  return received > 0 && isCertain && isNamed(task) ? task : null;
}

/** For each of a port's runs, its largest senders, scaled to its bytes. */
export function sendersOfRuns(
  runs: Run[],
  ingress: Uint32Array,
  conversations: Conversation[],
  name: (address: string, bytes: Span) => Peer,
): NonNullable<Burst["senders"]>[] {
  if (runs.length === 0) return [];
  const runAt = new Int32Array(ingress.length).fill(-1);
  for (const [index, { start, end }] of runs.entries()) runAt.fill(index, start, end);
  const sent = runs.map(() => new Map<string, number>());
  for (const { address, ingress: own } of conversations) {
    for (let i = 0; i < own.buckets.length; i++) {
      const index = runAt[own.buckets[i] as number] as number;
      if (index >= 0) sent[index]?.set(address, (sent[index].get(address) ?? 0) + (own.values[i] as number));
    }
  }
  return runs.map((run, index) => {
    const all = [...(sent[index] ?? [])].sort(([a, x], [b, y]) => y - x || compareNames(a, b));
    const whole = Math.max(
      sum(ingress, run.start, run.end),
      sumBy(all, ([, bytes]) => bytes),
    );
    return all.slice(0, MAX_PEERS).map(([address, bytes]) => {
      // Spelt out, since a spread here would be a fifth of the correlator's time.
      const { host, rack, site, task } = name(address, { start: run.start, end: run.end, bytes });
      return { address, host, rack, site, task, bytes: Math.round((bytes * run.bytes) / whole) };
    });
  });
}

/** Adds up the figures of each address. It keeps a task that has nearly all of the first figure, or that all agree on. */
export function mergePeers<Key extends string>(
  peers: (Peer & Record<Key, number>)[],
  keys: [Key, ...Key[]],
): (Peer & Record<Key, number>)[] {
  return Array.from(groupBy(peers, ({ address }) => address).values(), (own) => {
    const total = (some: typeof peers, key: Key = keys[0]): number => sumBy(some, (peer) => peer[key]);
    const [task = null] =
      [...groupBy(own, (peer) => peer.task)].find(
        ([, same]) => same.length === own.length || total(same) > total(own) * (1 - MAX_OTHERS_SHARE),
      ) ?? [];
    return {
      ...(own[0] as (typeof peers)[number]),
      ...Object.fromEntries(keys.map((key) => [key, total(own, key)])),
      task,
    };
  });
}
