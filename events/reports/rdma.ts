import { z } from "zod";
import { Name } from "../../base/names.ts";
import { RdmaHead, Spans } from "../samples/rdma.ts";

const amount = z.number().nonnegative();

const Counter = z.object({
  /** Over `measuredUs`, which is of whole readings, and so may reach a step beyond each end of the window. */
  total: amount,
  measuredUs: amount,
  /** False where the readings leave some of the window out, so that `total` is a lower bound. */
  whole: z.boolean(),
  /** The usual time between two readings. */
  stepUs: amount,
});

export const RdmaSummary = RdmaHead.extend({
  host: Name,
  /** `unknown` where its traffic could not be read. */
  activity: z.enum(["busy", "quiet", "unknown"]),
  /** The fullest step in either direction, as a share of line rate. */
  peakShare: amount.nullable(),
  /** Its bytes that are in no port's `totals`, so that the two can be added. */
  extraIngressBytes: amount.nullable(),
  extraEgressBytes: amount.nullable(),
  /** By name. One that was not measured is absent, and new names may appear. */
  counters: z.record(z.string(), Counter),
});

export const RdmaPort = RdmaSummary.extend({
  counters: z.record(z.string(), Counter.extend({ series: Spans.optional() })),
});
export type RdmaPort = z.infer<typeof RdmaPort>;
