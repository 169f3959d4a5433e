import { Counter, Gauge, Registry } from "prom-client";
import { printable } from "./names.ts";
import { VERSION } from "./package.ts";

type Sample = [labels: Record<string, string>, value: number | null];

/** A name that ends in `_total` is a counter. What was not measured is null, and is left out. */
export type Metric = [name: string, help: string, value: number | null | Sample[]];

/** Prometheus text. Values are read at each scrape, so nothing is kept or timed in between. */
export function renderMetrics(metrics: Metric[], identity: Record<string, string> = {}): Promise<string> {
  const { user, system } = process.cpuUsage();
  const all: Metric[] = [
    ["rackscope_build_info", "The version that is running.", [[{ version: VERSION, ...identity }, 1]]],
    ["process_resident_memory_bytes", "Resident memory.", process.memoryUsage.rss()],
    ["process_cpu_seconds_total", "User and system CPU time.", (user + system) / 1e6],
    ["process_start_time_seconds", "When the process started.", Math.round(performance.timeOrigin / 1000)],
    ...metrics,
  ];
  const registry = new Registry();
  for (const [name, help, value] of all) {
    const samples = (Array.isArray(value) ? value : [[{}, value] satisfies Sample]).filter(([, each]) => each !== null);
    if (!samples[0]) continue;
    const spec = { name, help, labelNames: Object.keys(samples[0][0]), registers: [registry] };
    const metric = name.endsWith("_total") ? new Counter(spec) : new Gauge(spec);
    for (const [labels, amount] of samples) {
      const safe = Object.fromEntries(Object.entries(labels).map(([label, text]) => [label, printable(text)]));
      metric.inc(safe, amount ?? 0);
    }
  }
  return registry.metrics();
}

export function byLabel(label: string, values: Iterable<[string, number | null]>): Sample[] {
  return Array.from(values, ([name, value]) => [{ [label]: name }, value]);
}
