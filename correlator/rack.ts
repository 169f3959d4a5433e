import { compareNames } from "../base/names.ts";
import type { ReportScope } from "../events/reports/correlation.ts";
import type { Burst, ReportPort } from "../events/reports/report.ts";
import type { SwitchSide } from "../events/reports/switch-counts.ts";
import {
  type Conversation,
  FLOWS_SATURATED,
  type PortSamples,
  type SampleSet,
  type TaskSamples,
} from "../events/samples/sample-set.ts";
import { COUNTERS } from "../events/samples/series.ts";
import { accountant } from "./accounts/accounts.ts";
import { byName, peak, sum } from "./arrays.ts";
import { burstTasks } from "./burst-tasks.ts";
import { findRuns, lineBytesPerBucket, type Run } from "./bursts.ts";
import { clockBoundsUs } from "./clock-bounds.ts";
import { countBySwitch, type SwitchCounts } from "./contention.ts";
import { lostPacketsOf, retransmitsOf } from "./loss.ts";
import { locator, type NamePeer, peerNamer, sendersOfRuns } from "./peers.ts";
import { switchSideOf } from "./switch-side.ts";

/** A sampled port with its bursts: what the report and the findings are both made from. */
export interface RackPort {
  set: SampleSet;
  samples: PortSamples;
  ingress: Uint32Array;
  /** Undefined where loss was not counted. */
  lost: Uint32Array | undefined;
  conversations: Conversation[];
  lineBytes: number;
  totals: ReportPort["totals"];
  clockErrorUs: number | null;
  switchSide: SwitchSide | undefined;
  runs: Run[];
  bursts: Burst[];
}

export interface RackHost {
  set: SampleSet;
  clockErrorUs: number | null;
  ports: RackPort[];
  tasks: (TaskSamples & { ingressBytes: number })[];
}

export interface Rack {
  scope: ReportScope;
  /** In name order, as are the ports. */
  hosts: RackHost[];
  ports: RackPort[];
  measured: SwitchCounts;
  certain: SwitchCounts;
  repairBuckets: number;
  namePeer: NamePeer;
  workloadOf(task: string): string;
}

export function buildRack(scope: ReportScope, sets: SampleSet[], farEnds: SampleSet[] = []): Rack {
  const { window } = scope;
  const locate = locator(scope, sets, farEnds);
  const sorted = sets
    .toSorted((a, b) => compareNames(a.host, b.host))
    .map(accountant((address) => locate(address).sender));
  const bounds = clockBoundsUs(sorted.map((set) => set.clock));
  const hosts = sorted.map((set, index) => {
    const clockErrorUs = bounds[index] ?? null;
    const samplesByName = set.ports.toSorted((a, b) => compareNames(a.interface, b.interface));
    const ports = samplesByName.flatMap((samples): RackPort[] => {
      const ingress = samples.series.ingressBytes;
      if (!ingress || samples.failure) return [];
      const lineBytes = lineBytesPerBucket(samples.linkBitsPerSecond, window.intervalUs);
      const totals = byName(COUNTERS, (name) => (samples.series[name] ? sum(samples.series[name]) : null));
      const conversations = set.conversations?.filter((one) => one.interface === samples.interface) ?? [];
      const runs = findRuns(ingress, lineBytes);
      const lost = lostPacketsOf(samples);
      const switchSide = switchSideOf(scope, { ...samples, host: set.host, ingressBytes: totals.ingressBytes });
      return [
        { set, samples, ingress, lost, conversations, lineBytes, totals, clockErrorUs, switchSide, runs, bursts: [] },
      ];
    });
    const tasks = (set.tasks ?? []).map((task) => ({ ...task, ingressBytes: sum(task.ingress) }));
    return { set, clockErrorUs, ports, tasks };
  });
  const ports = hosts.flatMap((host) => host.ports);
  const contenders = ports.flatMap(({ samples, clockErrorUs, runs }) =>
    clockErrorUs === null ? [] : [{ switch: samples.switch, clockErrorUs, runs }],
  );
  const workloads = new Map(hosts.flatMap(({ tasks }) => tasks.map(({ task, workload }) => [task, workload])));
  const rack: Rack = {
    scope,
    hosts,
    ports,
    measured: countBySwitch(contenders, window, "measured"),
    certain: countBySwitch(contenders, window, "certain"),
    repairBuckets: Math.ceil(scope.settings.repairWindowUs / window.intervalUs),
    namePeer: peerNamer(locate, sorted, bounds),
    workloadOf: (task) => workloads.get(task) ?? task,
  };
  for (const host of hosts) {
    for (const port of host.ports) {
      const senders = sendersOfRuns(port.runs, port.ingress, port.conversations, (address, bytes) =>
        rack.namePeer(address, port.set, bytes),
      );
      port.bursts = port.runs.map((run, index) => describeBurst(rack, host.ports, port, run, senders[index]));
    }
  }
  return rack;
}

function describeBurst(rack: Rack, hostPorts: RackPort[], port: RackPort, run: Run, senders: Burst["senders"]): Burst {
  const { start, end } = run;
  const { flows, ingressEcnBytes } = port.samples.series;
  const counts = port.clockErrorUs === null ? undefined : rack.measured.get(port.samples.switch);
  const retransmits = retransmitsOf(port.samples);
  const lostPackets = port.lost ? sum(port.lost, start, end) : null;
  const retransmitBytes = retransmits ? sum(retransmits, start, end + rack.repairBuckets) : null;
  const signsOfLoss = lostPackets ?? retransmitBytes;
  const maxFlows = flows ? peak(flows, start, end) : null;
  let hostBytes = 0;
  for (const { ingress } of hostPorts) hostBytes += sum(ingress, start, end);
  return {
    host: port.set.host,
    interface: port.samples.interface,
    startBucket: start,
    lengthBuckets: end - start,
    bytes: run.bytes,
    peakBytes: run.peakBytes,
    maxContention: counts ? peak(counts, start, end) : null,
    maxFlows,
    flowsSaturated: maxFlows !== null && maxFlows >= FLOWS_SATURATED,
    lossy: signsOfLoss === null ? null : signsOfLoss > 0,
    lostPackets,
    retransmitBytes,
    ecnBytes: ingressEcnBytes ? sum(ingressEcnBytes, start, end) : null,
    tasks: burstTasks(port.set.tasks ?? [], run, hostBytes),
    senders,
  };
}
