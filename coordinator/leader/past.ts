// A window that has begun cannot be armed, but the rack's recorders may hold it.

import { UsageError } from "../../base/errors.ts";
import { formatDuration } from "../../base/units.ts";
import type { Config } from "../../config/config.ts";
import { isRecordable, RECORDER_INTERVAL_US } from "../../events/agent/recorder.ts";
import type { Window } from "../../events/samples/window.ts";
import { recorderOf } from "../agents/settings.ts";

/** The most that `recorder.keep` can be. Within it, each host says for itself what it holds. */
const MAX_PAST_US = 24 * 3600 * 1_000_000;

/** The window as the rack's recorders can give it, or null where they cannot. */
export function asRecorded(config: Config, rack: string, asked: Window): Window | null {
  const window = { ...asked, startUs: asked.startUs - (asked.startUs % RECORDER_INTERVAL_US) };
  return recorderOf(config, rack) && isRecordable(window) ? window : null;
}

/** Says why a window that has begun cannot be had. */
export function checkPast(config: Config, rack: string, window: Window, nowUs: number): void {
  const ago = `The start is ${formatDuration(nowUs - window.startUs)} in the past`;
  const recorder = recorderOf(config, rack);
  if (!recorder) {
    throw new UsageError(
      `${ago}, and rack "${rack}" does not record.`,
      "Give a start in the future, or none. To look back another time, add the rack to `recorder` in rackscope.yaml.",
    );
  }
  if (!asRecorded(config, rack, window)) {
    throw new UsageError(
      `${ago}, and the recorder has no buckets of ${formatDuration(window.intervalUs)}.`,
      "Choose buckets of a whole number of milliseconds.",
    );
  }
  if (nowUs - window.startUs > MAX_PAST_US) {
    throw new UsageError(
      `${ago}, and the recorder keeps ${formatDuration(recorder.keep)}.`,
      "Start at a later time. `rackscope captures` lists what was captured then.",
    );
  }
}
