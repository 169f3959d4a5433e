// One run: a fleet from the seed, requests and faults, then calm until all has ended.
import type { AgentDeps } from "../../agent/deps.ts";
import { every } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { decodeJson } from "../../base/json.ts";
import { silentLogger } from "../../base/logger.ts";
import { Config } from "../../config/config.ts";
import type { RecorderConfig } from "../../config/recorder.ts";
import { fold, loadReplica } from "../../coordinator/log/replica.ts";
import { newStats } from "../../coordinator/services.ts";
import { LogEntry } from "../../events/log/log.ts";
import { ReportEvent } from "../../events/reports/report-event.ts";
import { decodePorts } from "../../events/samples/codec.ts";
import { bytesOf } from "../../events/wan/period.ts";
import { wantsSwitchCounts } from "../../state-machines/capture.ts";
import { toSnapshot } from "../../state-machines/log-snapshot.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import { planRack, type RackPlan } from "../synthetic/plan.ts";
import { Random } from "../synthetic/random.ts";
import { type FaultName, injectFaults, MAX_FAULT_MS } from "./faults.ts";
import { storedPeriods } from "./ledger.ts";
import { isOwed, type Observations, type Probe, type Spooled } from "./observations.ts";
import type { Process } from "./process.ts";
import { Recorders } from "./recorder.ts";
import { polls, switchesSection, virtualSwitches } from "./switches.ts";
import { runWorkload } from "./workload.ts";
import { type Operator, World, type WorldOptions } from "./world.ts";

const FAULTY_MS = 20_000;
/** A heartbeat, by which every host is on the roster again and knows that the pause is over. */
const REJOIN_MS = 6000;
const PATIENCE_MS = 180_000;
/** After the last fault, the ledger has this long to be whole again. */
const HEALING_MS = 30_000;
const RECORDING_SHARE = 0.3;
const RACKS = ["r1", "Row.B", "стойка"];

/** A defect that is put in on purpose, to show that a checker finds it. */
export interface Plant extends Pick<WorldOptions, "wireCoordinator" | "wireAgent" | "wireLedger"> {
  /** Changes the leader's state behind the log's back, now and then. */
  corrupt?(state: LogState): void;
}

export interface Run {
  observed: Observations;
  faults: FaultName[];
}

export function records(seed: number): boolean {
  return new Random(seed, "recording").chance(RECORDING_SHARE);
}

