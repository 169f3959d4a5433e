import type { BurstFigures, BurstTally } from "../../events/reports/fleet.ts";
import { addPacked, type Histogram, histogramQuantiles, pack } from "./histogram.ts";

const COUNTS = ["count", "bytes", "timed", "contended", "checked", "lossy", "portSeconds"] as const;

/** The sum of any number of tallies, in constant memory. */
export class BurstTotals {
  readonly counts = { count: 0, bytes: 0, timed: 0, contended: 0, checked: 0, lossy: 0, portSeconds: 0 };
  readonly #lengthUs: Histogram = new Map();
  readonly #volumeBytes: Histogram = new Map();

  add(tally: BurstTally): void {
    for (const key of COUNTS) this.counts[key] += tally[key];
    addPacked(this.#lengthUs, tally.lengthUs);
    addPacked(this.#volumeBytes, tally.volumeBytes);
  }

  merge(other: BurstTotals): void {
    this.add({ ...other.counts, lengthUs: pack(other.#lengthUs), volumeBytes: pack(other.#volumeBytes) });
  }

  figures(): BurstFigures {
    const { count, bytes, timed, contended, checked, lossy, portSeconds } = this.counts;
    return {
      count,
      bytes,
      contendedShare: ratio(contended, timed),
      lossyShare: ratio(lossy, checked),
      perSecond: ratio(count, portSeconds),
      lengthUs: histogramQuantiles(this.#lengthUs),
      volumeBytes: histogramQuantiles(this.#volumeBytes),
    };
  }
}

export function ratio(part: number, whole: number): number | null {
  return whole > 0 ? part / whole : null;
}
