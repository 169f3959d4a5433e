import { execFile } from "node:child_process";
import { randomInt } from "node:crypto";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { addon } from "../../bpf/addon.ts";
import { decodeSampleSet, encodeSampleSet } from "../../events/samples/codec.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { SERIES } from "../../events/samples/series.ts";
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
const CAPTURES = 3;
/** V8 goes on collecting for a while after work. */
const SETTLE_MS = 20_000;
const IDLE_MS = 60_000;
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

async function idleRows(label: string, host: Host, pid: number): Promise<Row[]> {
  // The agent has a cgroup to itself, which also counts the programs that it runs.
  const stat = join(host.cgroupRoot, "system.slice/rackscope-agent.service/cpu.stat");
  const usedUs = (): number => Number(/usage_usec (\d+)/.exec(readFileSync(stat, "utf8"))?.[1]);
  await delay(SETTLE_MS);
  const beforeUs = usedUs();
  await delay(IDLE_MS);
  const idlePercent = ((usedUs() - beforeUs) / (IDLE_MS * 1000)) * 100;
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const megabytes = (name: string): number => (field(status, name) * 1024) / 1e6;
  return [
    limited(`${label}: resident memory, idle`, megabytes("VmRSS"), 100, " MB"),
    limited(`${label}: resident memory, at its peak`, megabytes("VmHWM"), 100, " MB"),
    limited(`${label}: share of a core, idle`, idlePercent, 0.1, "%"),
  ];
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

async function onOneHost(
  config: object,
  measure: (parts: { lab: Lab; rack: Rack; host: Host; url: string; pid: number }) => Promise<Row[]>,
): Promise<Row[]> {
  const lab = openLab();
  try {
    const rack = buildRack(lab, { name: "bench", hosts: 1, linkBitsPerSecond: 1e9 });
    const control = await startControlPlane(lab, { config });
    const [agent] = await control.startAgents(rack.hosts);
    const [host] = rack.hosts;
    const pid = agent?.process.child.pid;
    if (!host || !pid) throw new Error("The agent did not start");
    return await measure({ lab, rack, host, url: control.url, pid });
  } finally {
    await lab.close();
  }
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
    const idle = await idleRows("Agent", host, pid);
    return [...rows, ...kernelMemoryRows(pid), ...idle];
  });
  const sites = { here: "10.1.0.0/24", there: "10.1.255.0/24" };
  return [...sampling, ...(await onOneHost({ sites }, ({ host, pid }) => idleRows("Agent with a ledger", host, pid)))];
}
