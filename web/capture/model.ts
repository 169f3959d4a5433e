// A report, rearranged for drawing.

import { isNamed } from "../../base/task-names.ts";
import type { Burst, Report, ReportPort } from "../../events/reports/report.ts";
import { CATEGORY_COLOURS, REST_COLOUR } from "../theme.ts";

/** Line rate, in `Row.level`. A burst is above half of it. */
export const FULL = 200;

export interface Row {
  port: ReportPort;
  label: string;
  bursts: Burst[];
  burstBytes: number;
  /** Ingress in each bucket, up to FULL. Any traffic is at least 1, and all of a burst is above half. */
  level: Uint8Array;
  /** The index, in `Model.legend`, of the task that received most in each bucket. */
  owner: Uint8Array;
  /** Where packets were lost or, in samples that do not count loss, where retransmits arrived. */
  lossBuckets: number[];
  /** The buckets with ECN marks, as each run's start and end. */
  ecnRuns: [number, number][];
}

export interface Model {
  report: Report;
  rows: Row[];
  /** The tasks that have a colour, and last all the rest. */
  legend: { name: string; colour: string }[];
  colourOf(task: string): string;
  rowOf(burst: Burst): Row | undefined;
}

export function buildModel(report: Report): Model {
  const coloured = report.tasks.filter(({ task }) => isNamed(task)).slice(0, CATEGORY_COLOURS.length);
  const legend = [
    ...coloured.map(({ task }, index) => ({ name: task, colour: CATEGORY_COLOURS[index] ?? REST_COLOUR })),
    { name: "others, or unattributed", colour: REST_COLOUR },
  ];
  const indexOf = (task: string): number => {
    const index = coloured.findIndex((candidate) => candidate.task === task);
    return index < 0 ? coloured.length : index;
  };
  const keyOf = (place: Pick<ReportPort, "host" | "interface">): string =>
    JSON.stringify([place.host, place.interface]);
  const owners = ownersByHost(report, indexOf, coloured.length);
  const rows = new Map<string, Row>();
  for (const port of report.ports) {
    const several = report.ports.some((other) => other !== port && other.host === port.host);
    rows.set(keyOf(port), {
      port,
      label: several ? `${port.host}/${port.interface}` : port.host,
      bursts: [],
      burstBytes: 0,
      level: levelsOf(port, report),
      lossBuckets: nonZero(port.loss?.series ?? port.series?.ingressRetransmitBytes),
      ecnRuns: runsOf(nonZero(port.series?.ingressEcnBytes)),
      owner: owners.get(port.host) ?? new Uint8Array(report.buckets).fill(coloured.length),
    });
  }
  for (const burst of report.bursts) {
    const row = rows.get(keyOf(burst));
    if (!row) continue;
    row.bursts.push(burst);
    row.burstBytes += burst.bytes;
    // A bucket that the host saw late is low in the raw series, but part of the burst on the wire.
    for (let i = burst.startBucket; i < endOf(burst); i++) row.level[i] = Math.max(row.level[i] ?? 0, FULL / 2 + 1);
  }
  return {
    report,
    rows: [...rows.values()],
    legend,
    colourOf: (task) => legend[indexOf(task)]?.colour ?? REST_COLOUR,
    rowOf: (burst) => rows.get(keyOf(burst)),
  };
}

export function endOf(burst: Burst): number {
  return burst.startBucket + burst.lengthBuckets;
}

export function bitsPerSecond(bytes: number, { intervalUs }: Report): number {
  return (bytes * 8e6) / intervalUs;
}

/** Time from the window's start. */
export function offset(bucket: number, { intervalUs }: Report): string {
  return `${((bucket * intervalUs) / 1000).toLocaleString("en-US", { maximumFractionDigits: 3 })} ms`;
}

function levelsOf(port: ReportPort, report: Report): Uint8Array {
  const scale = (FULL * bitsPerSecond(1, report)) / (port.linkBitsPerSecond ?? Number.POSITIVE_INFINITY);
  const level = new Uint8Array(report.buckets);
  for (const [i, bytes] of (port.series?.ingressBytes ?? []).entries())
    level[i] = Math.min(FULL, Math.ceil(bytes * scale));
  return level;
}

function nonZero(series: number[] | null | undefined): number[] {
  return series ? [...series.keys()].filter((bucket) => series[bucket]) : [];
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

function ownersByHost(report: Report, indexOf: (task: string) => number, rest: number): Map<string, Uint8Array> {
  const owners = new Map<string, Uint8Array>();
  const largest = new Map<string, Float64Array>();
  for (const task of report.tasks) {
    const index = indexOf(task.task);
    for (const { host, ingressBytes } of task.series ?? []) {
      const owner = owners.get(host) ?? new Uint8Array(report.buckets).fill(rest);
      const most = largest.get(host) ?? new Float64Array(report.buckets);
      owners.set(host, owner);
      largest.set(host, most);
      for (let i = 0; i < ingressBytes.length; i++) {
        if ((ingressBytes[i] ?? 0) <= (most[i] ?? 0)) continue;
        most[i] = ingressBytes[i] ?? 0;
        owner[i] = index;
      }
    }
  }
  return owners;
}
