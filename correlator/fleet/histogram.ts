import type { PackedHistogram, Quantiles } from "../../events/reports/fleet.ts";

/**
 * Counts by bin. A value's bin is its nearest round number on a logarithmic scale: within 10% of it, and exactly it
 * for the short bursts that matter most, of 1 to 10 buckets.
 */
export type Histogram = Map<number, number>;

const STEPS = [1, 1.2, 1.4, 1.6, 1.8, 2, 2.3, 2.6, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9];

export function histogramOf(values: number[]): PackedHistogram {
  const histogram: Histogram = new Map();
  for (const value of values) addPacked(histogram, [binOf(value), 1]);
  return pack(histogram);
}

export function addPacked(histogram: Histogram, packed: PackedHistogram): void {
  for (let i = 0; i + 1 < packed.length; i += 2) {
    const bin = packed[i] as number;
    histogram.set(bin, (histogram.get(bin) ?? 0) + (packed[i + 1] as number));
  }
}

export function pack(histogram: Histogram): PackedHistogram {
  return [...histogram].sort(([a], [b]) => a - b).flat();
}

export function histogramQuantiles(histogram: Histogram): Quantiles {
  return weightedQuantiles([...histogram].map(([bin, count]) => [valueAt(bin), count]));
}

export function quantilesOf(values: number[]): Quantiles {
  return weightedQuantiles(values.map((value) => [value, 1]));
}

/** By nearest rank. */
function weightedQuantiles(counts: [value: number, count: number][]): Quantiles {
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  if (total === 0) return null;
  counts.sort(([a], [b]) => a - b);
  const at = (percent: number): number => {
    let below = 0;
    for (const [value, count] of counts) {
      below += count;
      if (below * 100 >= total * percent) return value;
    }
    return 0;
  };
  return { p50: at(50), p75: at(75), p90: at(90), p99: at(99), max: at(100) };
}

function binOf(value: number): number {
  const positive = Math.max(value, 1e-6);
  const decade = Math.floor(Math.log10(positive));
  const mantissa = positive / 10 ** decade;
  const step = STEPS.findIndex((low, i) => mantissa * mantissa < low * (STEPS[i + 1] ?? 10));
  return decade * STEPS.length + (step < 0 ? STEPS.length : step);
}

function valueAt(bin: number): number {
  const decade = Math.floor(bin / STEPS.length);
  return Number(`${STEPS[bin - decade * STEPS.length]}e${decade}`);
}
