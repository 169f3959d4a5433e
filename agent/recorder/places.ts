// Where the recorded stretches lie in time, which of them make up a window, and why some time is not held.
import { RackscopeError } from "../../base/errors.ts";
import { formatTime } from "../../base/units.ts";
import { RECORDER_INTERVAL_US } from "../../events/agent/recorder.ts";
import { endUs, lengthUs, type Window } from "../../events/samples/window.ts";

const SPANS_NAMED = 4;

/** Why there is a gap before a run. */
export const GAPS = {
  start: "its agent was not running, or not set to record",
  stall: "its agent was stalled",
  pause: "sampling was paused",
  ports: "its ports were changing",
  fault: "the recorder had failed, as the agent's log explains",
} as const;
export type Gap = keyof typeof GAPS;

export interface Place {
  /** Names a stretch of recording with no gap. */
  run: string;
  after: Gap;
  /** Counts buckets within the run. Unlike `startUs`, it never steps. */
  tick: number;
  startUs: number;
  buckets: number;
}

/** The buckets of a stretch from `from` up to `to`. `shift` takes each to its tick in the window. */
export interface Part<P extends Place> {
  place: P;
  from: number;
  to: number;
  shift: number;
}

export function endOf({ startUs, buckets }: Place): number {
  return startUs + buckets * RECORDER_INTERVAL_US;
}

export function follows(before: Place, after: Place): boolean {
  return before.run === after.run && before.tick + before.buckets === after.tick;
}

/** How far the clock was stepped between two stretches of a run. */
export function stepBetween(a: Place, b: Place): number {
  return Math.abs(b.startUs - a.startUs - (b.tick - a.tick) * RECORDER_INTERVAL_US);
}

/**
 * The parts that make up the window, in order, or undefined where some of it is not held. Like an armed window, it runs
 * on through a step of the clock. Where a step back gave two stretches one time, the later has it.
 */
export function locate<P extends Place>(places: P[], window: Window): Part<P>[] | undefined {
  const length = lengthUs(window) / RECORDER_INTERVAL_US;
  const holding = (timeUs: number): P[] =>
    places.filter((one) => one.startUs <= timeUs && timeUs < endOf(one)).reverse();
  for (const anchor of [...holding(window.startUs), ...holding(endUs(window) - 1)]) {
    const first = anchor.tick + (window.startUs - anchor.startUs) / RECORDER_INTERVAL_US;
    const parts = places
      .filter(({ run, tick, buckets }) => run === anchor.run && tick < first + length && first < tick + buckets)
      .map((place) => ({
        place,
        from: Math.max(0, first - place.tick),
        to: Math.min(place.buckets, first + length - place.tick),
        shift: place.tick - first,
      }))
      .sort((a, b) => a.place.tick - b.place.tick);
    if (parts.reduce((sum, { from, to }) => sum + to - from, 0) === length) return parts;
  }
  return undefined;
}

/** `stoppedBy` is why the time after the last place is not held, where that time has come. `shortened` says that the disk has had no room. */
export function notRecorded(
  places: Place[],
  window: Window,
  { stoppedBy, shortened }: { stoppedBy: Gap | undefined; shortened: boolean },
): RackscopeError {
  const spans: { first: Place; last: Place }[] = [];
  for (const place of places) {
    const span = spans.at(-1);
    if (span && follows(span.last, place) && stepBetween(span.last, place) === 0) span.last = place;
    else spans.push({ first: place, last: place });
  }
  spans.sort((a, b) => a.first.startUs - b.first.startUs);
  const after = spans.filter(({ first }) => first.startUs <= window.startUs).length;
  const [before, next] = [spans[after - 1]?.last, spans[after]?.first];
  let why: string;
  if (!next) why = stoppedBy ? GAPS[stoppedBy] : "that time has not come by this host's clock";
  else if (!before) why = shortened ? "its disk is full, so it keeps less" : "that is before all that it keeps";
  else if (follows(before, next)) why = "its clock stepped over that time";
  else why = before.run === next.run ? "its disk was full, or failed" : GAPS[next.after];

  const from = Math.max(0, Math.min(after - SPANS_NAMED / 2, spans.length - SPANS_NAMED));
  const near = spans.slice(from, from + SPANS_NAMED);
  const times = near.map(({ first, last }) => `${formatTime(first.startUs)} to ${formatTime(endOf(last))}`);
  const more = spans.length > near.length ? `, and ${spans.length - near.length} more further off` : "";
  const held = times.length > 0 ? `It holds ${times.join(", ")}${more}.` : "It holds nothing.";
  return new RackscopeError("not-recorded", `The recorder does not hold all of that window: ${why}.`, held);
}
