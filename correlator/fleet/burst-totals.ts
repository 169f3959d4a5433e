import type { BurstFigures, BurstTally, Quantiles } from "../../events/reports/fleet.ts";
import { addPacked, type Histogram, histogramQuantiles, unflatten } from "./histogram.ts";

const COUNTS = ["count", "bytes", "timed", "contended", "checked", "lossy", "portSeconds"] as const;

/** `histograms` is packed, with the bins of `flatten`. */
export type BurstSums = Pick<BurstTally, (typeof COUNTS)[number]> & { histograms: number[] };

/** The figures of some tallies together. `onPorts` is of bursts a second on each port that had any. */
export function burstFigures(tallies: BurstSums[]): { bursts: BurstFigures; onPorts: Quantiles } {
  const sums = { count: 0, bytes: 0, timed: 0, contended: 0, checked: 0, lossy: 0, portSeconds: 0 };
  const all: Histogram = new Map();
  for (const tally of tallies) {
    for (const key of COUNTS) sums[key] += tally[key];
    addPacked(all, tally.histograms);
  }
  const { lengthUs, volumeBytes, perSecond } = unflatten(all);
  return {
    bursts: {
      count: sums.count,
      bytes: sums.bytes,
      contendedShare: ratio(sums.contended, sums.timed),
      lossyShare: ratio(sums.lossy, sums.checked),
      perSecond: ratio(sums.count, sums.portSeconds),
      lengthUs: histogramQuantiles(lengthUs),
      volumeBytes: histogramQuantiles(volumeBytes),
    },
    onPorts: histogramQuantiles(perSecond),
  };
}

export function ratio(part: number, whole: number): number | null {
  return whole > 0 ? part / whole : null;
}
