// Which episodes get a capture. A rack has a cooldown and the fleet has a budget, and within them the worst go first.
// Only those with a chance wait in the log, so that it grows with the budget and not with the fleet's troubles.

import { compareNames } from "../../base/names.ts";
import type { Config } from "../../config/config.ts";
import { EPISODE_US } from "../../events/agent/recorder.ts";
import type { Episode, PassReason } from "../../events/log/episode.ts";
import { isAhead, spentLately } from "../../state-machines/episodes.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import { recorderOf } from "../agents/settings.ts";

/** So that a person's capture never has more than a few racks' sample sets ahead of it. */
export const TRIGGERED_AT_ONCE = 8;
export const MAX_WAIT_US = 300_000_000;
const MIN_WAITING = 16;
const MAX_WAITING = 1024;

/** One that is not in the log yet has no `raisedAtUs`. */
export type Candidate = Episode & { raisedAtUs?: number };

export class Budget {
  readonly #state: LogState;
  readonly #config: Config;
  readonly #nowUs: number;

  constructor(state: LogState, config: Config, nowUs: number) {
    this.#state = state;
    this.#config = config;
    this.#nowUs = nowUs;
  }

  /** How many triggered captures may start now. */
  room(): number {
    const { active, episodes } = this.#state;
    const running = [...active.values()].filter(({ context }) => context.trigger && context.published === 0).length;
    const left = (this.#config.recorder?.budget ?? 0) - spentLately(episodes, this.#nowUs).length;
    return Math.min(left, TRIGGERED_AT_ONCE - running);
  }

  isCooling(rack: string): boolean {
    return this.#coolsAtUs(rack) > this.#nowUs;
  }

  /** Why it cannot be captured whatever the budget, or null. */
  bar({ rack, atUs }: Candidate): PassReason | null {
    if (this.#state.paused) return "paused";
    const recorder = recorderOf(this.#config, rack);
    const forgottenUs = this.#state.episodes.racks.get(rack)?.forgottenUs ?? null;
    const mayBeCaptured = forgottenUs !== null && !isAhead(forgottenUs, this.#nowUs) && atUs < forgottenUs + EPISODE_US;
    const isHeld = recorder && atUs > this.#nowUs - recorder.keep && !isAhead(atUs, this.#nowUs);
    return isHeld && !mayBeCaptured && this.#state.racks.has(rack) ? null : "not-recorded";
  }

  /** Gives the reason for each candidate that may not wait. */
  passOver(candidates: Candidate[]): Map<Candidate, PassReason> {
    const { budget = 0, cooldown = 0, keep = 0 } = this.#config.recorder ?? {};
    let places = Math.min(Math.max(2 * budget, MIN_WAITING), MAX_WAITING);
    const racks = new Set<string>();
    const passed = new Map<Candidate, PassReason>();
    for (const candidate of candidates.toSorted(worstFirst)) {
      const { rack, atUs, raisedAtUs = this.#nowUs } = candidate;
      // It gives up a little before the recorders drop its window.
      const givesUpUs = Math.min(raisedAtUs + MAX_WAIT_US, atUs + keep - 3 * EPISODE_US);
      const isBehind = cooldown > 0 && racks.has(rack);
      const mayWait = places > 0 && !isBehind && Math.max(this.#coolsAtUs(rack), this.#nowUs) < givesUpUs;
      const reason = this.bar(candidate) ?? (mayWait ? null : isBehind || this.isCooling(rack) ? "cooldown" : "budget");
      if (reason) passed.set(candidate, reason);
      else {
        racks.add(rack);
        places--;
      }
    }
    return passed;
  }

  #coolsAtUs(rack: string): number {
    const capturedAtUs = this.#state.episodes.racks.get(rack)?.capturedAtUs;
    const cooldown = this.#config.recorder?.cooldown ?? 0;
    return capturedAtUs === undefined || cooldown === 0 || isAhead(capturedAtUs, this.#nowUs)
      ? 0
      : capturedAtUs + cooldown;
  }
}

/** Of two that are as bad, the older keeps its place. */
export function worstFirst(a: Episode, b: Episode): number {
  return b.lostPackets - a.lostPackets || a.atUs - b.atUs || compareNames(a.rack, b.rack);
}
