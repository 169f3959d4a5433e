// Who is at the other end: an address, and as much more as the rack's sample sets and the fleet's agents can tell.
import { compareNames, OTHER } from "../base/names.ts";
import { isNamed } from "../base/task-names.ts";
import type { ReportScope } from "../events/reports/correlation.ts";
import type { Burst, Peer } from "../events/reports/report.ts";
import type { Conversation, SampleSet } from "../events/samples/sample-set.ts";
import { entry, sum, sumBy } from "./arrays.ts";
import type { Run } from "./bursts.ts";

/** For each burst, task and finding. */
export const MAX_PEERS = 5;
/** A sender's task is named where it sent this share of all that its host sent to the receiver. */
const MIN_TASK_SHARE = 0.9;

/** The peer at an address, as `receiver` sees it. */
export type NamePeer = (address: string, receiver: SampleSet) => Peer;

export function peerNamer(scope: ReportScope, sets: SampleSet[]): NamePeer {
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
  const setOf = new Map(sets.map((set) => [set.host, set]));
  const tasks = new Map<string, string | null>();
  return (address, receiver) => {
    const place = places.get(address) ?? nowhere;
    const sender = place.host === null ? undefined : setOf.get(place.host);
    const task = sender && entry(tasks, `${sender.host}\n${receiver.host}`, () => sendingTask(sender, receiver));
    return { address, ...place, task: task ?? null };
  };
}

function sendingTask({ conversations = [] }: SampleSet, receiver: SampleSet): string | null {
  const own = new Set(receiver.addresses);
  const sent = new Map<string, number>();
  for (const { task, address, egressBytes } of conversations) {
    // What a full table hid may have gone to the receiver too.
    if (own.has(address) || address === OTHER) sent.set(task, (sent.get(task) ?? 0) + egressBytes);
  }
  const total = sumBy([...sent.values()], (bytes) => bytes);
  const [task] = [...sent].find(([, bytes]) => bytes > 0 && bytes >= total * MIN_TASK_SHARE) ?? [];
  const seen = conversations.some((one) => one.task === task && own.has(one.address));
  return task !== undefined && seen && isNamed(task) ? task : null;
}

/** For each of a port's runs, its largest senders, scaled to its bytes. */
export function sendersOfRuns(
  runs: Run[],
  ingress: Uint32Array,
  conversations: Conversation[],
  name: (address: string) => Peer,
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
    return all
      .slice(0, MAX_PEERS)
      .map(([address, bytes]) => ({ ...name(address), bytes: Math.round((bytes * run.bytes) / whole) }));
  });
}

/** Adds up the figures of each address. It keeps a task only where all agree on it. */
export function mergePeers<Key extends string>(
  peers: (Peer & Record<Key, number>)[],
  keys: Key[],
): (Peer & Record<Key, number>)[] {
  const merged = new Map<string, Peer & Record<Key, number>>();
  for (const peer of peers) {
    const known = merged.get(peer.address);
    const sums = Object.fromEntries(keys.map((key) => [key, peer[key] + (known?.[key] ?? 0)]));
    merged.set(peer.address, { ...peer, ...sums, task: known && known.task !== peer.task ? null : peer.task });
  }
  return [...merged.values()];
}
