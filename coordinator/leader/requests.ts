import { RackscopeError, UsageError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { newId } from "../../base/names.ts";
import { formatTime } from "../../base/units.ts";
import type { Config } from "../../config/config.ts";
import type { CaptureProgress, CaptureRequest } from "../../events/requests/api.ts";
import { checkGrid, checkStart, type Window } from "../../events/samples/window.ts";
import type { Capture, LogState } from "../../state-machines/log-state.ts";
import type { Transaction } from "../log/writer.ts";
import { asRecorded, checkPast } from "./past.ts";
import { callOff, clashes, heldWindow, MIN_LEAD_US, wasJustSampled } from "./planner.ts";
import { checkRack, rackOf } from "./roster.ts";

export function requestCapture(
  { state, nowUs, emit }: Transaction,
  config: Config,
  random: () => number,
  request: CaptureRequest & { by?: string },
): { captureId: string; rack: string } {
  const { host, startUs, key } = request;
  const named =
    host === undefined ? request.rack : request.rack === undefined ? rackOf(state, config, host) : undefined;
  if (named === undefined) throw new UsageError("A capture needs a rack or a host.", "Give one, and not both.");
  const earlier = key === undefined ? undefined : state.keys.get(key);
  if (earlier && earlier.rack !== named) throw keyInUse();
  if (earlier) return { captureId: earlier.id, rack: named };

  const grid = checkGrid(request);
  const rack = checkRack(state, config, named);
  const window = startUs === undefined ? null : { ...grid, startUs };
  if (window && window.startUs <= nowUs) checkPast(config, rack, window, nowUs);
  else if (window) checkStart(window.startUs, nowUs);
  checkNotPaused(state);
  const queued = [...state.active.values()].filter(isWaiting);
  const queuedHere = queued.filter(({ context }) => context.rack === rack).length;
  if (queuedHere >= LIMITS.queuedPerRack || queued.length >= LIMITS.queuedPerFleet) {
    throw new RackscopeError(
      "queue-full",
      `Too many captures are waiting: at most ${LIMITS.queuedPerRack} for a rack, and ${LIMITS.queuedPerFleet} in all.`,
      "Try again when some have run; `rackscope captures` lists them.",
    );
  }
  const isRecorded = window && window.startUs - nowUs < MIN_LEAD_US && asRecorded(config, rack, window);
  if (window && !isRecorded) checkFree(state, rack, window);
  const captureId = newId(nowUs, random);
  emit({ type: "capture.requested", captureId, rack, grid, startUs, key, by: request.by });
  return { captureId, rack };
}

/** A past window never queues, so it counts until it is reported. */
function isWaiting({ value, context }: Capture): boolean {
  return value === "queued" || (context.past && !context.trigger && context.published === 0);
}

export function cancelCapture(transaction: Transaction, config: Config, captureId: string): void {
  const capture = transaction.state.active.get(captureId);
  if (capture?.value !== "queued" && capture?.value !== "sampling") {
    const message = `Capture ${captureId} is neither queued nor sampling.`;
    throw new RackscopeError("not-open", message, "`rackscope captures` lists each one's status.");
  }
  callOff(transaction, config, capture, { reasonCode: "cancelled", reason: "The capture was cancelled." });
}

function checkFree(state: LogState, rack: string, window: Window): void {
  const rival = [...state.active.values()].find(
    (other) => other.context.rack === rack && clashes(window, heldWindow(other)),
  );
  if (!rival && !wasJustSampled(state, rack, window)) return;
  throw new RackscopeError(
    "rack-busy",
    `${rival ? `Capture ${rival.context.captureId}` : "Another capture"} already holds rack "${rack}" at that time.`,
    "Choose another start, or give none to queue behind it.",
  );
}

export function checkNotPaused({ paused }: LogState): void {
  if (!paused) return;
  throw new RackscopeError(
    "paused",
    `Sampling has been paused since ${formatTime(paused.atUs)}${paused.by ? `, by ${paused.by}` : ""}${paused.reason ? `: ${paused.reason}` : "."}`,
    "`rackscope resume` allows it again.",
  );
}

export function keyInUse(): UsageError {
  return new UsageError("That key was used for a different request.", "Give each request a key of its own.");
}

export function progressOf({ value, context }: Capture): CaptureProgress {
  const { captureId, rack, grid, outstanding, samples } = context;
  const startUs = context.window?.startUs ?? context.askedStartUs;
  return {
    captureId,
    rack,
    status: value === "queued" || value === "sampling" ? value : "reporting",
    start: startUs === null ? null : formatTime(startUs),
    ...grid,
    hosts: outstanding.length + samples.length,
    armed: outstanding.filter(({ armed, refusal }) => armed && !refusal).length + samples.length,
    refused: outstanding.filter(({ refusal }) => refusal).length,
    delivered: samples.length,
  };
}
