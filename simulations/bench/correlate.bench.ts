// The correlator on simulated racks, beside one plain pass over the same arrays.
import { correlate } from "../../correlator/correlate.ts";
import { newSettings } from "../../events/reports/correlation.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { DEFAULT_GRID } from "../../events/samples/window.ts";
import { synthesiseRack } from "../synthetic/host.ts";
import { type Cause, planRack } from "../synthetic/plan.ts";
import { median, type Row } from "./benchmark.ts";

const HOSTS = 92;
const ROUNDS = 60;
const TARGET = 10;

export const title = "Correlating a simulated rack of 92 hosts × 2,000 buckets, findings included";

export function run(): Row[] {
  return [measure("none", "A healthy rack"), measure("noisy-neighbour", "A highly contended rack")];
}

function measure(cause: Cause, what: string): Row {
  const window = { ...DEFAULT_GRID, startUs: 1_800_000_000_000_000 };
  const sets = synthesiseRack(planRack({ seed: 1, rack: "bench", hosts: HOSTS, cause }), "bench", window);
  const scope = {
    captureId: "bench",
    revision: 1,
    rack: "bench",
    window,
    absent: [],
    settings: newSettings(),
  };
  let bursts = 0;
  const rounds = Array.from({ length: ROUNDS }, () => {
    const start = performance.now();
    if (plainPass(sets) === 0) throw new Error("the rack has no traffic");
    const middle = performance.now();
    bursts = correlate(scope, sets).bursts.length;
    return { passMs: middle - start, correlateMs: performance.now() - middle };
  });
  const passMs = median(rounds.map((round) => round.passMs));
  const correlateMs = median(rounds.map((round) => round.correlateMs));
  return {
    what: `${what}, with ${bursts} bursts`,
    measured: `${(correlateMs / passMs).toFixed(1)}× (${correlateMs.toFixed(1)} ms against ${passMs.toFixed(1)} ms)`,
    target: `at most ${TARGET}× a pass that sums every array`,
    met: correlateMs <= TARGET * passMs,
  };
}

function plainPass(sets: SampleSet[]): number {
  let total = 0;
  for (const { ports, tasks } of sets) {
    for (const array of [
      ...ports.flatMap((port) => Object.values(port.series)),
      ...(tasks ?? []).map((task) => task.ingress),
    ]) {
      for (let i = 0; i < array.length; i++) total += array[i] as number;
    }
  }
  return total;
}
