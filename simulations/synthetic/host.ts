import {
  type Conversation,
  FLOWS_SATURATED,
  type NicCounters,
  type SampleSet,
} from "../../events/samples/sample-set.ts";
import { sparseEntries, toSparse } from "../../events/samples/sparse.ts";
import type { Window } from "../../events/samples/window.ts";
import { roundsOf, type Span, transfersOf } from "./bursts.ts";
import type { RackPlan, Workload } from "./plan.ts";
import { Random } from "./random.ts";

const FRAME_BYTES = 1514;
const TIMEOUT_US = 200_000;

/** What a host is building: its port's series, before they are rounded. */
interface Wire {
  window: Window;
  lineBytes: number;
  /** How far the host's buckets are from true time. */
  skewUs: number;
  ecn: Uint32Array;
  retransmits: Uint32Array;
  flows: Uint32Array;
}

/** One host's simulated samples. Hosts need nothing from each other, and another window gives other traffic. */
export function synthesiseHost(plan: RackPlan, host: string, captureId: string, window: Window): SampleSet {
  const { startUs, intervalUs, buckets } = window;
  const random = new Random(plan.seed, host, startUs);
  const series = (): Uint32Array => new Uint32Array(buckets);
  const lineBytes = (plan.linkBitsPerSecond * intervalUs) / 8e6;
  const skewUs = random.between(-1, 1) * plan.clockErrorUs;
  const wire: Wire = { window, lineBytes, skewUs, ecn: series(), retransmits: series(), flows: series() };
  const rounds = roundsOf(plan, window);
  const workloads = plan.workloads.filter(({ hosts }) => hosts.has(host));
  const lostBy = workloads.map(series);
  const received = workloads.map((workload, i) =>
    receive(plan, workload, rounds, { ...wire, lost: lostBy[i] as Uint32Array }, random),
  );
  const ingress = throughPort(received, wire);
  const nic: NicCounters = { dropped: random.chance(0.1) ? random.whole(1, 2) : 0, missed: 0, crcErrors: 0 };
  const cause = plan.truth.host === host ? plan.truth.cause : "none";
  // Even a healthy path retransmits now and then.
  const lossShare = cause === "nic-loss" || cause === "path-loss" ? random.between(0.003, 0.02) : plan.strayLossShare;
  const lost = loseAtRandom(ingress, lossShare, random);
  for (const bucket of lost) {
    const sizes = received.map((bytes) => bytes[bucket] as number);
    add(lostBy[sizes.indexOf(Math.max(...sizes))] as Uint32Array, bucket, 1);
    add(wire.retransmits, bucket + 1, FRAME_BYTES);
  }
  if (cause === "nic-loss") nic[random.chance(0.5) ? "crcErrors" : "missed"] = lost.length;
  if (cause === "stalled-host") stall([ingress, wire.ecn, wire.retransmits, ...received], window, random);
  const egress = series();
  let egressBytes = 0;
  for (let i = 0; i < buckets; i++) {
    const bytes = ingress[i] as number;
    egress[i] = bytes / 40;
    egressBytes += egress[i] as number;
    wire.ecn[i] = Math.min(wire.ecn[i] as number, bytes);
    wire.retransmits[i] = Math.min(wire.retransmits[i] as number, bytes);
    wire.flows[i] = Math.min(wire.flows[i] as number, Math.ceil(bytes / 500), FLOWS_SATURATED);
  }
  const errorUs = Math.ceil(plan.clockErrorUs);
  const port = { interface: "eth0", switch: plan.rack, linkBitsPerSecond: plan.linkBitsPerSecond, nic, sawTcp: true };
  const measured = {
    ingressBytes: ingress,
    egressBytes: egress,
    ingressEcnBytes: wire.ecn,
    ingressRetransmitBytes: wire.retransmits,
    flows: wire.flows,
    lostPackets: series(),
  };
  const conversations = workloads.map((workload, i): Conversation => {
    const lost = toSparse(lostBy[i] as Uint32Array);
    for (const [bucket, packets] of sparseEntries(lost)) add(measured.lostPackets, bucket, packets);
    return {
      interface: port.interface,
      task: workload.task,
      // Each workload is fed from one address, of a range that is reserved for documentation.
      address: `198.51.100.${plan.workloads.indexOf(workload) + 1}`,
      egressBytes: Math.floor(egressBytes / workloads.length),
      resentBytes: 0,
      lossExact: true,
      ingress: toSparse(received[i] as Uint32Array),
      lost,
    };
  });
  return {
    startUs,
    intervalUs,
    buckets,
    captureId,
    host,
    rack: plan.rack,
    origin: "simulated",
    clock: {
      source: "chrony",
      status: "synchronised",
      offsetUs: 0,
      errorUs: errorUs + 2000,
      server: { id: "10.0.0.1", errorUs },
    },
    ports: [{ ...port, loss: { exact: true, evidence: ["ip-id"] }, series: measured }],
    conversations,
    tasks: workloads.map(({ task, workload, user }, i) => {
      return {
        task,
        workload,
        user,
        egressBytes: Math.floor(egressBytes / workloads.length),
        ingress: received[i] as Uint32Array,
      };
    }),
  };
}

