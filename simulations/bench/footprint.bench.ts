import { execFile } from "node:child_process";
import { randomInt } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { decodeSampleSet, encodeSampleSet } from "../../events/samples/codec.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { SERIES } from "../../events/samples/series.ts";
import { hostFlags } from "../lab/control-plane.ts";
import type { Lab } from "../lab/lab.ts";
import type { Host, Rack } from "../lab/rack.ts";
import { RACKSCOPE } from "../lab/system.ts";
import { systemdService } from "../lab/tasks.ts";
import { startWorkload } from "../lab/traffic.ts";
import { kernelMemoryRows, onOneHost, usageRows } from "./agent-usage.ts";
import type { Row } from "./benchmark.ts";
import { FLOW_COUNTS, flowsLabel } from "./kernel/yardstick.ts";

export const title = "A host's footprint: the agent, its kernel memory and its sample sets";

const TASKS = 4;
const CAPTURES = 3;
const IDLE = { megabytes: 100, percent: 0.1 };

/** Keeps the host's link full while `measure` runs. */
async function whileBusy<T>(rack: Rack, flows: number, measure: () => Promise<T>): Promise<T> {
  const tasks = Math.min(TASKS, flows);
  const workloads = await Promise.all(
    Array.from({ length: tasks }, (_, n) =>
      startWorkload({
        ...{ task: systemdService(`busy-${n}`), hosts: rack.hosts, from: rack.remote },
        ...{ flows: flows / tasks, bytes: rack.linkBitsPerSecond / 8 / 10 / tasks, everyMs: 100 },
      }),
    ),
  );
  try {
    return await measure();
  } finally {
    await Promise.all(workloads.map((workload) => workload.stop()));
  }
}

async function takeSample(lab: Lab, host: Host): Promise<SampleSet> {
  const path = join(lab.folder, "sample.rss");
  await host.spawn([...RACKSCOPE, "sample", ...hostFlags(host), "--clock-error", "1us", "--out", path]).output();
  const set = decodeSampleSet(readFileSync(path));
  rmSync(path);
  return set;
}

/** The lab's links are slow and steady, and compress well. This is the opposite: noise up to 100 Gbit/s at 1 ms. */
function asNoise(set: SampleSet): SampleSet {
  const noise = (most: number): Uint32Array => new Uint32Array(set.buckets).map(() => randomInt(most));
  const mostOf = (name: string): number => (name === "flows" ? 200 : name.includes("Retransmit") ? 10_000 : 12.5e6);
  const series = Object.fromEntries(SERIES.map((name) => [name, noise(mostOf(name))]));
  const tasks = set.tasks?.map((task) => ({ ...task, ingress: noise(12.5e6 / TASKS) })) ?? null;
  return { ...set, origin: "simulated", ports: set.ports.map((port) => ({ ...port, series })), tasks };
}

function sizeRow(label: string, set: SampleSet): Row {
  const busy = set.ports[0]?.series.ingressBytes?.filter(Boolean).length ?? 0;
  const withoutTasksKb = encodeSampleSet({ ...set, tasks: [] }).length / 1e3;
  const perTaskKb = (encodeSampleSet(set).length / 1e3 - withoutTasksKb) / (set.tasks?.length ?? 0);
  return {
    what: `Sample set, ${label}, ${busy} of ${set.buckets} buckets busy`,
    measured: `${withoutTasksKb.toFixed(1)} KB, plus ${perTaskKb.toFixed(1)} KB a task`,
    target: "at most 32 KB, plus 5 KB",
    met: withoutTasksKb <= 32 && perTaskKb <= 5,
  };
}

export async function run(): Promise<Row[]> {
  const sampling = await onOneHost({}, async ({ lab, rack, host, url, pid }) => {
    const rows: Row[] = [];
    for (const flows of FLOW_COUNTS) {
      await whileBusy(rack, flows, async () => {
        const capture = [...RACKSCOPE.slice(1), "capture", rack.name, "--server", url];
        for (let n = 0; n < CAPTURES; n++) await promisify(execFile)(process.execPath, capture);
        const set = await takeSample(lab, host);
        rows.push(sizeRow(flowsLabel(flows), set));
        if (flows > 1) rows.push(sizeRow("simulated noise in every series", asNoise(set)));
      });
    }
    const idle = await usageRows("Agent, idle", host, pid, IDLE);
    return [...rows, ...kernelMemoryRows(pid, 8), ...idle];
  });
  const sites = { here: "10.1.0.0/24", there: "10.1.255.0/24" };
  return [
    ...sampling,
    ...(await onOneHost({ sites }, ({ host, pid }) => usageRows("Agent with a ledger, idle", host, pid, IDLE))),
  ];
}
