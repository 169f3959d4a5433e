import { addon } from "./addon.ts";
import { constant, sizeOf } from "./flows/layout.ts";

/** The tables whose size depends on nothing, and the programs themselves. */
const FIXED_BYTES = 19_000_000;
/** For each possible CPU, online or not. */
const CPU_BYTES = 210_000;

/** What one loaded set of programs takes, which the kernel charges to the loader's cgroup. */
export function programsBytes(ports: number, cpus: number = addon().possibleCpus()): number {
  return FIXED_BYTES + cpus * CPU_BYTES + ports * constant("MAX_BUCKETS") * sizeOf("bucket");
}
