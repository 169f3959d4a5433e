// One rack's advice, as a fold over its reports. Time is the captures' own, so a replay gives the same advice.

import { z } from "zod";
import { LIMITS } from "../base/limits.ts";
import { compareNames, Id, Name, Text, TimeUs } from "../base/names.ts";
import { formatTime } from "../base/units.ts";
import { counted, listed } from "../base/wording.ts";
import { ADVICE_LIMITS, type Advice, type Evidence, Harm, type Spread } from "../events/reports/advice.ts";
import { type AdviceSettings, MAX_ADVICE_CAPTURES } from "../events/reports/analysis-settings.ts";

const MAX_MARKS = 2 * MAX_ADVICE_CAPTURES;
const MAX_SEEN = 32;

const Mark = Harm.extend({ captureId: Id, startUs: TimeUs });
type Mark = z.infer<typeof Mark>;

/** A workload that has done harm here. Its marks are in time order. */
const Track = z.object({ workload: Text, advisedSinceUs: TimeUs.nullable(), marks: z.array(Mark).max(MAX_MARKS) });
type Track = z.infer<typeof Track>;

export const AdviceState = z.object({
  newestUs: TimeUs,
  hosts: z.array(Name),
  seen: z.array(z.object({ captureId: Id, revision: z.int() })).max(MAX_SEEN),
  tracks: z.array(Track).max(ADVICE_LIMITS.workloads),
});
export type AdviceState = z.infer<typeof AdviceState>;

/** Safe to repeat: a revision replaces its capture's evidence, and an older revision changes nothing. */
export function foldAdvice(
  state: AdviceState | undefined,
  evidence: Evidence,
  { advice: settings }: { advice: AdviceSettings },
): { state: AdviceState; advice: Advice } {
  const before = state ?? { newestUs: 0, hosts: [], seen: [], tracks: [] };
  const known = before.seen.some((seen) => seen.captureId === evidence.captureId && seen.revision >= evidence.revision);
  const after = known ? before : record(before, evidence, settings);
  const spread = after.tracks.flatMap((track) => spreadOf(track, evidence.rack, settings) ?? []);
  spread.sort((a, b) => b.harm - a.harm || compareNames(a.workload, b.workload));
  return {
    state: after,
    advice: { rack: evidence.rack, hosts: after.hosts, asOf: formatTime(after.newestUs), spread },
  };
}

/** Forgets the captures that a clock which was ahead has dated in the future, since they would outdate all that follow. */
export function asOf(state: AdviceState | undefined, nowUs: number): AdviceState | undefined {
  const latestUs = nowUs + LIMITS.maxLeadUs;
  if (!state || state.newestUs <= latestUs) return state;
  const tracks = state.tracks.map((track) => ({
    ...track,
    advisedSinceUs: track.advisedSinceUs && Math.min(track.advisedSinceUs, nowUs),
    marks: track.marks.filter(({ startUs }) => startUs <= latestUs),
  }));
  return { ...state, newestUs: 0, tracks };
}

function record(state: AdviceState, evidence: Evidence, settings: AdviceSettings): AdviceState {
  const { captureId, revision, startUs } = evidence;
  const newestUs = Math.max(state.newestUs, startUs);
  const fresh = evidence.workloads
    .filter(({ workload, weight }) => weight > 0 && !state.tracks.some((track) => track.workload === workload))
    .map(({ workload }): Track => ({ workload, advisedSinceUs: null, marks: [] }));
  const tracks = [...state.tracks, ...fresh]
    .map((track) =>
      judge(mark(lapse(track, state.newestUs, newestUs, settings), evidence, settings), newestUs, settings),
    )
    .filter((track) => track.marks.length > 0)
    .sort(
      (a, b) => Number(b.advisedSinceUs !== null) - Number(a.advisedSinceUs !== null) || lastHarmUs(b) - lastHarmUs(a),
    );
  return {
    newestUs,
    hosts: startUs === newestUs && evidence.hosts.length > 0 ? evidence.hosts : state.hosts,
    seen: [...state.seen.filter((seen) => seen.captureId !== captureId), { captureId, revision }].slice(-MAX_SEEN),
    tracks: tracks.slice(0, ADVICE_LIMITS.workloads),
  };
}

/**
 * Advice that has expired has to be earned again. Where it expired only because nobody looked, its marks still count:
 * or a rack that is harmed in every one of its rare captures would have advice after each third.
 */
