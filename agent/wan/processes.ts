// What /proc and the cgroup tree say of live processes. Any of it may be gone, or closed to this agent.
import { readdirSync, readlinkSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay, setImmediate as nextTurn } from "node:timers/promises";
import { listFolder, readText } from "../host/files.ts";
import { programName } from "./program-name.ts";

const MAX_CGROUPS = 16_384;
const TURN_MS = 4;
const READ_TIMEOUT_MS = 1000;
const TICK_MS = 10;
/** The kernel gives the first pid namespace this fixed number. */
const FIRST_PID_NAMESPACE = "pid:[4026531836]";

export interface LiveCgroup {
  cgroupId: bigint;
  isRoot: boolean;
  pids: number[];
}

let turnEndsMs = 0;
let stuck = false;

/** Lets the agent's timers run in the midst of a long search. */
export async function pace(): Promise<void> {
  if (performance.now() < turnEndsMs) return;
  await nextTurn();
  turnEndsMs = performance.now() + TURN_MS;
}

/** The cgroups that have processes, at or below `root`. */
export async function liveCgroups(root: string): Promise<LiveCgroup[]> {
  const live: LiveCgroup[] = [];
  const folders = [root];
  for (const folder of folders) {
    await pace();
    try {
      const pids = (readText(join(folder, "cgroup.procs")) ?? "").split("\n").map(Number).filter(Boolean);
      const cgroupId = statSync(folder, { bigint: true }).ino;
      if (pids.length > 0) live.push({ cgroupId, isRoot: folder === root, pids });
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (entry.isDirectory() && folders.length < MAX_CGROUPS) folders.push(join(folder, entry.name));
      }
    } catch {
      // It went meanwhile.
    }
  }
  return live;
}

/** The real uid. */
export function uidOf(pid: number): number | null {
  const uid = /^Uid:\s*(\d+)/m.exec(readText(`/proc/${pid}/status`) ?? "")?.[1];
  return uid === undefined ? null : Number(uid);
}

/** Whether the pids that the kernel's programs record mean anything in this /proc. */
export function sharesKernelPids(): boolean {
  return linkTarget("/proc/self/ns/pid") === FIRST_PID_NAMESPACE;
}

/** Those of `wanted` that a process has open. For another user's, it takes CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH. */
export async function socketsHeld(pid: number, wanted: ReadonlyMap<number, unknown>): Promise<number[]> {
  const held: number[] = [];
  for (const descriptor of listFolder(`/proc/${pid}/fd`)) {
    await pace();
    const target = linkTarget(`/proc/${pid}/fd/${descriptor}`);
    const inode = Number(/^socket:\[(\d+)\]$/.exec(target ?? "")?.[1]);
    if (wanted.has(inode)) held.push(inode);
  }
  return held;
}

/** Null where the process is gone, or started after `startedByMs` on CLOCK_BOOTTIME and so is another. */
export async function programOf(pid: number, startedByMs: number = Number.POSITIVE_INFINITY): Promise<string | null> {
  const status = statusOf(pid);
  if (!status || status.startedMs > startedByMs) return null;
  return programName(status.thread, (await commandLine(pid)).split("\0"));
}

/** The name of its first thread, and its start on CLOCK_BOOTTIME. */
export function statusOf(pid: number): { thread: string; startedMs: number } | null {
  const [, thread, rest = ""] = /^\d+ \((.*)\) (.*)$/s.exec(readText(`/proc/${pid}/stat`) ?? "") ?? [];
  return thread === undefined ? null : { thread, startedMs: Number(rest.split(" ")[19]) * TICK_MS };
}

/** Reading it blocks while the process waits for a dead file server, so at most one such read is left waiting. */
export async function commandLine(pid: number): Promise<string> {
  if (stuck) return "";
  const read = readFile(`/proc/${pid}/cmdline`, "utf8").catch(() => "");
  const timer = new AbortController();
  const text = await Promise.race([read, delay(READ_TIMEOUT_MS, null, { signal: timer.signal })]);
  timer.abort();
  if (text !== null) return text;
  stuck = true;
  void read.then(() => {
    stuck = false;
  });
  return "";
}

export function linkTarget(path: string): string | null {
  try {
    return readlinkSync(path);
  } catch {
    return null;
  }
}
