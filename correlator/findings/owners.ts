import { compareNames, UNATTRIBUTED } from "../../base/names.ts";
import { listed } from "../../base/wording.ts";
import type { Burst } from "../../events/reports/report.ts";
import { groupBy, sumBy } from "../arrays.ts";
import type { RackHost, RackPort } from "../rack.ts";

/** A burst, and the workload that caused it. */
export interface Owned {
  port: RackPort;
  burst: Burst;
  start: number;
  end: number;
  workload: string;
}

/** One workload's bursts on one switch, on hosts with a clock bound. */
export interface Presence {
  switch: string;
  workload: string;
  bursts: Owned[];
  /** How many ports it holds in a burst, in each bucket. */
  counts: Uint32Array;
}

/**
 * A burst's owner is the workload that rose most above its own rate between bursts. A steady neighbour may receive
 * more of the burst's bytes, and still not be why there was one.
 */
export function ownBursts({ set, ports, tasks }: RackHost): Owned[] {
  const bursts = ports.flatMap((port) => port.bursts);
  if (bursts.length === 0) return [];
  const workloadOf = new Map(tasks.map(({ task, workload }) => [task, workload]));
  const between = new Map(tasks.map(({ task, ingressBytes }) => [task, ingressBytes]));
  between.set(
    UNATTRIBUTED,
    sumBy(ports, (port) => port.totals.ingressBytes ?? 0) - sumBy(tasks, (task) => task.ingressBytes),
  );
  for (const burst of bursts)
    for (const { task, bytes } of burst.tasks) between.set(task, (between.get(task) ?? 0) - bytes);
  const quietBuckets = Math.max(1, set.buckets * ports.length - sumBy(bursts, (burst) => burst.lengthBuckets));
  const rises = new Map<string, number>();
  const ownerOf = (burst: Burst): string => {
    let owner = UNATTRIBUTED;
    let most = -Infinity;
    rises.clear();
    for (const { task, bytes } of burst.tasks) {
      const workload = workloadOf.get(task) ?? task;
      const usual = (Math.max(0, between.get(task) ?? 0) / quietBuckets) * burst.lengthBuckets;
      const rise = (rises.get(workload) ?? 0) + Math.max(0, bytes - usual);
      rises.set(workload, rise);
      if (rise > most) [owner, most] = [workload, rise];
    }
    return owner;
  };
  return ports.flatMap((port) =>
    port.bursts.map((burst) => {
      const start = burst.startBucket;
      return { port, burst, start, end: start + burst.lengthBuckets, workload: ownerOf(burst) };
    }),
  );
}

export function presencesOf(owned: Owned[], buckets: number): Presence[] {
  const timed = owned.filter(({ port }) => port.clockErrorUs !== null);
  return [...groupBy(timed, ({ port }) => port.samples.switch)].flatMap(([name, onSwitch]) =>
    [...groupBy(onSwitch, ({ workload }) => workload)].map(([workload, bursts]) => {
      return { switch: name, workload, bursts, counts: countsOf(bursts, buckets) };
    }),
  );
}

export function countsOf(spans: { start: number; end: number }[], buckets: number): Uint32Array {
  const counts = new Uint32Array(buckets);
  for (const { start, end } of spans) for (let i = start; i < end; i++) counts[i] = (counts[i] as number) + 1;
  return counts;
}

/** A workload with the tasks that it is now, where they have other names: `slurm:ml/train (slurm:31)`. */
export function withTasks(workload: string, bursts: Owned[]): string {
  const sets = [...new Set(bursts.map(({ port }) => port.set))];
  const own = sets
    .flatMap(({ tasks }) => tasks ?? [])
    .filter((one) => one.workload === workload && one.task !== workload);
  const names = [...new Set(own.map(({ task }) => task))].sort(compareNames);
  return names.length > 0 ? `${workload} (${listed(names, 2)})` : workload;
}

export function hostsOf(items: { port: RackPort }[]): string[] {
  return [...new Set(items.map(({ port }) => port.set.host))];
}
