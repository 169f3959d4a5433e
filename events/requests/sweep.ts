import { z } from "zod";
import { UsageError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { Id, Name } from "../../base/names.ts";
import { parseCount, shareOf } from "../../base/units.ts";
import { DEFAULT_GRID, Grid } from "../samples/window.ts";

export const SweepPlan = z.object({
  name: Name.default("manual"),
  racks: z.array(z.string().max(LIMITS.textLength)).max(256).default(["*"]),
  /** A random part of the matching racks. */
  sample: z
    .union([z.object({ count: z.int().positive() }), z.object({ share: z.number().positive().max(1) })])
    .optional(),
  grid: Grid.default(DEFAULT_GRID),
  /** Each rack waits a random time, up to this. */
  jitterUs: z.int().nonnegative().max(LIMITS.maxStartAheadUs).default(0),
  concurrency: z.int().min(1).max(LIMITS.sweepConcurrency).default(20),
});
export type SweepPlan = z.infer<typeof SweepPlan>;

/** `100` racks, or `10%` of them. */
export function parseRackSample(text: string): SweepPlan["sample"] {
  const sample = text.trim().endsWith("%") ? { share: shareOf(text) } : { count: parseCount(text) };
  if (SweepPlan.shape.sample.safeParse(sample).success) return sample;
  throw new UsageError(`"${text}" is not a sample of racks.`, "Give a number of racks, or a share such as 10%.");
}

/** Racks, by how each ended. A skipped rack had no hosts left, or the sweep was cancelled before its turn. */
export const SweepCounts = z.object({ complete: z.int(), partial: z.int(), failed: z.int(), skipped: z.int() });

export const SweepProgress = SweepCounts.extend({
  sweepId: Id,
  name: Name,
  status: z.enum(["running", "cancelling", "done", "cancelled"]),
  start: z.string(),
  racks: z.int(),
  waiting: z.int(),
  running: z.int(),
});
export type SweepProgress = z.infer<typeof SweepProgress>;
