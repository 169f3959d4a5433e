// What a recording agent and the leader say to each other. All of it travels on the subjects that every agent's
// credentials already allow.
import { z } from "zod";
import { LIMITS } from "../../base/limits.ts";
import { Id, Name, Text, TimeUs } from "../../base/names.ts";
import { Addresses } from "../samples/sample-set.ts";
import type { Window } from "../samples/window.ts";

/** The recorder's bucket. It can answer any window whose interval is a multiple of this. */
export const RECORDER_INTERVAL_US = 1000;
/** An episode is what a host saw within this long of its first sign. Its capture reaches as far each way. */
export const EPISODE_US = 1_000_000;
export const MAX_SUMMARY_US = 3_600_000_000;
export const WORKLOADS_PER_SUMMARY = 16;
export const SENDERS_PER_TRIGGER = 32;
/** A window is read this long after its end, when the last packets that it lost have been sent again. */
export const READ_AFTER_US = 300_000;

export function isRecordable({ startUs, intervalUs }: Window): boolean {
  return startUs % RECORDER_INTERVAL_US === 0 && intervalUs % RECORDER_INTERVAL_US === 0;
}

/** Twice as bad. Only that earns an episode another chance, so that triggers and the log grow slowly with the loss. */
export function isWorse(one: { lostPackets: number }, than: { lostPackets: number }): boolean {
  return one.lostPackets > 0 && one.lostPackets >= 2 * than.lostPackets;
}

/** Null switches a kind of trigger off. */
export const TriggerSettings = z.object({
  /** This many lost packets on one host within a second. */
  lostPackets: z.int().min(1).nullable(),
  /** This many ports of one rack bursting in the same millisecond. */
  contendingPorts: z.int().min(2).nullable(),
  /** A host that takes nothing in for this long, and then catches up. */
  stallUs: z.int().positive().nullable(),
});
export type TriggerSettings = z.infer<typeof TriggerSettings>;

export const RecorderSettings = z.object({
  keepUs: z.int().positive(),
  sizeBytes: z.int().positive(),
  summaryUs: z.int().min(1_000_000),
  /** The rack's. A host raises only a few triggers in this long, unless they get much worse. */
  cooldownUs: z.int().nonnegative(),
  triggers: TriggerSettings,
});
export type RecorderSettings = z.infer<typeof RecorderSettings>;

export const TriggerKind = z.enum(["loss", "contention", "stall"]);
export type TriggerKind = z.infer<typeof TriggerKind>;

const count = z.number().nonnegative().max(Number.MAX_SAFE_INTEGER);

/** The agent keeps it on disk and repeats it until `confirm-trigger` comes, so it may arrive twice, or an hour late. */
export const Trigger = z.object({
  type: z.literal("trigger"),
  host: Name,
  rack: Name,
  triggerId: Id,
  kind: TriggerKind,
  /** When the first sign happened, which for a tail loss is a timeout before it showed. */
  atUs: TimeUs,
  /** Packets lost in the episode so far. More is worse, and a host raises another trigger if it gets much worse. */
  lostPackets: count,
  /** The peers that lost or sent the most around then, so that they can be asked for their side at once. */
  senders: Addresses.max(SENDERS_PER_TRIGGER).default([]),
});
export type Trigger = z.infer<typeof Trigger>;

/**
 * No host can see contention alone. Where it is a trigger, each says when its ports burst, and the leader compares.
 * A span is an offset from `startUs` and a length, both in recorder buckets. One that is lost is not sent again.
 */
export const BurstTimes = z.object({
  type: z.literal("burst-times"),
  host: Name,
  rack: Name,
  startUs: TimeUs,
  ports: z
    .array(
      z.object({
        switch: Name,
        spans: z
          .array(z.tuple([z.int().min(0).max(LIMITS.maxBuckets), z.int().min(1).max(LIMITS.maxBuckets)]))
          .max(LIMITS.maxBuckets / 2),
      }),
    )
    .max(LIMITS.portsPerHost),
});
export type BurstTimes = z.infer<typeof BurstTimes>;

const Tally = z.object({ bursts: count, lossyBursts: count, lostPackets: count });
export type Tally = z.infer<typeof Tally>;

/** One host's period, in small. One that is lost is not sent again: its time counts as not covered. */
export const Summary = Tally.extend({
  type: z.literal("summary"),
  host: Name,
  rack: Name,
  /** A multiple of `periodUs`. An agent that restarts sends two for one period, each for its own part. */
  startUs: TimeUs,
  periodUs: z.int().min(1_000_000),
  /** How much of the period was recorded. */
  coveredUs: count,
  /** False where `lostPackets` is a lower bound. */
  lossExact: z.boolean(),
  /** Those that lost or burst the most, with `other` for the rest. A burst belongs to the one that received the most. */
  workloads: z.array(Tally.extend({ workload: Text })).max(WORKLOADS_PER_SUMMARY),
  /** Episodes since its last summary for which the host raised no trigger, as it had raised several lately. */
  heldBack: z.int().nonnegative().optional(),
});
export type Summary = z.infer<typeof Summary>;
