import { realpathSync, statfsSync } from "node:fs";
import { RackscopeError } from "../../base/errors.ts";
import { readText } from "./files.ts";

const CGROUP2_MAGIC = 0x6367_7270;

/** Where each file system of this type is mounted. */
export function mountsOf(type: "cgroup" | "cgroup2"): string[] {
  return (readText("/proc/self/mountinfo") ?? "")
    .split("\n")
    .filter((line) => line.includes(` - ${type} `))
    .map((line) => line.split(" ")[4] ?? "")
    .map((path) => path.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8))));
}

/** The folder that was asked for, or else the cgroup v2 mount. Null where this host has none. */
export function resolveCgroupRoot(asked: string | undefined): string | null {
  // A mount may be listed and yet be covered by a later one.
  const mount = mountsOf("cgroup2").find(isCgroup2) ?? null;
  if (asked === undefined) return mount;
  if (isCgroup2(asked)) return realpathSync(asked);
  throw new RackscopeError(
    "no-cgroup",
    `${asked} is not a cgroup v2 folder.`,
    mount ? `Give --cgroup-root ${mount}, or a folder below it.` : "Mount cgroup v2, or leave --cgroup-root out.",
  );
}

function isCgroup2(path: string): boolean {
  try {
    return statfsSync(path).type === CGROUP2_MAGIC;
  } catch {
    return false;
  }
}
