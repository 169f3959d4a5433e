// What the log says of triggers. An episode is raised, and waits until it is captured or passed over. A captured one is
// remembered, so that its other triggers, however late, make no second capture.

import { z } from "zod";
import { LIMITS } from "../base/limits.ts";
import { Name, TimeUs } from "../base/names.ts";
import { Episode, type EpisodeCounts, nonePassed, PassCounts, PassReason } from "../events/log/episode.ts";
import type { LogEventOf } from "../events/log/log.ts";

/** The budget holds for any stretch of this length. */
const BUDGET_PERIOD_US = 60_000_000;
const EPISODES_PER_RACK = 64;
/** Those that were captured longest ago are forgotten first. */
const REMEMBERED_RACKS = 10_000;

const Waiting = Episode.extend({ raisedAtUs: TimeUs });
export type Waiting = z.infer<typeof Waiting>;

const RackEpisodes = z.object({
  capturedAtUs: TimeUs,
  /** The first signs of its newest captured episodes, in order. */
  signsUs: z.array(TimeUs).max(EPISODES_PER_RACK),
  /** The newest first sign that no longer fits. Whether an older trigger was captured is not known. */
  forgottenUs: TimeUs.nullable(),
});
type RackEpisodes = z.infer<typeof RackEpisodes>;

export const StoredEpisodes = z.object({
  waiting: z.array(Waiting).default([]),
  racks: z.array(z.tuple([Name, RackEpisodes])).default([]),
  /** When each triggered capture of the last budget period began. */
  spentAtUs: z.array(TimeUs).default([]),
  captured: z.int().default(0),
  passed: PassCounts.default(nonePassed),
});

export type Episodes = Omit<z.infer<typeof StoredEpisodes>, "racks"> & { racks: Map<string, RackEpisodes> };

export function noEpisodes(): Episodes {
  return { waiting: [], racks: new Map(), spentAtUs: [], captured: 0, passed: nonePassed() };
}

export function episodeCounts({ captured, waiting, passed }: Episodes): EpisodeCounts {
  return { captured, waiting: waiting.length, passed };
}

/** One that waits already has been found to be worse, and keeps its time. */
export function raiseEpisode(
  episodes: Episodes,
  { type: _, ...episode }: LogEventOf<"trigger.raised">,
  nowUs: number,
): void {
  const before = episodes.waiting.find(({ rack, atUs }) => rack === episode.rack && atUs === episode.atUs);
  const others = episodes.waiting.filter((one) => one !== before);
  episodes.waiting = [...others, { ...episode, raisedAtUs: before?.raisedAtUs ?? nowUs }];
}

export function captureEpisode(episodes: Episodes, rack: string, atUs: number, nowUs: number): void {
  const before = episodes.racks.get(rack);
  const signsUs = [...(before?.signsUs ?? []), atUs].sort((a, b) => a - b);
  // Signs that are dated ahead must not crowd out the rest, but get half the room: it may be this clock that is behind.
  const ahead = signsUs.filter((us) => isAhead(us, nowUs)).length;
  if (signsUs.length > EPISODES_PER_RACK && ahead > EPISODES_PER_RACK / 2) signsUs.splice(-ahead, 1);
  const forgotten = signsUs.length > EPISODES_PER_RACK ? signsUs.shift() : undefined;
  episodes.racks.delete(rack);
  const [oldest = ""] = episodes.racks.keys();
  if (episodes.racks.size >= REMEMBERED_RACKS) episodes.racks.delete(oldest);
  episodes.racks.set(rack, { capturedAtUs: nowUs, signsUs, forgottenUs: forgotten ?? before?.forgottenUs ?? null });
  episodes.spentAtUs = [...spentLately(episodes, nowUs), nowUs];
  episodes.captured++;
  endWait(episodes, [{ rack, atUs }]);
}

export function passEpisodes(episodes: Episodes, { counts, raised }: LogEventOf<"trigger.passed">): void {
  episodes.passed = { ...episodes.passed };
  for (const reason of PassReason.options) episodes.passed[reason] += counts[reason];
  endWait(episodes, raised);
}

export function spentLately({ spentAtUs }: Episodes, nowUs: number): number[] {
  return spentAtUs.filter((us) => us > nowUs - BUDGET_PERIOD_US && !isAhead(us, nowUs));
}

/** Such a time came from a clock that has since gone back, and must not hold up triggers until it comes round. */
export function isAhead(timeUs: number, nowUs: number): boolean {
  return timeUs > nowUs + LIMITS.maxLeadUs;
}

function endWait(episodes: Episodes, ended: Pick<Episode, "rack" | "atUs">[]): void {
  episodes.waiting = episodes.waiting.filter(
    (one) => !ended.some(({ rack, atUs }) => rack === one.rack && atUs === one.atUs),
  );
}
