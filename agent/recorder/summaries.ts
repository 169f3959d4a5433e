// Adds settled stretches up into one small summary for each period.
import { OTHER, UNATTRIBUTED } from "../../base/names.ts";
import { sum } from "../../correlator/arrays.ts";
import { findRuns, lineBytesPerBucket, type Run } from "../../correlator/bursts.ts";
import { RECORDER_INTERVAL_US, type Tally, WORKLOADS_PER_SUMMARY } from "../../events/agent/recorder.ts";
import type { Conversation, PortSamples, SampleSet } from "../../events/samples/sample-set.ts";
import { sumSparse } from "../../events/samples/sparse.ts";
import { endUs } from "../../events/samples/window.ts";
import type { RecorderNews } from "../deps.ts";

/** Those beyond are `other` from the start. */
const MAX_WORKLOADS = 4096;

type News = Extract<RecorderNews, { type: "summary" }>;

interface Period {
  startUs: number;
  periodUs: number;
  coveredUs: number;
  lossExact: boolean;
  workloads: Map<string, Tally>;
}

export class Summaries {
  private period: Period | undefined;
  /** Each port's last burst, which the next stretch may continue. */
  private readonly last = new Map<string, { endUs: number; workload: string; lossy: boolean }>();
  private readonly tell: (news: News) => void;

  constructor(tell: (news: News) => void) {
    this.tell = tell;
  }

  add(stretch: SampleSet, periodUs: number): void {
    for (let fromUs = stretch.startUs; fromUs < endUs(stretch); ) {
      const startUs = fromUs - (fromUs % periodUs);
      if (this.period?.startUs !== startUs || this.period.periodUs !== periodUs) this.close();
      this.period ??= { startUs, periodUs, coveredUs: 0, lossExact: true, workloads: new Map() };
      const toUs = Math.min(endUs(stretch), startUs + periodUs);
      const bucketOf = (timeUs: number): number => Math.ceil((timeUs - stretch.startUs) / RECORDER_INTERVAL_US);
      const sampled = stretch.ports.filter(({ failure }) => !failure);
      for (const port of sampled) this.count(this.period, stretch, port, bucketOf(fromUs), bucketOf(toUs));
      if (sampled.length > 0) this.period.coveredUs += toUs - fromUs;
      if (toUs === startUs + periodUs) this.close();
      fromUs = toUs;
    }
  }

  /** Sends what the open period has so far. */
  close(): void {
    if (!this.period) return;
    const { workloads: all, coveredUs, ...head } = this.period;
    this.period = undefined;
    const ranked = Array.from(all, ([workload, tally]) => ({ workload, ...tally })).sort(
      (a, b) =>
        Number(a.workload === OTHER) - Number(b.workload === OTHER) ||
        b.lostPackets - a.lostPackets ||
        b.bursts - a.bursts,
    );
    const rest = ranked.slice(WORKLOADS_PER_SUMMARY - 1);
    const workloads = ranked.slice(0, WORKLOADS_PER_SUMMARY - 1);
    if (rest.length > 0) workloads.push({ workload: OTHER, ...total(rest) });
    // A clock that steps back by less than a period passes through some of it twice.
    this.tell({ type: "summary", ...head, coveredUs: Math.min(coveredUs, head.periodUs), ...total(ranked), workloads });
  }

  private count(period: Period, stretch: SampleSet, port: PortSamples, from: number, to: number): void {
    const { ingressBytes, lostPackets } = port.series;
    const conversations = stretch.conversations?.filter((one) => one.interface === port.interface) ?? [];
    const workloads = new Map(stretch.tasks?.map(({ task, workload }) => [task, workload]));
    const workloadOf = ({ task }: Conversation): string => workloads.get(task) ?? task;
    period.lossExact &&= port.loss?.exact ?? true;
    for (const one of conversations) {
      const packets = sumSparse(one.lost, from, to);
      if (packets > 0) tallyOf(period, workloadOf(one)).lostPackets += packets;
    }
    const lineBytes = lineBytesPerBucket(port.linkBitsPerSecond, RECORDER_INTERVAL_US);
    const runs = ingressBytes ? findRuns(ingressBytes, lineBytes) : [];
    for (const run of runs.filter(({ start }) => start >= from && start < to)) {
      const timeOf = (bucket: number): number => stretch.startUs + bucket * RECORDER_INTERVAL_US;
      const before = this.last.get(port.interface);
      const continued = before?.endUs === timeOf(run.start) ? before : undefined;
      const workload = continued?.workload ?? receiverOf(run, conversations, workloadOf);
      const lossy = continued?.lossy || (lostPackets !== undefined && sum(lostPackets, run.start, run.end) > 0);
      if (!continued) tallyOf(period, workload).bursts++;
      if (lossy && !continued?.lossy) tallyOf(period, workload).lossyBursts++;
      this.last.set(port.interface, { endUs: timeOf(run.end), workload, lossy });
    }
  }
}

function receiverOf(
  { start, end }: Run,
  conversations: Conversation[],
  workloadOf: (one: Conversation) => string,
): string {
  const bytes = new Map<string, number>();
  let most = { workload: UNATTRIBUTED as string, bytes: 0 };
  for (const one of conversations) {
    const received = sumSparse(one.ingress, start, end);
    if (received === 0) continue;
    const workload = workloadOf(one);
    const soFar = (bytes.get(workload) ?? 0) + received;
    bytes.set(workload, soFar);
    if (soFar > most.bytes) most = { workload, bytes: soFar };
  }
  return most.workload;
}

function tallyOf({ workloads }: Period, workload: string): Tally {
  const name = workloads.size < MAX_WORKLOADS || workloads.has(workload) ? workload : OTHER;
  const tally = workloads.get(name) ?? total([]);
  workloads.set(name, tally);
  return tally;
}

function total(tallies: Tally[]): Tally {
  const of = (name: keyof Tally): number => tallies.reduce((all, tally) => all + tally[name], 0);
  return { bursts: of("bursts"), lossyBursts: of("lossyBursts"), lostPackets: of("lostPackets") };
}
