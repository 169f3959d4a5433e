import { z } from "zod";
import { Name } from "../../base/names.ts";

const HOUR_US = 3_600_000_000;
const share = z.number().min(0).max(1);

/** docs/findings.md says what each one does. */
export const Thresholds = z.object({
  contendingPorts: z.int().min(2).default(3),
  highContentionShare: share.default(0.08),
  highContentionP90: z.number().nonnegative().default(2),
  lossyBursts: z.int().min(1).default(3),
  lossyShare: share.default(0.1),
  ecnShare: share.default(0.1),
  incastFlows: z.int().min(2).default(30),
  quietLossShare: share.default(0.002),
  stallUs: z.int().positive().default(5000),
});
export type Thresholds = z.infer<typeof Thresholds>;

/** A shared buffer with dynamic thresholds: a queue may hold `alpha` × the free buffer. */
export const SwitchBuffer = z.object({
  /** Null for every switch that has no entry of its own. */
  switch: Name.nullable(),
  alpha: z.number().positive(),
  bufferBytes: z.number().positive(),
});
export type SwitchBuffer = z.infer<typeof SwitchBuffer>;

export const MAX_ADVICE_CAPTURES = 8;

export const AdviceSettings = z.object({
  /** Advice takes this many captures with harm, within `withinUs` of each other. */
  captures: z.int().min(2).max(MAX_ADVICE_CAPTURES).default(3),
  withinUs: z
    .int()
    .positive()
    .default(24 * HOUR_US),
  /** A triggered or past capture counts only if it is this far from the others that count. */
  apartUs: z
    .int()
    .nonnegative()
    .default(HOUR_US / 6),
  /** It is withdrawn after this many captures in a row in which the workload ran there and did no harm. */
  clearAfter: z.int().min(1).max(MAX_ADVICE_CAPTURES).default(3),
  /** It lapses this long after the last harm. */
  expiresUs: z
    .int()
    .positive()
    .default(6 * HOUR_US),
});
export type AdviceSettings = z.infer<typeof AdviceSettings>;
