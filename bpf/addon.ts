import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type KernelClocks, KernelError } from "./types.ts";

export type Bytes = NodeJS.TypedArray;

/** A clsact filter's identity. `point` is 1 for ingress and 2 for egress. */
export interface Filter {
  ifindex: number;
  point: number;
  handle: number;
  priority: number;
}

/** The functions of bpf/addon/. Programs, maps, links and names are file descriptors, which the caller closes. */
export interface Addon {
  /** Loads the programs named in `wanted`, with `entries` as maps' sizes and `constants`, if any, as .rodata. */
  load(
    path: string,
    wanted: Record<string, true>,
    entries: Record<string, number>,
    constants: Bytes,
  ): { programs: Record<string, number>; maps: Record<string, number> };
  /** BPF_PROG_TEST_RUN. `context` is a struct __sk_buff, or empty. */
  testRun(program: number, frame: Bytes, context: Bytes, repeat: number): { verdict: number; meanNs: number };
  possibleCpus(): number;
  /** Fills `keys` and `values`, from the start or from where the last call left `cursor`. */
  readBatch(map: number, keys: Bytes, values: Bytes, cursor: Bytes, resume: 0 | 1): { count: number; ended: 0 | 1 };
  /** Fills `value`, and gives 0 where there is no such key. */
  readEntry(map: number, key: Bytes, value: Bytes): 0 | 1;
  writeBatch(map: number, keys: Bytes, values: Bytes): void;
  deleteBatch(map: number, keys: Bytes): void;
  /** These three are for arrays that can be memory-mapped, and for global variables. */
  readMemory(map: number, into: Bytes, offsetBytes: number): void;
  writeMemory(map: number, from: Bytes, offsetBytes: number): void;
  clearMemory(map: number): void;
  /** Those three leave the map in this process's memory until this is called. Call it before closing the map. */
  releaseMemory(map: number): void;
  createLink(program: number, target: number, attachType: number, flags: number): number;
  /** Gives a link. Fails with ENOENT where the kernel and its loaded modules have no such tracepoint. */
  attachTracepoint(program: number, name: string): number;
  /** Leaves a qdisc that is already there alone. */
  createClsact(ifindex: number): void;
  addFilter(filter: Filter, program: number): void;
  removeFilter(filter: Filter): void;
  /** Holds a name in this network namespace until it is closed. Fails with EADDRINUSE where another holds it. */
  claimName(name: string): number;
  /** The virtual devices. `kind` is the type that `ip link add` takes. */
  listLinks(): { name: string; kind: string; ifindex: number; hardwareType: number; flags: number }[];
  describeLink(name: string): { ifindex: number; hardwareType: number; mtuBytes: number };
  readClocks(): KernelClocks;
  openRdmaNetlink(): number;
  jiffyUs(): number;
  /** Fills `into` with what `ethtool -S` gives, names or values, as far as it has room, and says how many there are. */
  readDriverCounters(link: string, names: 0 | 1, into: Bytes): number;
}

const BUILD_REMEDY = "In a checkout, run `npm run build:native`; otherwise install a release built for this platform.";

let loaded: Addon | undefined;

/** Loads the addon at the first call. */
export function addon(): Addon {
  if (loaded) return loaded;
  const path = prebuilt("rackscope.node");
  try {
    loaded = createRequire(import.meta.url)(path) as Addon;
    return loaded;
  } catch (error) {
    throw new KernelError("no-addon", `The sampler's addon cannot be loaded: ${reasonOf(error)}.`, BUILD_REMEDY);
  }
}

/** The path of a file that `npm run build:native` makes. */
export function prebuilt(name: string): string {
  if (process.platform !== "linux") {
    throw new KernelError(
      "no-addon",
      `Sampling needs Linux, and this is ${process.platform}.`,
      "Sample on a Linux host.",
    );
  }
  // This file is in bpf/, or in dist/bpf/.
  const above = dirname(dirname(fileURLToPath(import.meta.url)));
  const root = existsSync(join(above, "package.json")) ? above : dirname(above);
  const path = join(root, "prebuilds", `linux-${process.arch}`, name);
  if (!existsSync(path))
    throw new KernelError("no-addon", `The sampler is not built: ${path} is missing.`, BUILD_REMEDY);
  return path;
}

export function hasErrno(error: unknown, ...names: (keyof typeof constants.errno)[]): boolean {
  const errno = error instanceof Error && "errno" in error ? Math.abs(Number(error.errno)) : undefined;
  return names.some((name) => constants.errno[name] === errno);
}

export function reasonOf(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).split("\n")[0] ?? "";
}
