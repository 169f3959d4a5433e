import { z } from "zod";
import { LIMITS } from "../../base/limits.ts";
import { Id, Name, Text, TimeUs } from "../../base/names.ts";

export const ADVICE_LIMITS = { workloads: 16, bystanders: 64, victims: 4 } as const;

const count = z.int().nonnegative();

/** What one workload did to one rack in one capture. */
export const Harm = z.object({
  /** 1 for loss, 0.5 for ECN marks or slight loss, 0 for contention that hurt nothing. */
  weight: z.number().min(0).max(1),
  /** How many of the rack's hosts it had traffic on. */
  hostCount: count,
  lossyBursts: count,
  victims: z.array(Text).max(ADVICE_LIMITS.victims),
});
export type Harm = z.infer<typeof Harm>;

/** All that advice needs of one report. */
export const Evidence = z.object({
  captureId: Id,
  revision: z.int().positive(),
  rack: Name,
  startUs: TimeUs,
  /** A trigger or a person picked the moment, knowing what had happened in it. */
  picked: z.literal(true).optional(),
  hosts: z.array(Name).max(LIMITS.hostsPerRack),
  /** Those that did harm, then the most widespread of those that did none. */
  workloads: z.array(Harm.extend({ workload: Text })).max(ADVICE_LIMITS.workloads + ADVICE_LIMITS.bystanders),
});
export type Evidence = z.infer<typeof Evidence>;

export const Spread = z.object({
  workload: Text,
  /** Place no more of the workload in these racks. */
  avoidRacks: z.array(Name),
  reason: z.string(),
  /** The mean weight of its recent captures, from 0 to 1: how strongly to avoid. */
  harm: z.number().min(0).max(1),
  /** RFC 3339 UTC. */
  since: z.string(),
  /** RFC 3339 UTC. Ignore the advice after this, whether or not another report arrives. */
  expiresAt: z.string(),
  evidence: z.object({ captureIds: z.array(Id), lossyBursts: count, victims: z.array(Text) }),
});
export type Spread = z.infer<typeof Spread>;

/**
 * A rack's whole advice. It replaces any with an earlier `asOf`, or with one that lies in the future. So an empty
 * `spread` withdraws what went before.
 */
export const Advice = z.object({
  rack: Name,
  /** The rack's hosts, sampled or not. */
  hosts: z.array(Name),
  /** RFC 3339 UTC: the start of the rack's newest capture. */
  asOf: z.string(),
  /** Most harmful first. */
  spread: z.array(Spread).max(ADVICE_LIMITS.workloads),
});
export type Advice = z.infer<typeof Advice>;
