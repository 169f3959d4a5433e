import type { Logger } from "../../base/logger.ts";
import type { KernelClocks } from "../../bpf/types.ts";
import { askChrony, type ChronyAnswer } from "./chrony.ts";
import { askPtp } from "./ptp.ts";
import { type ChronyState, type Moment, readingOf, statedReading } from "./reading.ts";
import { ServerBound } from "./server-bound.ts";
import { probeServer } from "./server-probe.ts";

export interface ClockOptions {
  /** A stated bound, in microseconds. No time daemon is then asked. */
  clockError?: number;
  chronyAddress?: string;
}

export interface ClockMonitor {
  /** From the cache. */
  now(): Moment;
  /** Asks chrony in the background, unless it was asked a moment ago. */
  refresh(): void;
  stop(): void;
}

const FIRST_POLL_MS = 1000;
/** Each poll starts a process, which is most of what an idle agent costs. */
const LAST_POLL_MS = 32_000;
const FRESH_MS = 3000;
/** An offset that moves by this much between polls is being slewed, and is soon out of date. */
const MOVING_US = 250;

/** Resolves after chrony's first answer, or its timeout. */
export async function watchClock(
  options: ClockOptions,
  readClocks: () => KernelClocks,
  log: Logger,
): Promise<ClockMonitor> {
  const { clockError, chronyAddress } = options;
  if (clockError !== undefined) {
    return { now: () => ({ clocks: readClocks(), reading: statedReading(clockError) }), refresh() {}, stop() {} };
  }
  let state: ChronyState = { status: "absent", last: null };
  let status = "synchronised";
  let periodMs = FIRST_POLL_MS / 2;
  let askedMs = 0;
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;
  const ownBound = new ServerBound((address) => probeServer(address, readClocks));

  function now(): Moment {
    const clocks = readClocks();
    return { clocks, reading: readingOf(state, clocks), frequencyPpm: state.last?.tracking.frequencyPpm };
  }

  async function ask(): Promise<ChronyAnswer> {
    const answer = await askChrony(chronyAddress);
    const tracking = answer.status === "absent" || answer.status === "unsynchronised" ? await askPtp(readClocks) : null;
    return tracking ? { status: "tracking", tracking } : answer;
  }

  async function poll(): Promise<void> {
    clearTimeout(timer);
    askedMs = performance.now();
    // Starting a process can fail on a host that is short of memory. The cache then ages, and its bound with it.
    const answer = await ask().catch(() => ({ status: "hung" as const }));
    const fresh = answer.status === "tracking" ? { tracking: answer.tracking, at: readClocks() } : null;
    if (fresh && !stopped) fresh.tracking.server ??= await ownBound.of(fresh.tracking, fresh.at).catch(() => null);
    if (stopped) return;
    const before = state.last;
    state = { status: answer.status, last: answer.status === "hung" ? before : fresh };
    const { reading } = now();
    const moving = before && fresh && Math.abs(fresh.tracking.offsetUs - before.tracking.offsetUs) > MOVING_US;
    periodMs = moving || reading.status !== status ? FIRST_POLL_MS : Math.min(periodMs * 2, LAST_POLL_MS);
    if (reading.status !== status) {
      log[reading.status === "synchronised" ? "info" : "warn"](
        { clock: reading },
        `${fresh?.tracking.byPtp ? "ptp4l" : "chrony"} is ${reading.status}`,
      );
    }
    status = reading.status;
    clearTimeout(timer);
    timer = setTimeout(poll, periodMs).unref();
  }

  await poll();
  return {
    now,
    refresh() {
      if (performance.now() - askedMs > FRESH_MS) void poll();
    },
    stop() {
      stopped = true;
      clearTimeout(timer);
    },
  };
}