function lapse(track: Track, lookedUs: number, nowUs: number, settings: AdviceSettings): Track {
  if (track.advisedSinceUs === null || lastHarmUs(track) + settings.expiresUs > nowUs) return track;
  return { ...track, advisedSinceUs: null, marks: lookedUs === lastHarmUs(track) ? track.marks : [] };
}

/**
 * A harmless capture clears a workload only if it was there in force. Otherwise advice that worked would be withdrawn,
 * the scheduler would move the workload back, and so on for ever. One bad minute may trigger many captures, and one
 * good minute may be looked back at many times, so a picked capture counts only where none like it is near.
 */
function mark(track: Track, { captureId, startUs, picked, workloads }: Evidence, { apartUs }: AdviceSettings): Track {
  const marks = track.marks.filter((mark) => mark.captureId !== captureId);
  const found = workloads.find(({ workload }) => workload === track.workload);
  const isRepeat =
    picked && marks.some((mark) => Math.abs(mark.startUs - startUs) < apartUs && (harmful(mark) || !found?.weight));
  if (found && !isRepeat && (found.weight > 0 || found.hostCount > (marks.findLast(harmful)?.hostCount ?? 0) / 2)) {
    const { weight, hostCount, lossyBursts, victims } = found;
    marks.push({ captureId, startUs, weight, hostCount, lossyBursts, victims });
  }
  return { ...track, marks: marks.sort((a, b) => a.startUs - b.startUs || compareNames(a.captureId, b.captureId)) };
}

function judge(track: Track, nowUs: number, settings: AdviceSettings): Track {
  const keptUs = track.advisedSinceUs === null ? settings.withinUs : Math.max(settings.withinUs, settings.expiresUs);
  let marks: Mark[] = [];
  let cleanRun = 0;
  for (const mark of track.marks.filter(({ startUs }) => startUs + keptUs > nowUs)) {
    cleanRun = harmful(mark) ? 0 : cleanRun + 1;
    // The run that cleared it is kept, so that late revisions of the captures before cannot bring the advice back.
    if (cleanRun <= settings.clearAfter)
      marks = [...marks, mark].slice(cleanRun === settings.clearAfter ? -cleanRun : -MAX_MARKS);
  }
  const harms = marks.filter(harmful);
  if (harms.length === 0)
    return { ...track, advisedSinceUs: null, marks: cleanRun >= settings.clearAfter ? marks : [] };
  // Loss counts twice what marks do, so marks alone take more captures.
  const weight = harms.reduce((sum, mark) => sum + mark.weight, 0);
  const earned = harms.length >= settings.captures && weight >= (settings.captures * 2) / 3;
  const live = lastHarmUs({ marks }) + settings.expiresUs > nowUs;
  return { ...track, marks, advisedSinceUs: live ? (track.advisedSinceUs ?? (earned ? nowUs : null)) : null };
}

function spreadOf(track: Track, rack: string, settings: AdviceSettings): Spread | undefined {
  const { workload, advisedSinceUs } = track;
  if (advisedSinceUs === null) return undefined;
  const marks = track.marks.slice(track.marks.findIndex(harmful));
  const harms = marks.filter(harmful);
  const lossyBursts = harms.reduce((sum, mark) => sum + mark.lossyBursts, 0);
  const victims = [...new Set(harms.toReversed().flatMap((mark) => mark.victims))].slice(0, ADVICE_LIMITS.victims);
  const effect = lossyBursts > 0 ? `, with ${counted(lossyBursts, "lossy burst")}` : "";
  const hurt = victims.length > 0 ? `, and hurt ${listed(victims)}` : "";
  return {
    workload,
    avoidRacks: [rack],
    reason: `${workload} congested rack ${rack} in ${harms.length} of ${counted(marks.length, "recent capture")}${effect}${hurt}.`,
    harm: harms.reduce((sum, mark) => sum + mark.weight, 0) / marks.length,
    since: formatTime(advisedSinceUs),
    expiresAt: formatTime(lastHarmUs(track) + settings.expiresUs),
    evidence: { captureIds: harms.map((mark) => mark.captureId), lossyBursts, victims },
  };
}

function harmful(mark: Mark): boolean {
  return mark.weight > 0;
}

function lastHarmUs({ marks }: Pick<Track, "marks">): number {
  return marks.findLast(harmful)?.startUs ?? 0;
}
