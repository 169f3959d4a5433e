import { readPerCpu } from "../per-cpu.ts";

const WORD = 2 ** 32;

/** A per-CPU array whose values are two banks of 64-bit counters that only grow. */
export class BankedCounters {
  readonly #map: number;
  readonly #width: number;
  /** Each counter's low and high words, summed over CPUs apart, so that they stay exact past 2^53 bytes. */
  readonly #taken: Float64Array;

  /** `width` is the number of counters in one bank of a value. */
  constructor(map: number, capacity: number, width: number) {
    this.#map = map;
    this.#width = width;
    this.#taken = new Float64Array(capacity * 4 * width);
  }

  /** What one bank's counters have gained since they were last taken, for those of the first `entries` that gained. */
  take(bank: number, entries: number): Map<number, number[]> {
    const bankWords = 2 * this.#width;
    const sums = new Float64Array(entries * bankWords);
    readPerCpu({ map: this.#map, entries, words: 2 * bankWords }, (entry, values, at) => {
      for (let word = 0; word < bankWords; word++) {
        const place = entry * bankWords + word;
        sums[place] = (sums[place] ?? 0) + (values[at + bank * bankWords + word] ?? 0);
      }
    });
    const gains = new Map<number, number[]>();
    for (let entry = 0; entry < entries; entry++) {
      const now = sums.subarray(entry * bankWords, (entry + 1) * bankWords);
      const before = this.#taken.subarray((entry * 2 + bank) * bankWords);
      if (now.every((sum, word) => sum === before[word])) continue;
      const change = (word: number): number => (now[word] ?? 0) - (before[word] ?? 0);
      gains.set(
        entry,
        Array.from({ length: this.#width }, (_, counter) => change(2 * counter) + change(2 * counter + 1) * WORD),
      );
      before.set(now);
    }
    return gains;
  }
}
