// All that the agent's logic knows of the world, so that the fleet simulator can run it on virtual time.

import type { Clock } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import type { AgentSettings } from "../events/agent/messages.ts";
import type { NameRule } from "../events/agent/name-rules.ts";
import type { BurstTimes, Summary, Trigger } from "../events/agent/recorder.ts";
import type { ClockReading, Port, SampleSet } from "../events/samples/sample-set.ts";
import type { Window } from "../events/samples/window.ts";
import type { Bus } from "../transport/bus.ts";

export interface WindowSampler {
  ports(): Port[];
  /** The host's own, and its containers'. */
  addresses?(): string[];
  /** Hears the fleet's own rules for naming tasks. */
  namer?: { setRules(rules: NameRule[]): void } | null;
  /** Cached: it never waits for a time daemon. */
  clock(): ClockReading;
  /**
   * Called at most a second before the start, one window at a time. Resolves after the end, or rejects with an error
   * whose `code` becomes the refusal's. An abort frees the sampler at once, and the promise is then ignored.
   */
  sample(captureId: string, window: Window, signal: AbortSignal): Promise<SampleSet>;
}

/** The sample sets that the coordinator has not confirmed. It outlives the agent. */
export interface Spool {
  /** Resolves once the set is as safe as it can be made, and never rejects. It may push the oldest sets out. */
  put(captureId: string, bytes: Uint8Array): Promise<void>;
  /** Null where it was pushed out or damaged. Throws while the disk cannot be read. */
  get(captureId: string): Uint8Array | null;
  remove(captureId: string): void;
  /** Whether it is among the last few that were removed. */
  wasRemoved(captureId: string): boolean;
  /** Oldest first. */
  ids(): string[];
  bytes(): number;
}

/** What a recorder has to say unasked. */
export type RecorderNews =
  Omit<Trigger, "host" | "rack" | "triggerId"> | Omit<BurstTimes, "host" | "rack"> | Omit<Summary, "host" | "rack">;

/** `stopped` is configured but not sampling, as when it is paused or cannot attach. It may still hold the past. */
export type RecorderState = "off" | "stopped" | "recording";

export interface RecorderListener {
  news(news: RecorderNews): void;
  stateChanged(): void;
}

export interface Recorder {
  configure(settings: AgentSettings): void;
  state(): RecorderState;
  /**
   * Called READ_AFTER_US or more after the window's end, one at a time. Rejects with the code `not-recorded` where it
   * does not hold all of the window. `peers` makes it a sender's side: only the conversations with those addresses.
   */
  read(captureId: string, window: Window, peers?: string[]): Promise<SampleSet>;
  /** There is one listener. */
  listen(listener: RecorderListener): void;
  /** The triggers that no leader has confirmed. */
  triggers: Spool;
}

export interface AgentDeps {
  host: string;
  rack: string;
  nodeName?: string;
  /** The share of any hour that may be spent sampling, above 0 and up to 1. */
  dutyCycle: number;
  bus: Bus;
  clock: Clock;
  random: () => number;
  log: Logger;
  sampler: WindowSampler;
  spool: Spool;
  recorder?: Recorder;
  /** Hears of each welcome, and of each period that the coordinator has stored. */
  ledger?: { configure(settings: AgentSettings): void; confirm(startUs: number): void };
}

/** UTC as well as this host knows it. */
export function correctedNowUs({ clock, sampler }: Pick<AgentDeps, "clock" | "sampler">): number {
  return Math.round(clock.nowUs() + (sampler.clock().offsetUs ?? 0));
}
