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
  return weightedQuantiles(histogram, valueAt);
}

export function quantilesOf(values: number[]): Quantiles {
  const counts = new Map<number, number>();
  for (const value of values) addPacked(counts, [value, 1]);
  return weightedQuantiles(counts, Number);
}

/** By nearest rank, in one pass, since an answer has thousands of these. */
function weightedQuantiles(counts: Map<number, number>, toValue: (key: number) => number): Quantiles {
  let total = 0;
  for (const count of counts.values()) total += count;
  if (total === 0) return null;
  const keys = new Float64Array([...counts.keys()]).sort();
  let [taken, below] = [0, 0];
  const next = (percent: number): number => {
    while (below * 100 < total * percent && taken < keys.length) below += counts.get(keys[taken++] as number) as number;
    return toValue(keys[taken - 1] as number);
  };
  return { p50: next(50), p75: next(75), p90: next(90), p99: next(99), max: next(100) };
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
