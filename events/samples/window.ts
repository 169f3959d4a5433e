import { z } from "zod";
import { UsageError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { TimeUs } from "../../base/names.ts";
import { formatDuration } from "../../base/units.ts";

/** A window's size, before it has a start. */
export const Grid = z.object({
  intervalUs: z.int().min(LIMITS.minIntervalUs).max(LIMITS.maxIntervalUs),
  buckets: z.int().min(1).max(LIMITS.maxBuckets),
});
export type Grid = z.infer<typeof Grid>;

export const Window = Grid.extend({ startUs: TimeUs });
export type Window = z.infer<typeof Window>;

export const DEFAULT_GRID: Grid = { intervalUs: 1000, buckets: 2000 };

export function lengthUs(grid: Grid): number {
  return grid.intervalUs * grid.buckets;
}

export function endUs(window: Window): number {
  return window.startUs + lengthUs(window);
}

/** The first bucket boundary at or after `timeUs`. */
export function onGrid(timeUs: number, intervalUs: number): number {
  return Math.ceil(timeUs / intervalUs) * intervalUs;
}

/** Fills in the defaults, and says what is wrong with a grid that is out of range. */
export function checkGrid(asked: Partial<Grid>): Grid {
  const { intervalUs = DEFAULT_GRID.intervalUs, buckets = DEFAULT_GRID.buckets } = asked;
  if (!Grid.shape.intervalUs.safeParse(intervalUs).success) {
    throw new UsageError(
      `An interval of ${formatDuration(intervalUs)} is out of range.`,
      "Choose an interval from 100us to 10ms.",
    );
  }
  if (!Grid.shape.buckets.safeParse(buckets).success) {
    throw new UsageError(`${buckets} buckets is out of range.`, `Choose from 1 to ${LIMITS.maxBuckets} buckets.`);
  }
  if (intervalUs * buckets > LIMITS.maxWindowUs) {
    throw new UsageError(
      `A window of ${formatDuration(intervalUs * buckets)} is too long.`,
      `Choose fewer buckets or a shorter interval: a window lasts at most ${formatDuration(LIMITS.maxWindowUs)}.`,
    );
  }
  return { intervalUs, buckets };
}

/** Refuses a chosen start that is past, or too far ahead. */
export function checkStart(startUs: number, nowUs: number): void {
  if (startUs <= nowUs) {
    throw new UsageError(
      `The start is ${formatDuration(nowUs - startUs)} in the past.`,
      "Give --at a time in the future, or leave it out to start at once.",
    );
  }
  if (startUs - nowUs > LIMITS.maxStartAheadUs) {
    throw new UsageError(
      `The start is ${formatDuration(startUs - nowUs)} ahead.`,
      `Give --at a time within ${formatDuration(LIMITS.maxStartAheadUs)}, or schedule a sweep.`,
    );
  }
}
