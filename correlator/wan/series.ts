import { OTHER } from "../../base/names.ts";
import type { WanSeries } from "../../events/wan/usage.ts";
import type { Reading } from "./counters.ts";
import { type LinkDirection, routerTotal } from "./reconcile.ts";
import { ceilTo, coveredUs, type Span } from "./spans.ts";

const MAX_POINTS = 300;
export const MAX_STACKS = 8;

/** The bytes of one name in one step. */
export interface SeriesCell {
  name: string;
  step: number;
  bytes: number;
}

/** Whole grains, so that no period is split between two points. */
export function seriesStepUs({ startUs, endUs }: Span, grainUs: number): number {
  return ceilTo(Math.ceil((endUs - startUs) / MAX_POINTS), grainUs);
}

/** `spans` are the parts of `range` that the cells were counted in. */
export function stackedRates(
  { range, spans, stepUs }: { range: Span; spans: Span[]; stepUs: number },
  cells: readonly SeriesCell[],
  readings: readonly Reading[],
  direction: LinkDirection,
): WanSeries["directions"][number] {
  const steps = Array.from({ length: Math.ceil((range.endUs - range.startUs) / stepUs) }, (_, index): Span => {
    const startUs = range.startUs + index * stepUs;
    return { startUs, endUs: Math.min(startUs + stepUs, range.endUs) };
  });
  const rate = (bytes: number, overUs: number): number | null =>
    overUs > 0 ? Math.round((bytes * 8e6) / overUs) : null;
  const lengthsUs = steps.map((step) => coveredUs(spans, step));
  const stacks = new Map<string, number[]>();
  for (const { name, step, bytes } of cells) {
    const stack = stacks.get(name) ?? steps.map(() => 0);
    stack[step] = bytes;
    stacks.set(name, stack);
  }
  const size = ([name, bytes]: [string, number[]]): number => (name === OTHER ? -1 : bytes.reduce((a, b) => a + b, 0));
  return {
    router: steps.map((step) => {
      const total = routerTotal(readings, direction, step);
      return total && rate(total.bytes, total.coveredUs);
    }),
    stacks: [...stacks]
      .sort((a, b) => size(b) - size(a))
      .map(([name, bytes]) => ({ name, rates: lengthsUs.map((overUs, step) => rate(bytes[step] ?? 0, overUs)) })),
  };
}
