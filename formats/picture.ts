// Cuts a report into the page's parts. The coordinator does that for the page, and an exported file for itself.
import { UNATTRIBUTED } from "../base/task-names.ts";
import type {
  BurstOutline,
  PartRequest,
  Parts,
  Picture,
  PictureRow,
  RdmaRow,
  Receivers,
} from "../events/reports/picture.ts";
import type { RdmaPort } from "../events/reports/rdma.ts";
import type { Burst, Report, ReportPort } from "../events/reports/report.ts";
import { hasRow, markedBuckets, rdmaLevels, UNRATED, UNREAD } from "./rdma.ts";
import { verdictOf } from "./verdict.ts";

/** Line rate, in a row's `levels`. */
export const FULL = 200;
const MAX_TASKS = 200;

export function partOf(report: Report, { part, host = "" }: Omit<PartRequest, "captureId">): Parts[keyof Parts] {
  const receivers = (name: string): Receivers => receiversOn(report, name);
  switch (part) {
    case "picture":
      return pictureOf(report);
    case "revision":
      return report.revision;
    case "receivers":
      return [...new Set(report.ports.map((port) => port.host))].map(receivers);
    case "series":
      return { ports: report.ports.filter((port) => port.host === host), receivers: receivers(host) };
    case "bursts":
      return report.bursts.filter((burst) => burst.host === host);
  }
}

/** What a port's row is drawn from. */
export interface PortSeries {
  ingress?: ArrayLike<number> | null;
  /** Lost packets, or retransmits where the samples do not count loss. */
  loss?: ArrayLike<number> | null;
  ecn?: ArrayLike<number> | null;
}

export function pictureOf(whole: Report, seriesOf: (port: ReportPort) => PortSeries = seriesIn): Picture {
  const { bursts, ports, tasks, rdma, ...report } = whole;
  const burstsOn = new Map(ports.map((port): [string, Burst[]] => [portKey(port), []]));
  for (const burst of bursts) burstsOn.get(portKey(burst))?.push(burst);
  const light = ({ series: _, loss, counters, ...port }: ReportPort): ReportPort => ({
    ...port,
    loss: loss && { ...loss, series: undefined },
    counters: counters && Object.fromEntries(Object.entries(counters).map(([name, { total }]) => [name, { total }])),
  });
  return {
    report: {
      ...report,
      ports: ports.map(light),
      rdma: rdma?.map((port) => ({ ...port, counters: withoutReadings(port) })),
      tasks: tasks.slice(0, MAX_TASKS).map(({ series: _, ...task }) => task),
      ...(tasks.length > MAX_TASKS && { shortened: ["tasks"] }),
    },
    verdict: verdictOf(whole),
    rows: ports.map((port) => rowOf(port, seriesOf(port), burstsOn.get(portKey(port)) ?? [], report.intervalUs)),
    rdmaRows: rdma?.flatMap((one, port) => (hasRow(one) ? { port, ...rdmaRowOf(one, whole) } : [])),
  };
}

/** `ports` and `tasks` hold ingress. What the ports received beyond the tasks is nobody's. */
export function receiversOf(
  host: string,
  ports: ArrayLike<number>[],
  tasks: { task: string; ingress: ArrayLike<number> }[],
): Receivers {
  const buckets = ports[0]?.length ?? 0;
  const [most, rest, places] = [new Float64Array(buckets), new Float64Array(buckets), new Uint16Array(buckets)];
  for (const ingress of ports) for (let i = 0; i < buckets; i++) (rest[i] as number) += ingress[i] ?? 0;
  for (const [place, { ingress }] of tasks.entries()) {
    for (let i = 0; i < buckets; i++) {
      const bytes = ingress[i] ?? 0;
      (rest[i] as number) -= bytes;
      if (bytes <= (most[i] as number)) continue;
      most[i] = bytes;
      places[i] = place;
    }
  }
  const byBucket = Array.from(places, (place, i) =>
    (most[i] as number) > Math.max(0, rest[i] as number) ? place : tasks.length,
  );
  return { host, tasks: [...tasks.map(({ task }) => task), UNATTRIBUTED], byBucket };
}

