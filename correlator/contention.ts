import type { Report } from "../events/reports/report.ts";
import type { Grid } from "../events/samples/window.ts";
import { entry, peak, sum } from "./arrays.ts";
import type { Run } from "./bursts.ts";

/** A port whose host has a clock bound. */
export interface Contender {
  switch: string;
  clockErrorUs: number;
  runs: Run[];
}

/** For each switch, how many of its ports are in a burst in each bucket. */
export type SwitchCounts = Map<string, Uint32Array>;

export function countBySwitch(ports: Contender[], grid: Grid, kind: "measured" | "certain"): SwitchCounts {
  const counts: SwitchCounts = new Map();
  for (const port of ports) {
    const count = entry(counts, port.switch, () => new Uint32Array(grid.buckets));
    const trim = kind === "certain" ? Math.round(port.clockErrorUs / grid.intervalUs) : 0;
    for (const run of port.runs) {
      for (let i = run.start + trim; i < run.end - trim; i++) count[i] = (count[i] as number) + 1;
    }
  }
  return counts;
}

export function summariseContention(
  measured: SwitchCounts,
  certain: SwitchCounts,
  withSeries: boolean,
): Report["contention"] {
  const all = worstSwitch(measured);
  const sure = worstSwitch(certain);
  if (!all || !sure) return { mean: null, p90: null, max: null, certain: { mean: null, max: null } };
  return {
    mean: sum(all) / all.length,
    p90: all.toSorted()[Math.ceil((all.length * 9) / 10) - 1] ?? 0,
    max: peak(all),
    certain: { mean: sum(sure) / sure.length, max: peak(sure) },
    ...(withSeries && { series: Array.from(all) }),
  };
}

function worstSwitch(counts: SwitchCounts): Uint32Array | undefined {
  const [first, ...rest] = counts.values();
  return first && rest.reduce((most, next) => most.map((count, i) => Math.max(count, next[i] as number)), first);
}
