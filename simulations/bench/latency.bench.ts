import { median, type Row } from "./benchmark.ts";
import { makeTemplates } from "./fleet/hosts.ts";
import { type Latency, timeCapture, withFleet } from "./fleet/sweep.ts";

export const title = "An on-demand capture of 92 virtual hosts × 2,000 buckets, in a fleet of 100 racks";

const CAPTURES = 7;

export function run(): Promise<Row[]> {
  return withFleet(100, makeTemplates(1), async ({ client }) => {
    const latencies: Latency[] = [];
    while (latencies.length < CAPTURES) latencies.push(await timeCapture(client));
    const row = (what: string, key: keyof Latency, targetMs: number): Row => {
      const values = latencies.map((latency) => latency[key]);
      const worstMs = Math.max(...values);
      const measured = `median ${median(values)} ms, worst of ${CAPTURES} ${worstMs} ms`;
      return { what, measured, target: `within ${targetMs} ms`, met: worstMs <= targetMs };
    };
    return [row("Request to start", "startMs", 500), row("Window's end to report event", "reportMs", 1000)];
  });
}
