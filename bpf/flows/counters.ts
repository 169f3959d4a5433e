import { readPerCpu } from "../per-cpu.ts";

const WORD = 2 ** 32;

/** A per-CPU array whose values are 64-bit counters that only grow. */
export class GrowingCounters {
  readonly #map: number;
  readonly #words: number;
  /** Each counter's low and high words, summed over CPUs apart, so that they stay exact past 2^53 bytes. */
  readonly #taken: Float64Array;

  constructor(map: number, entries: number, valueBytes: number) {
    this.#map = map;
    this.#words = valueBytes / 4;
    this.#taken = new Float64Array(entries * this.#words);
  }

  /** What the counters have gained since they were last taken, for those of `count` entries from `from` that gained. */
  take(from: number, count: number): Map<number, number[]> {
    const words = this.#words;
    const sums = new Float64Array(count * words);
    const add = (entry: number, values: Uint32Array, at: number): void => {
      for (let word = 0; word < words; word++)
        (sums[(entry - from) * words + word] as number) += values[at + word] as number;
    };
    readPerCpu({ map: this.#map, entries: from + count, words }, add, from);
    const gains = new Map<number, number[]>();
    for (let entry = 0; entry < count; entry++) {
      const now = sums.subarray(entry * words, (entry + 1) * words);
      const before = this.#taken.subarray((from + entry) * words);
      if (now.every((sum, word) => sum === before[word])) continue;
      const change = (word: number): number => (now[word] ?? 0) - (before[word] ?? 0);
      gains.set(
        from + entry,
        Array.from({ length: words / 2 }, (_, counter) => change(2 * counter) + change(2 * counter + 1) * WORD),
      );
      before.set(now);
    }
    return gains;
  }
}