export function synthesiseRack(plan: RackPlan, captureId: string, window: Window): SampleSet[] {
  return plan.hosts.map((host) => synthesiseHost(plan, host, captureId, window));
}

/** The bytes that are offered to one workload in each bucket. */
function receive(
  plan: RackPlan,
  workload: Workload,
  rounds: Span[],
  wire: Wire & { lost: Uint32Array },
  random: Random,
): Uint32Array {
  const { intervalUs, buckets } = wire.window;
  const bytes = new Uint32Array(buckets);
  const steadyBytes = workload.steadyShare * wire.lineBytes * random.between(0.7, 1.3);
  for (let i = 0; i < buckets; i++) {
    bytes[i] = steadyBytes * (0.8 + 0.4 * random.next());
    add(wire.flows, i, workload.steadyFlows);
  }
  const bucketAt = (us: number): number => (us + wire.skewUs) / intervalUs;
  for (const { fromUs, toUs, share, flows, lossy, marked } of transfersOf(
    plan,
    workload,
    rounds,
    intervalUs * buckets,
    random,
  )) {
    const [from, to] = [bucketAt(fromUs), bucketAt(toUs)];
    for (let i = Math.max(0, Math.floor(from)); i < Math.min(buckets, to); i++) {
      const part = (Math.min(to, i + 1) - Math.max(from, i)) * share * wire.lineBytes;
      add(bytes, i, part);
      add(wire.ecn, i, part * marked);
      add(wire.flows, i, flows);
    }
    if (!lossy) continue;
    // Most losses are repaired within a few round trips. A lost tail waits for a timeout.
    const lostBytes = FRAME_BYTES + (to - from) * share * wire.lineBytes * random.logNormal(0.003, 1);
    add(wire.lost, Math.floor((from + to) / 2), Math.round(lostBytes / FRAME_BYTES));
    const timesOut = random.chance(0.25);
    if (!timesOut || random.chance(0.5))
      add(wire.retransmits, Math.floor(bucketAt(toUs + random.exponential(1000))), lostBytes);
    if (timesOut)
      add(wire.retransmits, Math.floor(bucketAt(toUs + TIMEOUT_US * random.between(1, 1.1))), lostBytes / 4);
  }
  return bytes;
}

/** Workloads share the port, which carries no more than line rate. A little of its traffic has no socket. */
function throughPort(received: Uint32Array[], { window, lineBytes }: Wire): Uint32Array {
  const ingress = new Uint32Array(window.buckets);
  for (const bytes of received) for (let i = 0; i < ingress.length; i++) add(ingress, i, (bytes[i] as number) * 1.002);
  for (let i = 0; i < ingress.length; i++) {
    const offered = ingress[i] as number;
    if (offered <= lineBytes) continue;
    for (const bytes of received) bytes[i] = ((bytes[i] as number) * lineBytes) / offered;
    ingress[i] = lineBytes;
  }
  return ingress;
}

/** The bucket of each frame that was lost. */
function loseAtRandom(ingress: Uint32Array, share: number, random: Random): number[] {
  const lost: number[] = [];
  let untilBytes = random.exponential(FRAME_BYTES / share);
  for (let i = 0; i < ingress.length; i++) {
    for (untilBytes -= ingress[i] as number; untilBytes < 0; untilBytes += random.exponential(FRAME_BYTES / share)) {
      lost.push(i);
    }
  }
  return lost;
}

/** The host sees nothing for a while, and then all of it at once. */
function stall(all: Uint32Array[], { intervalUs, buckets }: Window, random: Random): void {
  const from = Math.floor(buckets * random.between(0.1, 0.7));
  const to = Math.min(buckets - 1, from + Math.ceil(random.between(15_000, 60_000) / intervalUs));
  for (const series of all) {
    add(
      series,
      to,
      series.subarray(from, to).reduce((sum, bytes) => sum + bytes, 0),
    );
    series.fill(0, from, to);
  }
}

function add(series: Uint32Array, bucket: number, amount: number): void {
  if (bucket >= 0 && bucket < series.length) series[bucket] = (series[bucket] as number) + amount;
}
