// All that a lab makes carries its name, and the name says which process owns it. So nothing is recorded anywhere:
// a lab, or what a killed one left, is removed by name alone.
import { existsSync, mkdirSync, readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { cgroupMount, makeCgroup, removeCgroup } from "./cgroup.ts";
import { labError, run } from "./system.ts";

export const NAMESPACES = "/run/netns";
const LAB_NAME = /^rackscope-lab-(\d+)-(\d+)-(\d+)-\d+/;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export interface Lab {
  /** Starts the name of each of its network namespaces. */
  name: string;
  /** For its files. */
  folder: string;
  /** Holds all its processes. */
  cgroup: string;
  /** Adds a step to `close`, for what lives in this process, such as a connection. The last added runs first. */
  defer(step: () => unknown): void;
  /** Ends its processes, and removes its namespaces, cgroups and files. */
  close(): Promise<void>;
}

const open = new Set<string>();
let opened = 0;

/** An empty lab. It is removed at exit or on a signal even if nobody closes it. */
export function openLab(): Lab {
  if (process.platform !== "linux") throw labError("The lab runs only on Linux.");
  if (process.getuid?.() !== 0) throw labError("The lab runs only as root.");
  clearLeftovers();
  const name = `rackscope-lab-${pidNamespace()}-${process.pid}-${startTime(process.pid)}-${++opened}`;
  track(name);
  const cgroup = makeCgroup(join(cgroupMount(), name));
  const folder = join(tmpdir(), name);
  mkdirSync(folder, { mode: 0o755 });
  const steps: (() => unknown)[] = [];
  return {
    name,
    folder,
    cgroup,
    defer: (step) => steps.unshift(step),
    async close() {
      try {
        for (const step of steps.splice(0)) await step();
      } finally {
        remove(name);
        untrack(name);
      }
    },
  };
}

/** The namespaces, cgroup and folder that exist for each lab whose name starts so. */
export function partsOf(prefix: string): string[] {
  return [NAMESPACES, cgroupMount(), tmpdir()].flatMap((folder) =>
    entries(folder)
      .filter((entry) => entry.startsWith(prefix))
      .map((entry) => join(folder, entry)),
  );
}

function clearLeftovers(): void {
  const names = [NAMESPACES, cgroupMount(), tmpdir()].flatMap(entries).map((entry) => LAB_NAME.exec(entry));
  for (const [name, namespace, pid, started] of names.filter((match) => match !== null)) {
    // A pid from another container says nothing here.
    if (namespace === pidNamespace() && startTime(Number(pid)) !== started) remove(name);
  }
}

function remove(name: string): void {
  removeCgroup(join(cgroupMount(), name));
  const namespaces = (): string[] => entries(NAMESPACES).filter((entry) => entry.startsWith(`${name}.`));
  const deletions = namespaces().map((namespace) => `netns delete ${namespace}\n`);
  try {
    if (deletions.length > 0) run(["ip", "-force", "-batch", "-"], deletions.join(""));
  } catch (error) {
    // Another run may be clearing the same leftovers.
    if (namespaces().length > 0) throw error;
  }
  rmSync(join(tmpdir(), name), { recursive: true, force: true });
}

function track(name: string): void {
  if (open.add(name).size > 1) return;
  process.on("exit", removeAll);
  for (const signal of SIGNALS) process.on(signal, exitOn);
}

function untrack(name: string): void {
  if (!open.delete(name) || open.size > 0) return;
  process.off("exit", removeAll);
  for (const signal of SIGNALS) process.off(signal, exitOn);
}

function removeAll(): void {
  for (const name of open) remove(name);
}

function exitOn(signal: NodeJS.Signals): void {
  removeAll();
  process.exit(128 + constants.signals[signal]);
}

function entries(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}

function pidNamespace(): string {
  return readlinkSync("/proc/self/ns/pid").replace(/\D/g, "");
}

/** Tells a live process from a dead one, and from a later one with the same pid. */
function startTime(pid: number): string | undefined {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^.*\) /s, "")
      .split(" ");
    return fields[0] === "Z" ? undefined : fields[19];
  } catch {
    return undefined;
  }
}
