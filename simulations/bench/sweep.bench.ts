import type { Row } from "./benchmark.ts";
import { makeTemplates } from "./fleet/hosts.ts";
import { type SweepFigures, timeSweep } from "./fleet/sweep.ts";

export const title = "Sweeping racks of 92 virtual hosts × 2,000 buckets of simulated traffic, over a real nats-server";

const DIFFERENT_RACKS = 20;

function describe({ wallSeconds, complete, load }: SweepFigures): string {
  return `${wallSeconds.toFixed(0)} s, ${complete} complete (load ${load.toFixed(1)})`;
}

export async function run(): Promise<Row[]> {
  const templates = makeTemplates(DIFFERENT_RACKS);
  const small = await timeSweep(100, templates);
  const large = await timeSweep(1000, templates);
  const both = (figure: "coordinatorSeconds" | "natsSeconds" | "wallSeconds"): string =>
    `${(large[figure] / small[figure]).toFixed(1)}× (${large[figure].toFixed(1)} s against ${small[figure].toFixed(1)} s)`;
  const ratio = (what: string, figure: "coordinatorSeconds" | "wallSeconds"): Row => ({
    what: `${what}, 1,000 racks against 100`,
    measured: both(figure),
    target: "at most 12×",
    met: large[figure] <= 12 * small[figure],
  });
  const worst = (key: "startMs" | "reportMs"): string =>
    `${Math.max(...large.duringSweep.map((latency) => latency[key]))} ms`;
  return [
    { what: "100 racks", measured: describe(small) },
    {
      what: "1,000 racks",
      measured: describe(large),
      target: "under 600 s",
      met: large.wallSeconds < 600 && large.complete === 1000,
    },
    {
      what: "Coordinator's peak memory, 1,000 racks",
      measured: `${(large.peakBytes / 1e6).toFixed(0)} MB (100 racks: ${(small.peakBytes / 1e6).toFixed(0)} MB)`,
      target: "under 1 GB",
      met: large.peakBytes < 1e9,
    },
    ratio("Wall time", "wallSeconds"),
    ratio("Coordinator's CPU time", "coordinatorSeconds"),
    { what: "nats-server's CPU time, 1,000 racks against 100", measured: both("natsSeconds") },
    { what: "Sample sets stored, 1,000 racks", measured: `${(large.sampleBytes / 1e9).toFixed(2)} GB` },
    { what: "On demand during that sweep: request to start, worst of 10", measured: worst("startMs") },
    { what: "On demand during that sweep: end to report, worst of 10", measured: worst("reportMs") },
  ];
}
