// The nodes as Slurm has them, since it refuses a job whose list holds any other name.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { messageOf, RackscopeError } from "../base/errors.ts";
import { findProgram } from "../base/package.ts";

export interface SlurmNode {
  name: string;
  hostname: string;
  /** Nodes of one kind have the same partitions and resources, so any of them can stand in for another. */
  kind: string;
  up: boolean;
}

const TIMEOUT_MS = 10_000;
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;
/** Name, host name, state and partition; then CPUs, their layout, memory, disk, generic resources and features. */
const FORMAT = "%N|%n|%T|%R|%c|%z|%m|%d|%G|%f";

/** Null where this host has no Slurm to ask. */
export async function readSlurmNodes(): Promise<SlurmNode[] | null> {
  const sinfo = findProgram("sinfo");
  if (!sinfo) return null;
  // Its own variables could leave nodes out.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("SINFO_")));
  try {
    const options = { env, timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES };
    const args = ["--all", "--Node", "--exact", "--noheader", `--format=${FORMAT}`];
    return slurmNodesIn((await promisify(execFile)(sinfo, args, options)).stdout);
  } catch (error) {
    const cause = messageOf(error).trim().split("\n").at(-1);
    throw new RackscopeError("no-slurm", `sinfo did not list Slurm's nodes (${cause}).`, "Check `scontrol ping`.");
  }
}

/** sinfo gives a line for each of a node's partitions. */
export function slurmNodesIn(text: string): SlurmNode[] {
  const nodes = new Map<string, SlurmNode>();
  for (const line of text.split("\n").filter(Boolean).sort()) {
    const [name = "", hostname = "", state = "", partition, ...resources] = line.trim().split("|");
    const kind = `${nodes.get(name)?.kind ?? resources.join("|")}|${partition}`;
    nodes.set(name, { name, hostname, kind, up: /^(idle|mixed|allocated|completing|planned)[+~#-]*$/.test(state) });
  }
  return [...nodes.values()];
}

/** Gives Slurm's names for a host, which may go by its host name, or by either with a domain after it. */
export function slurmNamer(nodes: SlurmNode[]): (host: string) => string[] {
  const short = (name: string): string => (/^[\d.]+$/.test(name) ? name : name.replace(/\..*/, "")).toLowerCase();
  const byShortName = new Map<string, SlurmNode[]>();
  for (const node of nodes) {
    for (const key of new Set([short(node.name), short(node.hostname)])) {
      byShortName.set(key, [...(byShortName.get(key) ?? []), node]);
    }
  }
  const alike = (a: string, b: string): boolean => {
    const [shorter = "", longer] = [a.toLowerCase(), b.toLowerCase()].sort((x, y) => x.length - y.length);
    return `${longer}.`.startsWith(`${shorter}.`);
  };
  return (host) => {
    const candidates = byShortName.get(short(host)) ?? [];
    const exact = candidates.filter(({ name }) => name === host);
    const found =
      exact.length > 0 ? exact : candidates.filter((one) => alike(host, one.name) || alike(host, one.hostname));
    return found.map(({ name }) => name);
  };
}

/** A job of up to this many nodes can do without `excluded`, whatever else it asks for. */
export function roomWithout(nodes: SlurmNode[], excluded: string[]): number {
  const out = new Set(excluded);
  const left = new Map(nodes.filter(({ name }) => out.has(name)).map(({ kind }) => [kind, 0]));
  for (const { name, kind, up } of nodes) {
    if (up && !out.has(name) && left.has(kind)) left.set(kind, (left.get(kind) ?? 0) + 1);
  }
  return Math.min(nodes.length, ...left.values());
}
