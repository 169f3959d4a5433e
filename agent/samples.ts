// From what the kernel read to the parts of a sample set.
import { LIMITS } from "../base/limits.ts";
import { OTHER, UNATTRIBUTED } from "../base/names.ts";
import type { Counts, Exchange, Owner, PortReading, WindowReading } from "../bpf/types.ts";
import { foldOnce, foldPeers, mergeConversations } from "../events/samples/fold.ts";
import {
  type Conversation,
  FLOWS_SATURATED,
  type Port,
  type PortSamples,
  type SampleSet,
  type TaskSamples,
} from "../events/samples/sample-set.ts";
import { isSeries } from "../events/samples/series.ts";
import { addSparse, type Sparse, sparseOfFlat, sumSparse, toDense } from "../events/samples/sparse.ts";
import type { NicChange } from "./host/nic.ts";
import { type DatedLoss, dateLosses, mayHideLoss, type PortTimes } from "./loss/dating.ts";
import { type Judgement, judgeLoss } from "./loss/judge.ts";
import { type NfsInStretch, shareNfs } from "./nfs/exchanges.ts";
import type { TaskIdentity } from "./tasks/namer.ts";

const SKETCH_BITS = 128;
/** The times of so little egress would double a sample set, and name no burst's sender. */
const ACKNOWLEDGEMENT_SHARE = 0.1;
const OVERFLOW: TaskIdentity = { task: OTHER, workload: OTHER, user: null };

type Head = Omit<SampleSet, "ports" | "tasks" | "conversations">;
/** Null where sockets were not attributed. */
export type NameOwners = ((owners: Owner[]) => TaskIdentity[]) | null;

/** With whose its NFS traffic is, where that was traced. */
type Reading = WindowReading & { nfs?: NfsInStretch };

/** What the signs showed. `duplicates` are by exchange, and absent where they were not counted. */
export interface Verdict {
  losses: DatedLoss[];
  basisOf: Judgement["basisOf"];
  duplicates?: Map<Exchange, Counts>;
}

/** One window, judged by itself. */
export function sampleSetOf(head: Head, ports: (Port & NicChange)[], reading: Reading, name: NameOwners): SampleSet {
  const judgement = judgeLoss(reading);
  const times = ports.map(({ interface: port, linkBitsPerSecond }): [string, PortTimes] => {
    const ingress = reading.ports.find((one) => one.interface === port)?.series.ingressBytes;
    return [port, { ingressAt: (bucket) => ingress?.[bucket], intervalUs: head.intervalUs, linkBitsPerSecond }];
  });
  const cutShort = times.filter(([, port]) => mayHideLoss(port, reading.readUs)).map(([port]) => port);
  const basisOf: Judgement["basisOf"] = (exchange) => ({
    ...judgement.basisOf(exchange),
    ...(cutShort.includes(exchange.interface) && { exact: false }),
  });
  const losses = dateLosses(judgement.losses, new Map(times));
  return forReport(stretchOf(head, ports, reading, { losses, basisOf }, name));
}

/** A sample set that can still be cut and joined: all of its tasks' traffic is in its conversations, by bucket. */
export function stretchOf(
  head: Head,
  ports: (Port & NicChange)[],
  reading: Pick<Reading, "ports" | "exchanges" | "knowsSites" | "nfs">,
  { losses: allLosses, basisOf, duplicates }: Verdict,
  name: NameOwners,
): SampleSet {
  const losses = allLosses.filter(({ bucket }) => bucket >= 0 && bucket < head.buckets);
  const lost = new Map<Exchange, Counts>(reading.exchanges.map((exchange) => [exchange, []]));
  for (const { exchange, bucket, packets } of losses) {
    if (!lost.get(exchange)?.push(bucket, packets)) lost.set(exchange, [bucket, packets]);
  }
  const sampled = ports.map((port): PortSamples => {
    const counted = reading.ports.find((candidate) => candidate.interface === port.interface);
    const samples = portSamples(port, counted, reading.knowsSites);
    const own = losses.filter(({ exchange }) => exchange.interface === port.interface);
    if (samples.failure || !(samples.sawTcp || own.length > 0)) return samples;
    const lostPackets = new Uint32Array(head.buckets);
    const lostAcknowledgements = new Uint32Array(head.buckets);
    for (const { bucket, packets, sign } of own) {
      (lostPackets[bucket] as number) += packets;
      if (sign.payloadBytes === 0) (lostAcknowledgements[bucket] as number) += packets;
    }
    const bases = [...lost.keys()].filter((one) => one.interface === port.interface).map(basisOf);
    const evidence = [...new Set(bases.flatMap((basis) => basis.evidence ?? []))].sort();
    const loss = { exact: bases.every(({ exact }) => exact), evidence };
    return { ...samples, loss, series: { ...samples.series, lostPackets, lostAcknowledgements } };
  });

  const measured = [...lost]
    .filter(([one]) => sampled.some((port) => port.interface === one.interface && !port.failure))
    .map(([exchange, pairs]) => {
      const sparse = (counts: Counts): Sparse => sparseOfFlat(counts, head.buckets);
      const [ingress, egress] = [sparse(exchange.ingress), sparse(exchange.egress)];
      const repeats = duplicates && {
        resentPackets: sparse(exchange.resentPackets),
        duplicates: sparse(duplicates.get(exchange) ?? []),
      };
      const arrays = { ingress, egress, resent: sparse(exchange.resent), lost: sparse(pairs), ...repeats };
      return { exchange, arrays, owner: exchange.owner, peer: exchange.peer };
    });
  const exchanges = shareNfs(measured, reading.nfs, head.buckets)
    .map((one) => ({ ...one, bytes: sumSparse(one.arrays.ingress) + sumSparse(one.arrays.egress) }))
    .filter(({ arrays }) => Object.values(arrays).some(({ buckets }) => buckets.length > 0))
    .sort((a, b) => b.bytes - a.bytes);
  const owned = name ? exchanges.filter(({ owner }) => owner) : [];
  const identities = name?.(owned.map(({ owner }) => owner as Owner)) ?? [];
  const identityOf = new Map(owned.map((one, at) => [one, identities[at] ?? OVERFLOW]));
  const conversations = exchanges.map(
    (one): Conversation => ({
      interface: one.exchange.interface,
      task: identityOf.get(one)?.task ?? UNATTRIBUTED,
      address: one.exchange.peer ?? OTHER,
      egressBytes: sumSparse(one.arrays.egress),
      resentBytes: sumSparse(one.arrays.resent),
      lossExact: basisOf(one.exchange).exact,
      ...(one.mounts && { mounts: one.mounts }),
      ...one.arrays,
    }),
  );
  return withinLimits(
    { ...head, ports: sampled, ...(duplicates && { repeatsCounted: true }) },
    name && identities,
    conversations,
  );
}

