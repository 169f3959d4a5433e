import { loadavg } from "node:os";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { analysisSettings } from "../../config/analysis.ts";
import { Config } from "../../config/config.ts";
import { logRevision } from "../../coordinator/leader/planner.ts";
import { pin } from "../../coordinator/leader/reporter.ts";
import { loadReplica } from "../../coordinator/log/replica.ts";
import { EVENTS_PER_SNAPSHOT, Snapshotter } from "../../coordinator/log/snapshotter.ts";
import { type Transaction, Writer } from "../../coordinator/log/writer.ts";
import { inlineAnalyser } from "../../coordinator/reports/analyse.ts";
import { newStats, type Services } from "../../coordinator/services.ts";
import type { Evidence } from "../../events/reports/advice.ts";
import { DEFAULT_GRID, endUs } from "../../events/samples/window.ts";
import type { Capture } from "../../state-machines/log-state.ts";
import { openStore } from "../../transport/streams.ts";
import { waitFor } from "../lab/wait.ts";
import { median, type Row } from "./benchmark.ts";
import { HOSTS_PER_RACK, hostName, makeTemplates, portsOf, rackName, stamp } from "./fleet/hosts.ts";
import { cpuSeconds, type Rig, withRig } from "./fleet/rig.ts";

export const title = "Starting a coordinator on a log of a million events, from 1,000 racks of 92 hosts";

const EVENTS = 1_000_000;
const RACKS = 1000;
const STARTS = 5;
const CONFIG = Config.parse({});

const hostsOf = (rack: string): string[] => Array.from({ length: HOSTS_PER_RACK }, (_, index) => hostName(rack, index));

async function simulatedEvidence(): Promise<Evidence> {
  const [captureId, rack, window] = ["template", rackName(0), { ...DEFAULT_GRID, startUs: 0 }];
  const samples = (makeTemplates(1)[0] ?? []).map((template, index) => {
    const host = hostName(rack, index);
    return { host, data: stamp(template, host, rack, captureId, window) };
  });
  const scope = { captureId, revision: 1, rack, window, absent: [], settings: analysisSettings(CONFIG) };
  return (await inlineAnalyser.summary({ scope, samples })).evidence;
}

/** Every event of a capture that all of its hosts answer. */
function logCapture(transaction: Transaction, index: number, evidence: Evidence): void {
  const { state, nowUs, emit } = transaction;
  const [captureId, rack] = [`capture-${index}`, rackName(index % RACKS)];
  const hosts = hostsOf(rack);
  const window = { ...DEFAULT_GRID, startUs: nowUs };
  emit({ type: "capture.requested", captureId, rack, grid: DEFAULT_GRID });
  emit({ type: "capture.scheduled", captureId, window, deadlineUs: endUs(window), hosts });
  for (const host of hosts) emit({ type: "capture.armed", captureId, host });
  for (const host of hosts) emit({ type: "capture.delivered", captureId, host, seq: state.sampleSeq + 1 });
  logRevision(transaction, CONFIG, state.active.get(captureId) as Capture);
  pin(transaction, CONFIG, { ...evidence, captureId, rack }, "0".repeat(64));
  emit({ type: "capture.published", captureId, revision: 1, status: "complete" });
}

/** Through the coordinator's own writer. It stops just before a snapshot is due, which is the worst time to restart. */
async function fillLog({ client: { connection } }: Rig): Promise<{ events: number; toReplay: number }> {
  const services: Services = {
    id: "benchmark",
    bus: connection.bus,
    store: await openStore(connection, CONFIG),
    clock: systemClock,
    random: Math.random,
    log: silentLogger,
    analyser: inlineAnalyser,
    config: () => CONFIG,
    stats: newStats(),
  };
  const replica = await loadReplica(services);
  const writer = new Writer(services, replica, { plan: () => {}, act: () => snapshotter.act() });
  const snapshotter = new Snapshotter(services, replica, writer);
  const evidence = await simulatedEvidence();
  for (let index = 0; index < RACKS; index++) {
    const rack = rackName(index);
    await writer.submit(({ emit }) => {
      for (const host of hostsOf(rack)) emit({ type: "host.joined", host, rack, ports: portsOf(rack) });
    });
  }
  const nearlyDue = (): boolean => Math.floor((10 * replica.eventsSinceSnapshot) / EVENTS_PER_SNAPSHOT) === 9;
  for (let index = 0; services.stats.eventsLogged < EVENTS || !nearlyDue(); index++) {
    await writer.submit((transaction) => logCapture(transaction, index, evidence));
  }
  writer.close();
  return { events: services.stats.eventsLogged, toReplay: replica.eventsSinceSnapshot };
}

export function run(): Promise<Row[]> {
  return withRig(async (rig) => {
    const { events, toReplay } = await fillLog(rig);
    const wallMs: number[] = [];
    const cpu: number[] = [];
    while (wallMs.length < STARTS) {
      const startMs = performance.now();
      const coordinator = rig.startCoordinator();
      wallMs.push((await waitFor("the coordinator to lead", () => coordinator.loggedAtMs("leading"))) - startMs);
      cpu.push(cpuSeconds(coordinator.child.pid));
      const { racks } = await rig.client.state("status", {});
      if (racks.length !== RACKS) throw new Error(`The coordinator came back with ${racks.length} racks.`);
      await coordinator.kill();
    }
    const seconds = (ms: number): string => `${(ms / 1000).toFixed(2)} s`;
    return [
      { what: "Events in the log", measured: `${events}, of which ${toReplay} follow the last snapshot` },
      {
        what: "From starting the process to leading",
        measured: `median ${seconds(median(wallMs))}, worst of ${STARTS} ${seconds(Math.max(...wallMs))}`,
        target: "under 2 s",
        met: median(wallMs) < 2000,
      },
      { what: "CPU time", measured: `${median(cpu).toFixed(2)} s (load ${loadavg()[0]?.toFixed(1)})` },
    ];
  });
}
