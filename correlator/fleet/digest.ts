import { compareNames } from "../../base/names.ts";
import { isNamed } from "../../base/task-names.ts";
import { parseTimeUs } from "../../base/units.ts";
import { type BurstTally, FLEET_LIMITS, type ReportDigest } from "../../events/reports/fleet.ts";
import { type Burst, isContended, type Report } from "../../events/reports/report.ts";
import { lengthUs } from "../../events/samples/window.ts";
import { entry, sumBy, sumMeasured } from "../arrays.ts";
import { histogramOf } from "./histogram.ts";

/** Daemons such as sshd run everywhere. A workload counts where it moves this share of an average host's traffic. */
const MIN_TRAFFIC_SHARE = 0.05;

/** `placed` gives each host's workloads where the samples do not, as in Meta's records. */
export function digestReport(report: Report, placed: Map<string, string[]> = new Map()): ReportDigest {
  const sampled = report.ports.filter((port) => port.status === "sampled");
  const timed = sampled.filter((port) => port.clockErrorUs !== null);
  const switches = new Set(timed.map((port) => port.switch));
  const ports = Math.max(0, ...[...switches].map((name) => timed.filter((port) => port.switch === name).length));
  const { mean, p90, max } = report.contention;
  const seconds = lengthUs(report) / 1e6;
  const hosts = new Set(sampled.map((port) => port.host));
  return {
    rack: report.rack,
    startUs: parseTimeUs(report.start),
    simulated: report.origin === "simulated",
    hosts: hosts.size,
    contention: mean === null || p90 === null || max === null ? null : { mean, p90, max, ports },
    topWorkload: topWorkload(
      report,
      hosts.size,
      [...placed].filter(([host]) => hosts.has(host)),
    ),
    bursts: tally(report, report.bursts),
    lostPackets: sumMeasured(sampled.map(({ loss }) => loss?.packets ?? null)),
    burstsPerSecond: histogramOf(sampled.flatMap(({ burstCount }) => (burstCount ? burstCount / seconds : []))),
    workloads: byWorkload(report),
  };
}

function topWorkload(
  { tasks }: Report,
  hostCount: number,
  placed: [host: string, workloads: string[]][],
): ReportDigest["topWorkload"] {
  const traffic = (task: Report["tasks"][number]): number => task.ingressBytes + (task.egressBytes ?? 0);
  const found = new Map<string, { hosts: Set<string>; bytes: number }>();
  const add = (workload: string, hosts: string[], bytes: number): void => {
    const own = entry(found, workload, () => ({ hosts: new Set<string>(), bytes: 0 }));
    for (const host of hosts) own.hosts.add(host);
    own.bytes += bytes;
  };
  const least = Math.floor((sumBy(tasks, traffic) / Math.max(1, hostCount)) * MIN_TRAFFIC_SHARE);
  for (const task of tasks) if (isNamed(task.workload)) add(task.workload, task.hosts, traffic(task));
  for (const [host, workloads] of placed) for (const workload of workloads) add(workload, [host], least);
  const [top] = [...found]
    .filter(([, { bytes, hosts }]) => bytes >= least * hosts.size)
    .sort(([a, x], [b, y]) => y.hosts.size - x.hosts.size || y.bytes - x.bytes || compareNames(a, b));
  return top ? { workload: top[0], hosts: top[1].hosts.size } : null;
}

/** A burst counts for the workload whose task received the most of it. */
function byWorkload(report: Report): ReportDigest["workloads"] {
  const workloadOf = new Map(report.tasks.map(({ task, workload }) => [task, workload]));
  const culprits = new Set(report.findings.flatMap((finding) => finding.culprit ?? []));
  const bursts = new Map<string, Burst[]>([...culprits].map((workload) => [workload, []]));
  for (const burst of report.bursts) {
    const workload = workloadOf.get(burst.tasks[0]?.task ?? "");
    if (workload !== undefined && isNamed(workload)) entry(bursts, workload, () => []).push(burst);
  }
  return [...bursts]
    .map(([workload, own]) => ({ workload, blamed: culprits.has(workload), bursts: tally(report, own) }))
    .sort((a, b) => Number(b.blamed) - Number(a.blamed) || b.bursts.bytes - a.bursts.bytes)
    .slice(0, FLEET_LIMITS.digestWorkloads);
}

function tally(report: Report, bursts: Burst[]): BurstTally {
  const ports = new Set(bursts.map((burst) => `${burst.host}\n${burst.interface}`));
  return {
    count: bursts.length,
    bytes: sumBy(bursts, (burst) => burst.bytes),
    timed: bursts.filter((burst) => burst.maxContention !== null).length,
    contended: bursts.filter(isContended).length,
    checked: bursts.filter((burst) => burst.lossy !== null).length,
    lossy: bursts.filter((burst) => burst.lossy).length,
    portSeconds: (ports.size * lengthUs(report)) / 1e6,
    lengthUs: histogramOf(bursts.map((burst) => burst.lengthBuckets * report.intervalUs)),
    volumeBytes: histogramOf(bursts.map((burst) => burst.bytes)),
  };
}
