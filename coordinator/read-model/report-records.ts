// A report as rows. All comes from its event and its digest, which every release has stored.
import { isNamed } from "../../base/task-names.ts";
import { parseTimeUs } from "../../base/units.ts";
import { groupBy, sumBy, sumMeasured } from "../../correlator/arrays.ts";
import { flatten } from "../../correlator/fleet/histogram.ts";
import { isPicked } from "../../events/reports/cause.ts";
import { type BurstTally, FLEET_LIMITS, type ReportDigest } from "../../events/reports/fleet.ts";
import type { Finding, ReportSummary } from "../../events/reports/report.ts";
import { totalLoss } from "../../formats/loss.ts";
import {
  type CaptureRecord,
  type FindingRecord,
  type OfCapture,
  type RecordLists,
  type TallyRecord,
  type TaskRecord,
  WHOLE_RACK,
} from "./report-tables.ts";

type Port = ReportSummary["ports"][number];
type Task = ReportSummary["tasks"][number];

export interface Indexable {
  seq: number;
  loggedUs: number;
  report: ReportSummary;
  digest: ReportDigest;
}

export function recordsOf({ seq, loggedUs, report, digest }: Indexable): RecordLists {
  const { captureId, rack, cause } = report;
  const of: OfCapture = {
    seq,
    rack,
    startUs: parseTimeUs(report.start),
    cause: cause?.kind ?? null,
    picked: isPicked(cause),
  };
  const capture = { ...of, captureId, loggedUs, ...figuresOf(report, digest) };
  return {
    captures: [capture],
    tasks: tasksOf(report).map((task) => ({ ...of, captureId, ...task })),
    findings: findingsOf(report).map((finding) => ({ ...of, captureId, ...finding })),
    tallies: capture.watchedHosts > 0 ? talliesOf(digest).map((tally) => ({ ...of, ...tally })) : [],
  };
}

type Own<Record> = Omit<Record, keyof OfCapture | "captureId" | "loggedUs">;

/** Silence on a link that was down is not idleness. A port that burst all the same was up for long enough to count. */
function wasWatched({ status, linkDown, burstCount }: Port): boolean {
  return status === "sampled" && !(linkDown && !burstCount);
}

function figuresOf(report: ReportSummary, digest: ReportDigest): Own<CaptureRecord> {
  const { revision, status, intervalUs, buckets, ports, burstCounts, tasks, findings, cause } = report;
  const hostsOf = (some: Port[]): number => new Set(some.map(({ host }) => host)).size;
  const sampled = ports.filter((port) => port.status === "sampled");
  const watched = sampled.filter(wasWatched);
  // From the digest, since an event's list of ports may have been cut.
  const watchedHosts = digest.hosts - (hostsOf(sampled) - hostsOf(watched));
  const timed = watched.filter((port) => port.clockErrorUs !== null);
  const widestSwitch = Math.max(0, ...Array.from(groupBy(timed, (port) => port.switch).values(), (on) => on.length));
  const contending = watched.length < sampled.length ? widestSwitch : (digest.contention?.ports ?? 0);
  const contention = contending > 0 ? digest.contention : null;
  const loss = totalLoss(ports);
  return {
    revision,
    trigger: cause?.kind === "trigger" ? cause.trigger : null,
    signUs: cause?.kind === "trigger" ? parseTimeUs(cause.at) : null,
    status,
    simulated: digest.simulated,
    intervalUs,
    buckets,
    hosts: Math.max(hostsOf(ports), digest.hosts),
    sampledHosts: digest.hosts,
    watchedHosts,
    reason: watchedHosts > 0 ? null : commonestReason(ports),
    ports: watched.length,
    linksDown: ports.filter((port) => port.linkDown).length,
    untimedPorts: watched.length - timed.length,
    ingressBytes: sumBy(sampled, ({ totals }) => totals.ingressBytes ?? 0),
    bursts: watchedHosts > 0 ? burstCounts.all : null,
    lossyBursts: burstCounts.lossy,
    checkedBursts: digest.bursts.checked,
    lostPackets: digest.lostPackets ?? loss?.packets ?? null,
    lossExact: loss?.exact ?? null,
    contentionMean: contention?.mean ?? null,
    contentionP90: contention?.p90 ?? null,
    maxContention: contention?.max ?? null,
    portShare: contention && contention.mean / contending,
    topTask: tasks[0]?.contendedBytes ? tasks[0].task : null,
    topWorkload: digest.topWorkload?.workload ?? null,
    topWorkloadShare: digest.topWorkload && Math.min(1, digest.topWorkload.hosts / Math.max(1, watchedHosts)),
    culprit: findings.find(({ culprit }) => culprit !== undefined)?.culprit ?? null,
  };
}