export async function simulate(seed: number, plant: Plant = {}, trace?: (line: string) => void): Promise<Run> {
  const random = new Random(seed, "fleet");
  const racks = RACKS.slice(0, random.whole(1, 3)).map((rack) => planRack({ seed, rack, hosts: random.whole(1, 3) }));
  const troubles = new Random(seed, "troubles");
  const config = Config.parse({
    recorder: records(seed) ? recorderSection(troubles) : undefined,
    switches: polls(seed) ? switchesSection(seed, racks) : {},
    racks: random.chance(0.2) ? { r1: { hosts: "no-agent" } } : {},
    sweeps: random.chance(0.3) ? [{ name: "often", every: "10s", interval: "10ms", buckets: 20 }] : [],
    retention: { events: random.chance(0.7) ? "2s" : "1d", samples: random.chance(0.25) ? "12s" : "1d" },
  });
  const spooled: Spooled[] = [];
  const ledgerHosts = random.shuffled(racks.flatMap(({ hosts }) => hosts)).slice(0, random.whole(0, 3));
  const oldAgent = troubles.chance(0.2) ? racks[0]?.hosts[0] : undefined;
  const world: World = new World({
    seed,
    config,
    trace,
    eventsPerSnapshot: random.whole(15, 150),
    wireCoordinator(bare) {
      const deps = { ...bare, switchReader: virtualSwitches(seed, bare.clock, FAULTY_MS) };
      return plant.wireCoordinator?.(deps) ?? deps;
    },
    ledgerHosts,
    wireLedger: plant.wireLedger,
    wireAgent(bare, process) {
      const deps = config.recorder && bare.host !== oldAgent ? recorders.wire(bare, process) : bare;
      return watchSpool(process, plant.wireAgent?.(deps, process) ?? deps, spooled);
    },
  });
  const { time } = world;
  const recorders = new Recorders(time, racks);
  const nodes = [
    ...["a", "b", "c"].slice(0, random.whole(1, 3)).map((name) => world.startCoordinator(name)),
    ...racks.flatMap((plan) => plan.hosts.map((host) => world.startHost(host, plan))),
  ];
  for (const { process } of nodes) process.machine.skewUs = random.between(-20_000, 20_000);
  const operator = world.startOperator();
  await time.run(1500);

  const faults: FaultName[] = [];
  const probes: Probe[] = [];
  injectFaults(world, racks, FAULTY_MS, (name) => faults.push(name));
  const answers = runWorkload(world, operator, racks, FAULTY_MS, Boolean(config.recorder));
  if (config.recorder) recorders.stir(troubles, FAULTY_MS);
  const stopProbing = every(operator.process.clock, 5000, () => probeLeaders(world, probes));
  const { corrupt } = plant;
  if (corrupt) every(operator.process.clock, 500, () => readLeaders(world, corrupt, () => {}));
  await time.run(FAULTY_MS + MAX_FAULT_MS);
  stopProbing();

  config.sweeps.length = 0;
  const calmAtMs = time.nowMs;
  const afterwards = await recover(world, operator, racks);
  await time.run(
    Math.max(calmAtMs + HEALING_MS - time.nowMs, 0),
    () => !world.counted.some((one) => isOwed(one, calmAtMs)),
  );
  const lastTroubles = config.recorder ? await loseOnceMore(world, operator, recorders, config.recorder, oldAgent) : [];
  probeLeaders(world, probes);
  await Promise.all([probeColdStart(world, operator, probes), time.run(100)]);

  const { log, reports } = world.streams;
  const observed: Observations = {
    ...answers,
    log: log.archive.map(({ data }) => decodeJson(LogEntry, data)),
    loggedAtMs: log.archive.map(({ atMs }) => atMs),
    reports: reports.offered.map((data) => ({
      text: Buffer.from(data).toString(),
      event: decodeJson(ReportEvent, data),
      storedAtMs: reports.archive.find((stored) => Buffer.compare(stored.data, data) === 0)?.atMs ?? 0,
    })),
    spooled,
    recorder: config.recorder ?? null,
    raised: recorders.raised,
    polls: polls(seed),
    lastTroubles,
    counted: world.counted,
    ledger: storedPeriods(world.streams.records).map((one) => ({
      host: one.host,
      startUs: one.startUs,
      bytes: bytesOf(one),
    })),
    ledgerHosts,
    calmAtMs,
    probes,
    afterwards,
    sampleRetentionMs: config.retention.samples / 1000,
    errors: world.errors,
  };
  return { observed, faults };
}

/** A small budget goes with a short memory, or a run would wait for minutes. */
function recorderSection(random: Random): Record<string, unknown> {
  const cooldown = random.shuffled(["0s", "0s", "3s", "10s"])[0];
  return random.chance(0.4)
    ? { cooldown, budget: random.whole(1, 4), keep: random.chance(0.3) ? "75s" : "20s" }
    : { cooldown };
}

/** One loss in a rack, where the budget is ample. */
async function loseOnceMore(
  world: World,
  { process }: Operator,
  recorders: Recorders,
  { budget, cooldown }: RecorderConfig,
  oldAgent: string | undefined,
): Promise<Observations["lastTroubles"]> {
  const recording = [...world.hosts].filter(([host]) => host !== oldAgent);
  const rack = recording.at(-1)?.[1].plan.rack;
  if (rack === undefined || budget <= recorders.raised.length) return [];
  await world.time.run(cooldown / 1000);
  const hosts = recording.flatMap(([host, { plan }]) => (plan.rack === rack ? host : []));
  const trouble = { rack, hosts, atUs: process.clock.nowUs(), atMs: world.time.nowMs };
  recorders.lose(rack, 10);
  await untilIdle(world);
  return [trouble];
}

