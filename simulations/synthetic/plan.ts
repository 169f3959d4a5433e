// Who runs where in a synthetic rack, and what is wrong with it. The figures follow Ghabashneh et al., IMC 2022.
import { Random } from "./random.ts";

export const CAUSES = [
  "none",
  "self-contention",
  "noisy-neighbour",
  "incast",
  "nic-loss",
  "path-loss",
  "stalled-host",
] as const;
export type Cause = (typeof CAUSES)[number];

export interface RackSpec {
  seed: number;
  rack: string;
  /** The hosts' names, or how many there are. */
  hosts: number | string[];
  /** By default drawn from the seed: most racks are healthy, and about 13% have a collocated workload. */
  cause?: Cause;
  /** 12.5 Gbit/s by default. */
  linkBitsPerSecond?: number;
}

export interface Workload {
  task: string;
  workload: string;
  user: string;
  hosts: Set<string>;
  /** Its share of line rate between bursts, and its flows then. */
  steadyShare: number;
  steadyFlows: number;
  /** Bursts that each host has by itself. */
  burstsPerSecond: number;
  burstUs: number;
  burstFlows: number;
  /** The chance that a burst overruns its queue with no help from others. */
  lossChance: number;
  /** Bursts that its hosts have together, as in the rounds of a training job. */
  rounds?: { everyUs: number; lengthUs: number; jitterUs: number; turnout: number };
}

export interface RackPlan {
  seed: number;
  rack: string;
  hosts: string[];
  linkBitsPerSecond: number;
  workloads: Workload[];
  /** The chance that a burst loses packets while a round fills the shared buffer. */
  crowdedLossChance: number;
  /** The share of bytes that healthy paths retransmit. */
  strayLossShare: number;
  /** Each clock's true error is within this. */
  clockErrorUs: number;
  /** The ground truth. `culprit` and `victim` are workloads, and `host` is the faulty or stalled one. */
  truth: { cause: Cause; culprit?: string; victim?: string; host?: string };
}

const SERVICES = [
  "web/frontend",
  "cache/memcached",
  "search/index",
  "ads/ranker",
  "db/mysql",
  "queue/kafka",
  "feed/mixer",
  "video/encode",
  "logs/ingest",
  "store/blob",
];
const JOBS: [user: string, name: string][] = [
  ["ml", "train"],
  ["etl", "shuffle"],
  ["sim", "allreduce"],
  ["ml", "embed"],
];
const MIX: [Cause, number][] = [
  ["self-contention", 0.1],
  ["noisy-neighbour", 0.13],
  ["incast", 0.16],
  ["nic-loss", 0.17],
  ["path-loss", 0.18],
  ["stalled-host", 0.19],
];

/** Cheap, and the same for the same spec, so each simulated host can make its own copy. */
export function planRack(spec: RackSpec): RackPlan {
  const { seed, rack, linkBitsPerSecond = 12.5e9 } = spec;
  const random = new Random(seed, rack);
  const hosts =
    typeof spec.hosts === "number"
      ? Array.from({ length: spec.hosts }, (_, i) => `${rack}-h${String(i + 1).padStart(2, "0")}`)
      : spec.hosts;
  const draw = random.next();
  const cause = spec.cause ?? MIX.find(([, below]) => draw < below)?.[0] ?? "none";
  const some = (share: number, least = 1): Set<string> =>
    new Set(random.shuffled(hosts).slice(0, Math.max(least, Math.round(hosts.length * share))));
  const plan: RackPlan = {
    seed,
    rack,
    hosts,
    linkBitsPerSecond,
    workloads: background(random, some),
    crowdedLossChance: 0,
    // Some racks are noisy enough for a tenth of their bursts to read as lossy.
    strayLossShare: random.chance(0.1) ? random.between(1e-5, 5e-5) : random.between(0, 1e-6),
    clockErrorUs: random.chance(0.8) ? random.between(20, 200) : random.between(200, 1500),
    truth: { cause },
  };
  if (cause === "self-contention")
    addRounds(plan, random, some(random.between(0.3, 1), 3), random.chance(0.25) ? 0 : random.between(0.05, 0.6));
  else if (cause === "noisy-neighbour") addNeighbours(plan, random, some(random.between(0.2, 0.6), 2));
  else if (cause === "incast") addIncast(plan, random, some(random.between(0, 0.04)));
  else if (cause !== "none") {
    // These faults show on a host that has steady traffic, well below a burst.
    const [host = ""] = some(0);
    for (const workload of plan.workloads) if (workload.steadyShare >= 0.1) workload.hosts.delete(host);
    plan.workloads.push({ ...service("files/gateway", new Set([host])), steadyShare: random.between(0.08, 0.3) });
    plan.truth.host = host;
  }
  return plan;
}

