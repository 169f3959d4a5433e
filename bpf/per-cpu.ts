import { addon } from "./addon.ts";

/** Batches are this large at most, so a host with hundreds of CPUs needs no more memory than a small one. */
const BATCH_BYTES = 256 * 1024;

/** The first `entries` of a per-CPU array, whose values are `words` 32-bit words long. `words` is even. */
export interface PerCpuArray {
  map: number;
  entries: number;
  words: number;
}

/** The kernel keeps a value for each possible CPU, online or not. */
function batchOf(
  { entries, words }: PerCpuArray,
  from: number,
): { keys: Uint32Array; values: Uint32Array; cpus: number } {
  const cpus = addon().possibleCpus();
  const size = Math.min(entries - from, Math.ceil(BATCH_BYTES / (cpus * words * 4)));
  return { keys: new Uint32Array(size), values: new Uint32Array(size * cpus * words), cpus };
}

/** Calls `visit` for each entry from `from` on, on each CPU, with the place in `values` where that value starts. */
export function readPerCpu(
  array: PerCpuArray,
  visit: (entry: number, values: Uint32Array, at: number) => void,
  from = 0,
): void {
  const { keys, values, cpus } = batchOf(array, from);
  // An array's cursor is the key before the next.
  const cursor = Uint32Array.of(from - 1);
  for (let first = from; first < array.entries; first += keys.length) {
    const { count } = addon().readBatch(array.map, keys, values, cursor, first === 0 ? 0 : 1);
    const wanted = Math.min(count, array.entries - first);
    for (let entry = 0; entry < wanted; entry++) {
      for (let cpu = 0; cpu < cpus; cpu++) visit(first + entry, values, (entry * cpus + cpu) * array.words);
    }
  }
}

/** Clears the entries from `from` on. */
export function clearPerCpu(array: PerCpuArray, from = 0): void {
  const { keys, values, cpus } = batchOf(array, from);
  for (let first = from; first < array.entries; first += keys.length) {
    const count = Math.min(keys.length, array.entries - first);
    for (let entry = 0; entry < count; entry++) keys[entry] = first + entry;
    addon().writeBatch(array.map, keys.subarray(0, count), values.subarray(0, count * cpus * array.words));
  }
}
