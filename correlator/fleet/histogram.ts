import type { PackedHistogram, Quantiles } from "../../events/reports/fleet.ts";
import { byName } from "../arrays.ts";

/**
 * Counts by bin. A value's bin is its nearest round number on a logarithmic scale: within 10% of it, and exactly it
 * for the short bursts that matter most, of 1 to 10 buckets.
 */
export type Histogram = Map<number, number>;

const SCALES = ["lengthUs", "volumeBytes", "perSecond"] as const;
type Scale = (typeof SCALES)[number];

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

function pack(histogram: Histogram): PackedHistogram {
  return [...histogram].sort(([a], [b]) => a - b).flat();
}

/** Several histograms as one, in which each has bins of its own, so that a database can add them all up at once. */
export function flatten(histograms: Record<Scale, PackedHistogram>): { bins: number[]; counts: number[] } {
  const [bins, counts]: [number[], number[]] = [[], []];
  SCALES.forEach((scale, place) => {
    histograms[scale].forEach(
      (value, i) => void (i % 2 ? counts.push(value) : bins.push(value * SCALES.length + place)),
    );
  });
  return { bins, counts };
}

export function unflatten(all: Histogram): Record<Scale, Histogram> {
  const histograms = byName(SCALES, (): Histogram => new Map());
  for (const [flat, count] of all) {
    const bin = Math.floor(flat / SCALES.length);
    histograms[SCALES[flat - bin * SCALES.length] as Scale].set(bin, count);
  }
  return histograms;
}

export function histogramQuantiles(histogram: Histogram): Quantiles {
  return weightedQuantiles([...histogram], valueAt);
}

export function quantilesOf(values: number[]): Quantiles {
  return weightedQuantiles(
    values.map((value) => [value, 1]),
    Number,
  );
}

/** By nearest rank. */
function weightedQuantiles(counts: [key: number, count: number][], toValue: (key: number) => number): Quantiles {
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  if (total === 0) return null;
  counts.sort(([a], [b]) => a - b);
  const at = (percent: number): number => {
    let below = 0;
    for (const [key, count] of counts) {
      below += count;
      if (below * 100 >= total * percent) return toValue(key);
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