/** Every rack has these, and each of them could be mistaken for a culprit. */
function background(random: Random, some: (share: number) => Set<string>): Workload[] {
  const load = random.logNormal(1, 0.5);
  const services = random.shuffled(SERVICES).slice(0, random.whole(4, 8));
  const bursty = services.map(
    (name, rank): Workload => ({
      // The top task has a quarter of a typical rack, and a bursty host has 7.5 bursts a second of 2 ms each.
      ...service(name, some(random.between(0.15, 0.4) / (1 + rank / 2))),
      steadyShare: random.between(0.005, 0.06),
      steadyFlows: random.whole(3, 25),
      burstsPerSecond: Math.min(30, random.logNormal(7.5 * load, 0.6)),
      burstUs: random.logNormal(2000, 0.3),
      burstFlows: random.whole(5, 60),
      lossChance: random.between(0.002, 0.014),
    }),
  );
  return [
    ...bursty,
    // It moves the most bytes of all, and never bursts by itself.
    { ...service("store/backup", some(random.between(0.1, 0.5))), steadyShare: random.between(0.1, 0.35) },
    // It has the longest bursts, on one host.
    { ...service("batch/loader", some(0)), burstsPerSecond: random.between(0.5, 3), burstUs: 30_000, lossChance: 0.02 },
    // It is on every host.
    {
      ...service("", some(1)),
      task: "systemd:metrics.service",
      workload: "systemd:metrics.service",
      steadyShare: 0.0005,
    },
  ];
}

function addRounds(plan: RackPlan, random: Random, hosts: Set<string>, crowdedLossChance: number): void {
  const [user, name] = JOBS[random.whole(0, JOBS.length - 1)] as [string, string];
  const everyUs = random.between(40_000, 300_000);
  const rounds = {
    everyUs,
    lengthUs: random.between(2000, 10_000),
    jitterUs: random.between(100, 2000),
    turnout: random.between(0.7, 1),
  };
  const workload = `slurm:${user}/${name}`;
  plan.workloads.push({
    ...service("", hosts),
    task: `slurm:${random.whole(1000, 9999)}`,
    workload,
    user,
    burstsPerSecond: random.between(0, 3),
    burstFlows: random.whole(4, 60),
    rounds,
  });
  plan.crowdedLossChance = crowdedLossChance;
  plan.truth.culprit = workload;
}

/** The victim is on other hosts, and bursts often enough to run into the culprit's rounds. */
function addNeighbours(plan: RackPlan, random: Random, hosts: Set<string>): void {
  addRounds(plan, random, hosts, random.between(0.6, 0.95));
  const rounds = plan.workloads.at(-1)?.rounds;
  if (rounds)
    Object.assign(rounds, { everyUs: random.between(40_000, 100_000), lengthUs: random.between(8000, 20_000) });
  const others = plan.hosts.filter((host) => !hosts.has(host));
  const victim = service("shop/checkout", new Set(others.slice(0, Math.max(1, Math.round(others.length / 4)))));
  plan.workloads.push({ ...victim, burstsPerSecond: random.between(12, 25), lossChance: 0.01 });
  plan.truth.victim = victim.workload;
}

function addIncast(plan: RackPlan, random: Random, hosts: Set<string>): void {
  const aggregator = service("search/aggregator", hosts);
  const shape = {
    burstsPerSecond: random.between(5, 20),
    burstUs: random.between(3000, 8000),
    burstFlows: random.whole(60, 400),
  };
  plan.workloads.push({ ...aggregator, ...shape, lossChance: random.between(0.3, 0.9) });
  plan.truth.culprit = aggregator.workload;
}

function service(name: string, hosts: Set<string>): Workload {
  const task = `k8s:${name}`;
  return {
    task,
    workload: task,
    user: "root",
    hosts,
    steadyShare: 0.005,
    steadyFlows: 2,
    burstsPerSecond: 0,
    burstUs: 2000,
    burstFlows: 6,
    lossChance: 0,
  };
}
