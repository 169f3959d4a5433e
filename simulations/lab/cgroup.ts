import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { labError } from "./system.ts";
import { block } from "./wait.ts";

const REMOVAL_TIMEOUT_MS = 10_000;
const RETRY_MS = 10;

/** Where cgroup v2 is mounted: on a hybrid layout, not at /sys/fs/cgroup. */
export function cgroupMount(): string {
  const line = readFileSync("/proc/self/mountinfo", "utf8")
    .split("\n")
    .find((mount) => mount.includes(" - cgroup2 "));
  const folder = line?.split(" ")[4];
  if (!folder) throw labError("This machine has no cgroup v2 mount.");
  return folder;
}

export function makeCgroup(folder: string): string {
  try {
    mkdirSync(folder, { recursive: true });
    return folder;
  } catch (error) {
    throw labError(`Cannot make a cgroup (${messageOf(error)}).`);
  }
}

/** Kills all that runs in a cgroup and below it, and removes the subtree. It blocks, so that it can run at exit. */
export function removeCgroup(folder: string): void {
  const deadlineMs = performance.now() + REMOVAL_TIMEOUT_MS;
  while (existsSync(folder)) {
    try {
      const folders = deepestFirst(folder);
      // cgroup.kill came with Linux 5.14.
      if (existsSync(join(folder, "cgroup.kill"))) writeFileSync(join(folder, "cgroup.kill"), "1");
      else folders.forEach(killMembers);
      for (const each of folders) rmdirSync(each);
    } catch (error) {
      if (performance.now() > deadlineMs) throw labError(`Cannot remove ${folder} (${messageOf(error)}).`);
      block(RETRY_MS);
    }
  }
}

function deepestFirst(folder: string): string[] {
  const children = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return [...children.flatMap((child) => deepestFirst(join(folder, child.name))), folder];
}

function killMembers(folder: string): void {
  // A process in another pid namespace is listed as 0, which `kill` would read as this process group.
  const pids = readFileSync(join(folder, "cgroup.procs"), "utf8").split("\n").map(Number).filter(Boolean);
  for (const pid of pids) process.kill(pid, "SIGKILL");
}
