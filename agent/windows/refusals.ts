import { messageOf } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { formatDuration } from "../../base/units.ts";
import type { Reason } from "../../events/samples/sample-set.ts";
import { lengthUs, type Window } from "../../events/samples/window.ts";

const MAX_BOOKINGS = 64;

export const PAUSED: Reason = refusal("paused", "Sampling is paused in the whole fleet. Resume it to capture.");
export const STOPPED: Reason = refusal("agent-stopped", "The agent was stopped before the window ended.");
export const NO_SIDE: Reason = refusal(
  "not-recorded",
  "A sender's side comes from its recorder, in whole milliseconds. Check that `recorder.racks` includes this host's rack.",
);

export interface Situation {
  rack: string;
  nowUs: number;
  paused: boolean;
  /** The recorder would answer it, so it needs no notice and takes no turn. */
  recorded: boolean;
  bookings: number;
  /** The capture whose window this one would overlap. */
  overlaps: string | undefined;
  withinDutyCycle: boolean;
}

/** Why the agent will not take a window, or null where it will. */
export function refusalOf(rack: string, window: Window, situation: Situation): Reason | null {
  const aheadUs = window.startUs - situation.nowUs;
  const checkClocks = "Check the clocks of this host and the coordinator, and the delay between them.";
  if (rack !== situation.rack) {
    return refusal("wrong-rack", `This host is in rack ${situation.rack}, not ${rack}. Check the agent's --rack.`);
  }
  if (situation.paused) return PAUSED;
  if (lengthUs(window) > LIMITS.maxWindowUs) {
    return refusal("too-long", `A window lasts at most ${formatDuration(LIMITS.maxWindowUs)}. Ask for fewer buckets.`);
  }
  if (aheadUs <= 0 && !situation.recorded) {
    return refusal("late", `The request came ${formatDuration(-aheadUs)} after the window's start. ${checkClocks}`);
  }
  if (aheadUs > LIMITS.maxLeadUs) {
    return refusal("too-early", `The window starts in ${formatDuration(aheadUs)}. ${checkClocks}`);
  }
  if (situation.bookings >= MAX_BOOKINGS) return refusal("busy", `${MAX_BOOKINGS} windows are waiting. Try again.`);
  if (situation.recorded) return null;
  if (situation.overlaps) return refusal("busy", `The window overlaps capture ${situation.overlaps}. Try again.`);
  if (!situation.withinDutyCycle) {
    return refusal("duty-cycle", "This host has sampled its share of the last hour. Wait, or raise its --duty-cycle.");
  }
  return null;
}

/** The kernel's errors and rackscope's both carry a code and a remedy. */
export function refusalFrom(error: unknown): Reason {
  return error instanceof Error && "code" in error && "remedy" in error
    ? refusal(String(error.code), `${error.message} ${error.remedy}`)
    : refusal("sampler-failed", `The sampler failed: ${messageOf(error)}. Run rackscope doctor on this host.`);
}

function refusal(reasonCode: string, reason: string): Reason {
  return { reasonCode, reason: reason.slice(0, LIMITS.textLength) };
}
