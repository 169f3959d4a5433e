// Two captures, or two time ranges of a rack, side by side. Every figure is a rate, and is null where it was not measured.
import { z } from "zod";
import { Id, Name, Text, TimeUs } from "../../base/names.ts";

export const COMPARISON_LIMITS = { captures: 100, workloads: 20 } as const;

const amount = z.number().nonnegative();

const Rates = z.object({
  ingressBytesPerSecond: amount,
  burstBytesPerSecond: amount,
  contendedBytesPerSecond: amount.nullable(),
  lostPacketsPerSecond: amount.nullable(),
  /** False where loss is a lower bound. */
  lossExact: z.boolean(),
});
export type Rates = z.infer<typeof Rates>;

export const Side = Rates.extend({
  rack: Name,
  /** Null for a time range. */
  captureId: Id.nullable(),
  /** The starts of its oldest and newest capture, in RFC 3339 UTC. */
  from: z.string().nullable(),
  to: z.string().nullable(),
  captures: z.int(),
  /** Those that did not sample every host. */
  partialCaptures: z.int(),
  /** The time that was sampled, which the rates are over. */
  seconds: amount,
  lostPacketsPerGigabyte: amount.nullable(),
  burstsPerSecond: amount,
  lossyBurstsPerSecond: amount.nullable(),
  meanContention: amount.nullable(),
});
export type Side = z.infer<typeof Side>;

/** B against A. `same` says that neither is twice the other, and `unclear` that there is too little to tell. */
export const Change = z.enum(["lower", "higher", "same", "unclear"]);
export type Change = z.infer<typeof Change>;

export const Comparison = z.object({
  schemaVersion: z.literal(1),
  /** Of B, by its loss. */
  verdict: z.enum(["better", "worse", "same", "unclear"]),
  headline: z.string(),
  caveats: z.array(z.string()),
  loss: Change,
  contention: Change,
  a: Side,
  b: Side,
  /** Those with the most loss, and then the most bytes in bursts. A side is null where it had no traffic. */
  workloads: z.array(z.object({ workload: Text, a: Rates.nullable(), b: Rates.nullable() })),
});
export type Comparison = z.infer<typeof Comparison>;

export const TimeRange = z.object({ sinceUs: TimeUs, untilUs: TimeUs });
export type TimeRange = z.infer<typeof TimeRange>;

export const CompareRequest = z.union([
  z.object({ a: Id, b: Id }),
  z.object({ rack: Name, a: TimeRange, b: TimeRange }),
]);
export type CompareRequest = z.infer<typeof CompareRequest>;
