// What a real agent in the lab takes of its host.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { readText } from "../../agent/host/files.ts";
import { addon } from "../../bpf/addon.ts";
import { startControlPlane } from "../lab/control-plane.ts";
import { type Lab, openLab } from "../lab/lab.ts";
import { buildRack, type Host, type Rack } from "../lab/rack.ts";
import type { Row } from "./benchmark.ts";

/** V8 goes on collecting for a while after work. */
const SETTLE_MS = 20_000;
const MEASURED_MS = 60_000;
const PER_CPU_ARRAY = 6;

const field = (text: string, name: string): number =>
  Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(text)?.[1] ?? 0);

function limited(what: string, value: number, limit: number, unit: string): Row {
  const measured = `${Number(value.toPrecision(3))}${unit}`;
  return { what, measured, target: `at most ${limit}${unit}`, met: value <= limit };
}

/** What the kernel says that a process's maps and programs take. */
export function kernelMemoryRows(pid: number, limitMegabytes: number): Row[] {
  const infos = readdirSync(`/proc/${pid}/fdinfo`).map((fd) => readText(`/proc/${pid}/fdinfo/${fd}`) ?? "");
  const bytes = (perCpu: boolean): number =>
    infos
      .filter((info) => (field(info, "map_type") === PER_CPU_ARRAY) === perCpu)
      .reduce((sum, info) => sum + field(info, "memlock"), 0);
  return [
    limited("Kernel memory for each CPU", bytes(true) / addon().possibleCpus() / 1e3, 300, " KB"),
    limited("Kernel memory besides", bytes(false) / 1e6, limitMegabytes, " MB"),
  ];
}

export async function usageRows(
  label: string,
  host: Host,
  pid: number,
  limits: { megabytes: number; percent: number },
): Promise<Row[]> {
  // The agent has a cgroup to itself, which also counts the programs that it runs.
  const stat = join(host.cgroupRoot, "system.slice/rackscope-agent.service/cpu.stat");
  const usedUs = (): number => Number(/usage_usec (\d+)/.exec(readFileSync(stat, "utf8"))?.[1]);
  await delay(SETTLE_MS);
  const beforeUs = usedUs();
  await delay(MEASURED_MS);
  const percent = ((usedUs() - beforeUs) / (MEASURED_MS * 1000)) * 100;
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const megabytes = (name: string): number => (field(status, name) * 1024) / 1e6;
  return [
    limited(`${label}: resident memory`, megabytes("VmRSS"), limits.megabytes, " MB"),
    limited(`${label}: resident memory at its peak so far`, megabytes("VmHWM"), limits.megabytes, " MB"),
    limited(`${label}: share of a core`, percent, limits.percent, "%"),
  ];
}

export async function onOneHost(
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