function watchSpool(process: Process, deps: AgentDeps, spooled: Spooled[]): AgentDeps {
  const { host, rack, spool } = deps;
  const put = (captureId: string, bytes: Uint8Array): Promise<void> => {
    const { startUs, intervalUs, buckets, ports } = decodePorts(bytes);
    const ingressBytes = ports[0]?.series.ingressBytes?.reduce((sum, value) => sum + value, 0) ?? null;
    const window = { startUs, intervalUs, buckets };
    const atMs = process.clock.monotonicMs();
    const set = { captureId, host, rack, window, ingressBytes, atMs, acknowledged: false, diedInMemory: false };
    if (process.machine.disk.state !== "well") process.onKill(() => Object.assign(set, { diedInMemory: true }));
    spooled.push(set);
    return spool.put(captureId, bytes);
  };
  const remove = (captureId: string): void => {
    for (const set of spooled) if (set.host === host && set.captureId === captureId) set.acknowledged = true;
    spool.remove(captureId);
  };
  return { ...deps, spool: { ...spool, put, remove } };
}

/** Waits for all work to end, then captures each rack once more. */
async function recover(world: World, { control }: Operator, racks: RackPlan[]): Promise<Observations["afterwards"]> {
  const failed = (error: unknown): void => void world.errors.push(`After the faults: ${messageOf(error)}`);
  await untilIdle(world);
  control("resume", {}).catch(failed);
  await world.time.run(REJOIN_MS);
  await untilIdle(world);
  const afterwards: Observations["afterwards"] = [];
  for (const { rack } of racks) {
    const hosts = [...world.hosts].flatMap(([host, { plan }]) => (plan.rack === rack ? [host] : []));
    if (hosts.length === 0) continue;
    const entry: Observations["afterwards"][0] = { rack, hosts, captureId: undefined };
    afterwards.push(entry);
    control("capture", { rack, buckets: 20 }).then((answer) => Object.assign(entry, answer), failed);
  }
  await untilIdle(world);
  return afterwards;
}

async function untilIdle(world: World): Promise<void> {
  let idle = false;
  const isIdle = ({ active, awaitingLate, sweeps, episodes }: LogState): boolean =>
    active.size + episodes.waiting.length === 0 &&
    ![...awaitingLate.values()].some(({ context }) => wantsSwitchCounts(context)) &&
    [...sweeps.values()].every(({ status }) => status === "done") &&
    [...world.hosts.values()].every(({ spools }) => spools.every((spool) => spool.ids().length === 0));
  for (let waitedMs = 0; !idle && waitedMs < PATIENCE_MS; waitedMs += 500) {
    await world.time.run(450);
    readLeaders(
      world,
      (state) => state.paused !== null || isIdle(state),
      (answer) => (idle = answer),
    );
    await world.time.run(50);
  }
}

function readLeaders<T>(world: World, query: (state: LogState, seq: number) => T, use: (answer: T) => void): void {
  for (const { process, coordinator } of world.leaders()) {
    process.wake(
      () =>
        void coordinator
          .term()
          ?.read(query)
          .then(use, () => {}),
    );
  }
}

function probeLeaders(world: World, probes: Probe[]): void {
  const probe = (state: LogState, seq: number): Probe => ({
    source: `leader ${state.leader}`,
    seq,
    state: JSON.stringify(toSnapshot(state)),
  });
  readLeaders(world, probe, (answer) => probes.push(answer));
}

/** What a new coordinator would make of the newest snapshot and the part of the log that has not expired. */
async function probeColdStart(world: World, { process }: Operator, probes: Probe[]): Promise<void> {
  const reader = { store: world.store(process), stats: newStats(), log: silentLogger };
  try {
    const replica = await loadReplica(reader);
    for (const stored of world.streams.log.archive.slice(replica.seq)) fold(reader, replica, stored);
    probes.push({ source: "a cold start", seq: replica.seq, state: JSON.stringify(toSnapshot(replica.state)) });
  } catch (error) {
    world.errors.push(`A cold start failed: ${messageOf(error)}`);
  }
}
