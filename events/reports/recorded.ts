// What the recorders' summaries add up to: as it is stored, and as `fleet` gives it.
import { z } from "zod";
import { Name, Text, TimeUs } from "../../base/names.ts";
import { VersionField, versionedReader } from "../versions.ts";

export const RECORDED_LIMITS = { workloadsPerRack: 8, racksPerMessage: 50 } as const;

const amount = z.number().nonnegative();
const Counts = z.object({ bursts: amount, lossyBursts: amount, lostPackets: amount });

/** All that one leader has heard of one rack, for one minute or one hour. */
export const RackSlot = Counts.extend({
  rack: Name,
  /** On the roster, or expected. */
  hosts: amount,
  /** The time that was recorded, summed over the hosts. */
  coveredUs: amount,
  /** The start of the first period that was heard, and the end of the last. */
  fromUs: TimeUs,
  toUs: TimeUs,
  lossExact: z.boolean(),
  workloads: z.array(Counts.extend({ workload: Text })),
});
export type RackSlot = z.infer<typeof RackSlot>;

/** It replaces the message before it on its subject. */
export const SlotMessage = z.object({ version: z.literal(1), startUs: TimeUs, racks: z.array(RackSlot) });
export type SlotMessage = z.infer<typeof SlotMessage>;

export const readSlotMessage = versionedReader("A summary", VersionField, [SlotMessage]);

const Covered = Counts.extend({
  /** False where `lostPackets` is a lower bound for the time that was covered. */
  lossExact: z.boolean(),
  /** The time that was recorded, as a share of all the hosts' time. The counts say nothing of the rest. */
  coveredShare: amount,
});

export const Recorded = Covered.extend({
  /** The range that was asked for, widened to whole minutes or hours, and starting no earlier than the first summary. */
  from: z.string(),
  to: z.string(),
  /** Those that recorded. Most lost packets first, and cut like the fleet's other lists. */
  racks: z.array(Covered.extend({ rack: Name })),
  /** Likewise. Only a rack's foremost workloads are kept by name, so these are lower bounds, and `other` has the rest. */
  workloads: z.array(Counts.extend({ workload: Text })),
});
export type Recorded = z.infer<typeof Recorded>;
