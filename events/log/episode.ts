import { z } from "zod";
import { Name, TimeUs } from "../../base/names.ts";
import { EPISODE_US, RECORDER_INTERVAL_US } from "../agent/recorder.ts";
import type { Window } from "../samples/window.ts";

/** For each capture. */
export const MAX_FAR_ENDS = 32;

/** A host of another rack that is asked for its side of a capture, since it sent to `receiver`. */
export const FarEnd = z.object({ host: Name, receiver: Name });
export type FarEnd = z.infer<typeof FarEnd>;

export const FarEnds = z.array(FarEnd).max(MAX_FAR_ENDS);

/** The first sign of some trouble, and the host that saw it. */
export const FirstSign = z.object({ kind: z.string().max(64), host: Name, atUs: TimeUs });
export type FirstSign = z.infer<typeof FirstSign>;

/** The triggers of one rack that one window covers. More `lostPackets` is worse. */
export const Episode = FirstSign.extend({ rack: Name, lostPackets: z.number().nonnegative(), farEnds: FarEnds });
export type Episode = z.infer<typeof Episode>;

/**
 * Why an episode got no capture. `not-recorded` is for a time that the rack's recorders cannot be asked for, and
 * `held-back` for one that a host kept to itself, since it had raised several lately.
 */
export const PassReason = z.enum(["cooldown", "budget", "paused", "not-recorded", "held-back"]);
export type PassReason = z.infer<typeof PassReason>;

export const PassCounts = z.record(PassReason, z.int().nonnegative());
export type PassCounts = z.infer<typeof PassCounts>;

export function nonePassed(): PassCounts {
  return { cooldown: 0, budget: 0, paused: 0, "not-recorded": 0, "held-back": 0 };
}

/** Episodes since the log began, and those that now wait for a cooldown or for the budget. */
export const EpisodeCounts = z.object({ captured: z.int(), waiting: z.int(), passed: PassCounts });
export type EpisodeCounts = z.infer<typeof EpisodeCounts>;

export function windowAround(firstSignUs: number): Window {
  const startUs = Math.max(0, bucketStartUs(firstSignUs) - EPISODE_US);
  return { startUs, intervalUs: RECORDER_INTERVAL_US, buckets: (2 * EPISODE_US) / RECORDER_INTERVAL_US };
}

/** Whether a sign belongs to the episode that began at `firstSignUs`. */
export function isInEpisode(firstSignUs: number, signUs: number): boolean {
  return Math.abs(bucketStartUs(firstSignUs) - bucketStartUs(signUs)) < EPISODE_US;
}

function bucketStartUs(timeUs: number): number {
  return timeUs - (timeUs % RECORDER_INTERVAL_US);
}