/** The burst that lost the most comes first; among those that lost nothing, the most contended. */
export function worstFirst(a: BurstOutline, b: BurstOutline): number {
  const harm = ({ lostPackets, lossy, retransmitBytes, maxContention, bytes }: BurstOutline): number[] => [
    lostPackets ?? 0,
    Number(lossy),
    lossy ? (retransmitBytes ?? 0) : 0,
    maxContention ?? 0,
    bytes,
  ];
  const theirs = harm(b);
  return harm(a).reduce((order, own, index) => order || (theirs[index] ?? 0) - own, 0);
}

function receiversOn({ ports, tasks }: Report, host: string): Receivers {
  return receiversOf(
    host,
    ports.flatMap((port) => (port.host === host && port.series?.ingressBytes ? [port.series.ingressBytes] : [])),
    tasks.flatMap(({ task, series = [] }) =>
      series.filter((one) => one.host === host).map(({ ingressBytes }) => ({ task, ingress: ingressBytes })),
    ),
  );
}

export function portKey(port: Pick<ReportPort, "host" | "interface">): string {
  return JSON.stringify([port.host, port.interface]);
}

function rdmaRowOf(port: RdmaPort, report: Report): Omit<RdmaRow, "port"> {
  const levels = rdmaLevels(port, report, FULL);
  const where = (wanted: number): [number, number][] =>
    runsOf(nonZero(levels.map((level) => Number(level === wanted))));
  return {
    levels: levels.map((level) => Math.max(0, level)),
    ecnRuns: runsOf(markedBuckets(port, report)),
    unreadRuns: where(UNREAD),
    unratedRuns: where(UNRATED),
  };
}

function withoutReadings({ counters }: RdmaPort): RdmaPort["counters"] {
  return Object.fromEntries(Object.entries(counters).map(([name, { series: _, ...counter }]) => [name, counter]));
}

function seriesIn({ series, loss }: ReportPort): PortSeries {
  return {
    ingress: series?.ingressBytes,
    loss: loss?.series ?? series?.ingressRetransmitBytes,
    ecn: series?.ingressEcnBytes,
  };
}

function rowOf(
  { linkBitsPerSecond }: ReportPort,
  { ingress, loss, ecn }: PortSeries,
  bursts: Burst[],
  intervalUs: number,
): PictureRow {
  const scale = (FULL * 8e6) / intervalUs / (linkBitsPerSecond ?? Number.POSITIVE_INFINITY);
  const levels: number[] = [];
  for (let i = 0; i < (ingress?.length ?? 0); i++) levels.push(Math.min(FULL, Math.ceil((ingress?.[i] ?? 0) * scale)));
  // A bucket that the host saw late is low in the raw series, but part of the burst on the wire.
  for (const { startBucket, lengthBuckets } of ingress ? bursts : []) {
    for (let i = startBucket; i < startBucket + lengthBuckets; i++) levels[i] = Math.max(levels[i] ?? 0, FULL / 2 + 1);
  }
  return {
    levels,
    lossBuckets: nonZero(loss),
    ecnRuns: runsOf(nonZero(ecn)),
    bursts: bursts.map(({ startBucket, lengthBuckets, bytes, maxContention, lossy, lostPackets, retransmitBytes }) => {
      return { startBucket, lengthBuckets, bytes, maxContention, lossy, lostPackets, retransmitBytes };
    }),
  };
}

function nonZero(series: ArrayLike<number> | null | undefined): number[] {
  const buckets: number[] = [];
  for (let i = 0; i < (series?.length ?? 0); i++) if (series?.[i]) buckets.push(i);
  return buckets;
}

function runsOf(buckets: number[]): [number, number][] {
  const runs: [number, number][] = [];
  for (const bucket of buckets) {
    const last = runs.at(-1);
    if (last?.[1] === bucket) last[1]++;
    else runs.push([bucket, bucket + 1]);
  }
  return runs;
}
