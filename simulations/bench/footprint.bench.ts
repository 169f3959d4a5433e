import { execFile } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { addon } from "../../bpf/addon.ts";
import { decodeSampleSet, encodeSampleSet } from "../../events/sample-codec.ts";
import { hostFlags, startControlPlane } from "../lab/control-plane.ts";
import { type Lab, openLab } from "../lab/lab.ts";
import { buildRack, type Host, type Rack } from "../lab/rack.ts";
import { RACKSCOPE } from "../lab/system.ts";
import { systemdService } from "../lab/tasks.ts";
import { startWorkload } from "../lab/traffic.ts";
import type { Row } from "./benchmark.ts";
import { FLOW_COUNTS, flowsLabel } from "./kernel/yardstick.ts";

export const title = "A host's footprint: the agent, its kernel memory and its sample sets";

const TASKS = 4;
const CAPTURES = 5;
const IDLE_MS = 30_000;
const PER_CPU_ARRAY = 6;

const field = (text: string, name: string): number =>
  Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(text)?.[1] ?? 0);

function limited(what: string, value: number, limit: number, unit: string): Row {
  const measured = `${Number(value.toPrecision(3))}${unit}`;
  return { what, measured, target: `at most ${limit}${unit}`, met: value <= limit };
}

/** What the kernel says that a process's maps and programs take. */
function kernelMemoryRows(pid: number): Row[] {
  const infos = readdirSync(`/proc/${pid}/fdinfo`).map((fd) => readFileSync(`/proc/${pid}/fdinfo/${fd}`, "utf8"));
  const bytes = (perCpu: boolean): number =>
    infos
      .filter((info) => (field(info, "map_type") === PER_CPU_ARRAY) === perCpu)
      .reduce((sum, info) => sum + field(info, "memlock"), 0);
  return [
    limited("Kernel memory for each CPU", bytes(true) / addon().possibleCpus() / 1e3, 300, " KB"),
    limited("Kernel memory besides", bytes(false) / 1e6, 8, " MB"),
  ];
}

function cpuNs(pid: number): number {
  const threads = readdirSync(`/proc/${pid}/task`).map((id) =>
    readFileSync(`/proc/${pid}/task/${id}/schedstat`, "utf8"),
  );
  return threads.reduce((sum, text) => sum + Number(text.split(" ")[0]), 0);
}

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

async function sampleSetRow(lab: Lab, host: Host, flows: number): Promise<Row> {
  const path = join(lab.folder, `${flows}.rss`);
  await host.spawn([...RACKSCOPE, "sample", ...hostFlags(host), "--clock-error", "1us", "--out", path]).output();
  const set = decodeSampleSet(readFileSync(path));
  const tasks = set.tasks?.length ?? 0;
  const busy = set.ports[0]?.series.ingressBytes?.filter(Boolean).length ?? 0;
  const withoutTasksKb = encodeSampleSet({ ...set, tasks: [] }).length / 1e3;
  const perTaskKb = (statSync(path).size / 1e3 - withoutTasksKb) / tasks;
  return {
    what: `Sample set, ${flowsLabel(flows)}, ${busy} of ${set.buckets} buckets busy`,
    measured: `${withoutTasksKb.toFixed(1)} KB, plus ${perTaskKb.toFixed(1)} KB a task`,
    target: "at most 32 KB, plus 5 KB",
    met: withoutTasksKb <= 32 && perTaskKb <= 5,
  };
}

export async function run(): Promise<Row[]> {
  const lab = openLab();
  try {
    const rack = buildRack(lab, { name: "bench", hosts: 1, linkBitsPerSecond: 1e9 });
    const control = await startControlPlane(lab);
    const [agent] = await control.startAgents(rack.hosts);
    const [host] = rack.hosts;
    const pid = agent?.process.child.pid;
    if (!host || !pid) throw new Error("The agent did not start");

    const rows: Row[] = [];
    for (const flows of FLOW_COUNTS) {
      await whileBusy(rack, flows, async () => {
        const capture = [...RACKSCOPE.slice(1), "capture", rack.name, "--server", control.url];
        for (let n = 0; n < CAPTURES; n++) await promisify(execFile)(process.execPath, capture);
        rows.push(await sampleSetRow(lab, host, flows));
      });
    }
    const beforeNs = cpuNs(pid);
    await delay(IDLE_MS);
    const idlePercent = ((cpuNs(pid) - beforeNs) / (IDLE_MS * 1e6)) * 100;
    const status = readFileSync(`/proc/${pid}/status`, "utf8");
    const megabytes = (name: string): number => (field(status, name) * 1024) / 1e6;
    return [
      ...rows,
      ...kernelMemoryRows(pid),
      limited("Agent's resident memory, idle", megabytes("VmRSS"), 100, " MB"),
      limited("Agent's resident memory, at its peak", megabytes("VmHWM"), 100, " MB"),
      limited("Agent's share of a core, idle", idlePercent, 0.1, "%"),
    ];
  } finally {
    await lab.close();
  }
}
