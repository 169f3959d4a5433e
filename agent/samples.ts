// From what the kernel read to the parts of a sample set.
import { LIMITS } from "../base/limits.ts";
import { OTHER, UNATTRIBUTED } from "../base/names.ts";
import type { Exchange, Owner, PortReading, WindowReading } from "../bpf/types.ts";
import { foldOnce, mergeConversations } from "../events/samples/fold.ts";
import {
  type Conversation,
  FLOWS_SATURATED,
  type Port,
  type PortSamples,
  type SampleSet,
  type TaskSamples,
} from "../events/samples/sample-set.ts";
import { isSeries } from "../events/samples/series.ts";
import { addSparse, sparseOf, sumSparse, toDense } from "../events/samples/sparse.ts";
import type { NicChange } from "./host/nic.ts";
import { dateLoss } from "./loss/dating.ts";
import { judgeLoss } from "./loss/judge.ts";
import type { TaskIdentity } from "./tasks/namer.ts";

const SKETCH_BITS = 128;
const OVERFLOW: TaskIdentity = { task: OTHER, workload: OTHER, user: null };

/** `name` is null where sockets were not attributed. */
export function sampleSetOf(
  head: Omit<SampleSet, "ports" | "tasks" | "conversations">,
  ports: (Port & NicChange)[],
  reading: WindowReading,
  name: ((owners: Owner[]) => TaskIdentity[]) | null,
): SampleSet {
  const { buckets, intervalUs } = head;
  const judgement = judgeLoss(reading);
  const lost = new Map<Exchange, [number, number][]>(reading.exchanges.map((exchange) => [exchange, []]));
  const sampled = ports.map((port): PortSamples => {
    const counted = reading.ports.find((candidate) => candidate.interface === port.interface);
    const samples = portSamples(port, counted, reading.knowsSites);
    const ingress = samples.series.ingressBytes;
    if (!ingress || !samples.sawTcp) return samples;
    const times = { ingress, intervalUs, burstBytes: (port.linkBitsPerSecond * intervalUs) / 16e6 };
    const lostPackets = new Uint32Array(buckets);
    for (const loss of judgement.losses.filter(({ exchange }) => exchange.interface === port.interface)) {
      for (const [bucket, packets] of dateLoss(loss, times).filter(([bucket]) => bucket >= 0 && bucket < buckets)) {
        (lostPackets[bucket] as number) += packets;
        lost.get(loss.exchange)?.push([bucket, packets]);
      }
    }
    const bases = reading.exchanges.filter((one) => one.interface === port.interface).map(judgement.basisOf);
    const evidence = [...new Set(bases.flatMap((basis) => basis.evidence ?? []))].sort();
    const loss = { exact: bases.every(({ exact }) => exact), evidence };
    return { ...samples, loss, series: { ...samples.series, lostPackets } };
  });

  const exchanges = reading.exchanges
    .filter((one) => sampled.some((port) => port.interface === one.interface && !port.failure))
    .map((exchange) => ({ exchange, ingress: sparseOf(exchange.ingress()), lost: sparseOf(lost.get(exchange)) }))
    .map((one) => ({ ...one, bytes: sumSparse(one.ingress) + one.exchange.egressBytes }))
    .filter(({ bytes, lost }) => bytes > 0 || lost.buckets.length > 0)
    .sort((a, b) => b.bytes - a.bytes);
  const owned = name ? exchanges.filter(({ exchange }) => exchange.owner) : [];
  const identities = name?.(owned.map(({ exchange }) => exchange.owner as Owner)) ?? [];
  const identityOf = new Map(owned.map((one, at) => [one, identities[at] ?? OVERFLOW]));
  const kept = largestTasks(Array.from(identityOf, ([{ bytes }, identity]) => ({ bytes, identity })));
  const conversations = mergeConversations(
    exchanges.map((one): Conversation => {
      const { exchange, ingress, lost } = one;
      const task = identityOf.get(one)?.task;
      return {
        interface: exchange.interface,
        task: task === undefined ? UNATTRIBUTED : kept.has(task) ? task : OTHER,
        address: exchange.peer ?? OTHER,
        egressBytes: exchange.egressBytes,
        resentBytes: exchange.resentBytes,
        lossExact: judgement.basisOf(exchange).exact,
        ingress,
        lost,
      };
    }),
  );
  const tasks = [...kept.values(), OVERFLOW].flatMap((identity) => taskSamples(identity, conversations, buckets));
  let set: SampleSet = { ...head, ports: sampled, tasks: name && tasks, conversations };
  while ((set.conversations?.length ?? 0) > LIMITS.conversationsPerSampleSet) set = foldOnce(set) as SampleSet;
  return set;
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
  const flows = Uint32Array.from(reading.flowBits, estimateFlows);
  return { ...port, sawTcp: reading.sawIngressTcp, series: { ...Object.fromEntries(measured), flows } };
}

function estimateFlows(bits: number): number {
  return bits >= SKETCH_BITS ? FLOWS_SATURATED : Math.round(SKETCH_BITS * Math.log(SKETCH_BITS / (SKETCH_BITS - bits)));
}

/** The tasks that fit a sample set beside `other`. Give the largest first: a task's user is that of its first. */
function largestTasks(owners: { identity: TaskIdentity; bytes: number }[]): Map<string, TaskIdentity> {
  const tasks = new Map<string, { identity: TaskIdentity; bytes: number }>();
  for (const { identity, bytes } of owners.filter(({ identity }) => identity.task !== OTHER)) {
    const known = tasks.get(identity.task) ?? { identity, bytes: 0 };
    tasks.set(identity.task, { ...known, bytes: known.bytes + bytes });
  }
  const largest = [...tasks.values()].sort((a, b) => b.bytes - a.bytes).slice(0, LIMITS.tasksPerSampleSet - 1);
  return new Map(largest.map(({ identity }) => [identity.task, identity]));
}

function taskSamples(identity: TaskIdentity, conversations: Conversation[], buckets: number): TaskSamples[] {
  const own = conversations.filter(({ task }) => task === identity.task);
  const egressBytes = own.reduce((sum, one) => sum + one.egressBytes, 0);
  const ingress = toDense(addSparse(own.map((one) => one.ingress)), buckets);
  return own.length > 0 ? [{ ...identity, egressBytes, ingress }] : [];
}