/** Folds the tasks and peers that do not fit a sample set. A task's user is that of its first identity. */
export function withinLimits(
  rest: Omit<SampleSet, "tasks" | "conversations">,
  identities: TaskIdentity[] | null,
  all: Conversation[],
): SampleSet {
  const bytes = new Map<string, number>();
  for (const { task, ingress, egressBytes } of all)
    bytes.set(task, (bytes.get(task) ?? 0) + sumSparse(ingress) + egressBytes);
  const named = new Map(identities?.toReversed().map((identity) => [identity.task, identity]));
  const largest = [...bytes].filter(([task]) => task !== OTHER && named.has(task)).sort(([, a], [, b]) => b - a);
  const kept = new Set(largest.slice(0, LIMITS.tasksPerSampleSet - 1).map(([task]) => task));
  let conversations = mergeConversations(
    all.map((one) => (kept.has(one.task) || one.task === UNATTRIBUTED ? one : { ...one, task: OTHER })),
  );
  for (
    let peers = LIMITS.conversationsPerSampleSet;
    conversations.length > LIMITS.conversationsPerSampleSet && peers > 0;
  ) {
    peers >>= 1;
    conversations = foldPeers(conversations, peers);
  }
  if (conversations.some(({ task }) => task === OTHER)) kept.add(OTHER);
  const tasks = Array.from(kept, (task): TaskSamples => {
    const { workload, user, alias } = named.get(task) ?? OVERFLOW;
    return { task, workload, user, ...(alias && { alias }), egressBytes: 0, ingress: new Uint32Array() };
  });
  return { ...rest, tasks: identities && tasks, conversations };
}

/** Gives each task of a stretch its own traffic, and drops what only cutting needs. */
export function forReport(stretch: SampleSet): SampleSet {
  const conversations = (stretch.conversations ?? []).map(({ egress, resent: _, ...rest }): Conversation => {
    const onlyAcknowledges = rest.egressBytes < sumSparse(rest.ingress) * ACKNOWLEDGEMENT_SHARE;
    return onlyAcknowledges ? rest : { ...rest, egress };
  });
  const tasks = stretch.tasks?.map((identity) => {
    const own = conversations.filter(({ task }) => task === identity.task);
    const egressBytes = own.reduce((sum, one) => sum + one.egressBytes, 0);
    return { ...identity, egressBytes, ingress: toDense(addSparse(own.map((one) => one.ingress)), stretch.buckets) };
  });
  let set: SampleSet = { ...stretch, tasks: tasks ?? null, conversations };
  while ((set.conversations?.length ?? 0) > LIMITS.conversationsPerSampleSet) set = foldOnce(set) as SampleSet;
  return set;
}

/** A sender's side of a stretch: what it exchanged with these peers, and with those that it could not tell apart. */
export function sideOf(stretch: SampleSet, peers: string[]): SampleSet {
  const wanted = new Set([...peers, OTHER]);
  const conversations = stretch.conversations?.filter(({ address }) => wanted.has(address));
  const tasks = stretch.tasks?.filter(({ task }) => conversations?.some((one) => one.task === task)) ?? null;
  const ports = stretch.ports.map(({ loss: _, coarse: __, ...port }) => ({ ...port, series: {} }));
  return { ...stretch, ports, tasks, conversations, rdma: undefined };
}

function portSamples(port: Port & NicChange, reading: PortReading | undefined, knowsSites: boolean): PortSamples {
  if (!reading || reading.vanished) {
    const reason = `${port.interface} was removed before the window ended. Check the host's kernel log, and capture again.`;
    const failure = { reasonCode: "interface-vanished", reason };
    return { ...port, nic: null, linkDown: undefined, sawTcp: false, series: {}, failure };
  }
  const measured = Object.entries(reading.series).filter(
    ([name]) => isSeries(name) && (knowsSites || !name.includes("CrossSite")),
  );
  const flows = new Uint32Array(reading.flowBits);
  for (let i = 0; i < flows.length; i++) if (flows[i]) flows[i] = estimateFlows(flows[i] as number);
  return { ...port, sawTcp: reading.sawIngressTcp, series: { ...Object.fromEntries(measured), flows } };
}

function estimateFlows(bits: number): number {
  return bits >= SKETCH_BITS ? FLOWS_SATURATED : Math.round(SKETCH_BITS * Math.log(SKETCH_BITS / (SKETCH_BITS - bits)));
}