function commonestReason(ports: Port[]): string {
  const reasonOf = (port: Port): string => port.reason ?? (port.linkDown ? "The link was down." : port.status);
  const [commonest] = [...groupBy(ports, reasonOf)].sort(([, a], [, b]) => b.length - a.length);
  return commonest?.[0] ?? "The rack had no hosts.";
}

/** Those that a finding names come first, and then those that lost, burst and moved the most. */
function tasksOf({ tasks, findings }: ReportSummary): Own<TaskRecord>[] {
  const involved = new Set(findings.flatMap(({ culprit, victim }) => [culprit, victim]));
  const sum = (workload: string, task: string | null, own: Task[]): Own<TaskRecord> => ({
    workload,
    task,
    hosts: new Set(own.flatMap(({ hosts }) => hosts)).size,
    ingressBytes: sumBy(own, (one) => one.ingressBytes),
    egressBytes: sumMeasured(own.map((one) => one.egressBytes)),
    burstBytes: sumBy(own, (one) => one.burstBytes),
    contendedBytes: sumMeasured(own.map((one) => one.contendedBytes)),
    lostPackets: sumMeasured(own.map((one) => one.lostPackets ?? null)),
    lossExact: own.every((one) => one.lossExact),
  });
  const traffic = (one: Own<TaskRecord>): number => one.ingressBytes + (one.egressBytes ?? 0);
  const foremost = (all: Own<TaskRecord>[]): Own<TaskRecord>[] =>
    all
      .sort(
        (a, b) =>
          Number(involved.has(b.workload)) - Number(involved.has(a.workload)) ||
          (b.lostPackets ?? 0) - (a.lostPackets ?? 0) ||
          b.burstBytes - a.burstBytes ||
          traffic(b) - traffic(a),
      )
      .slice(0, FLEET_LIMITS.indexedNames);
  const workloads = groupBy(tasks, ({ workload }) => workload);
  return [
    ...foremost(Array.from(workloads, ([workload, own]) => sum(workload, null, own))),
    ...foremost(tasks.flatMap((one) => (one.task === one.workload ? [] : sum(one.workload, one.task, [one])))),
  ];
}

function findingsOf({ findings, ports }: ReportSummary): Own<FindingRecord>[] {
  const groups = groupBy(findings, ({ kind, culprit, victim }) => JSON.stringify([kind, culprit ?? victim]));
  return Array.from(groups.values(), (alike) => {
    // A report lists its gravest findings first.
    const [first] = alike as [Finding];
    const { kind, severity, culprit = null, victim = null } = first;
    const hosts = new Set(alike.flatMap((finding) => finding.hosts));
    const loss = totalLoss(ports.filter(({ host }) => hosts.has(host)));
    const gravest = culprit !== null && isNamed(culprit) && findings.find((one) => one.culprit === culprit) === first;
    return {
      kind,
      severity,
      culprit,
      victim,
      gravest,
      lostPackets: loss?.packets ?? null,
      lossExact: loss?.exact ?? null,
    };
  });
}

function talliesOf({ bursts, burstsPerSecond, workloads }: ReportDigest): Own<TallyRecord>[] {
  const tally = (workload: string, blamed: boolean, own: BurstTally, perSecond: number[]): Own<TallyRecord> => {
    const { lengthUs, volumeBytes, ...sums } = own;
    return { workload, captures: 1, blamed: Number(blamed), ...sums, ...flatten({ lengthUs, volumeBytes, perSecond }) };
  };
  return [
    tally(WHOLE_RACK, false, bursts, burstsPerSecond),
    ...workloads.flatMap((one) => (one.workload === WHOLE_RACK ? [] : tally(one.workload, one.blamed, one.bursts, []))),
  ];
}
