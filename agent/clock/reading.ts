// From what chrony, ptp4l and the kernel say to a correction and its bound. Pure.
import type { KernelClocks } from "../../bpf/types.ts";
import type { ClockReading } from "../../events/samples/sample-set.ts";
import type { ChronyAnswer, Tracking } from "./chrony.ts";

export interface ChronyState {
  status: ChronyAnswer["status"];
  /** The newest tracking report, with the clocks when it came. It outlives a hang, but nothing else. */
  last: { tracking: Tracking; at: KernelClocks } | null;
}

export interface Moment {
  clocks: KernelClocks;
  reading: ClockReading;
  /** The oscillator's error, where chrony knows it. */
  frequencyPpm?: number;
}

const STALE_PERIODS = 8;
/** With polls under a second apart, a few discarded samples are no sign of trouble. */
const MIN_STALE_S = 4;
/** NTP's allowance for a clock that nothing corrects. */
export const FREE_RUNNING_PPM = 15;
/** Anything smaller may be the gap between reading two clocks. */
const MIN_STEP_US = 100;

/**
 * systemd-timesyncd and phc2sys set the kernel's maximum error to 0, however wrong the clock still is, and the kernel adds
 * 500 µs each second. Such a figure is no bound. One true bound in 500 looks the same, and is given up too.
 */
export function wasZeroed({ synchronised, maxErrorUs }: KernelClocks): boolean {
  return synchronised && maxErrorUs % 500 === 0;
}

export function statedReading(errorUs: number): ClockReading {
  return { source: "stated", status: "synchronised", offsetUs: null, errorUs, server: null };
}

export function readingOf({ status, last }: ChronyState, now: KernelClocks): ClockReading {
  if (!last) {
    const rest = { status: status === "tracking" ? "absent" : status, offsetUs: null, server: null } as const;
    return now.synchronised && !wasZeroed(now)
      ? { source: "kernel", errorUs: now.maxErrorUs, ...rest }
      : { source: "none", errorUs: null, ...rest };
  }
  const { tracking, at } = last;
  const sinceS = Number(now.monotonicNs - at.monotonicNs) / 1e9;
  const stale = tracking.ageS > Math.max(STALE_PERIODS * tracking.periodS, MIN_STALE_S);
  const freeRunningS = stale || status === "hung" ? tracking.ageS + sinceS : 0;
  const growthUs =
    tracking.driftPpm * sinceS + FREE_RUNNING_PPM * freeRunningS + slewUs(at, now, tracking.frequencyPpm);
  return widened(
    {
      // Released readers know no source for PTP.
      source: tracking.byPtp ? "kernel" : "chrony",
      status: status === "hung" ? "hung" : stale ? "stale" : "synchronised",
      offsetUs: Math.round(tracking.offsetUs - stepUs(at, now)),
      errorUs: tracking.errorUs,
      server: tracking.server,
    },
    growthUs,
  );
}

/** What a sample set says of its clock: the correction made at `start`, bounded by all that is known at `end`. */
export function windowReading(start: Moment, end: Moment): ClockReading {
  const { offsetUs } = start.reading;
  const steppedUs = Math.abs(stepUs(start.clocks, end.clocks));
  const status = steppedUs > 0 ? "stepped" : end.reading.status;
  const lostChrony = start.reading.source === "chrony" && end.reading.source !== "chrony";
  const { reading } = lostChrony || end.reading.errorUs === null ? start : end;
  // A newer reading shows how wrong the correction was.
  const revisedUs = Math.abs((reading.offsetUs ?? 0) - (offsetUs ?? 0));
  // A stated bound covers the steering of the daemon that keeps it.
  const slewedUs = reading.source === "stated" ? 0 : slewUs(start.clocks, end.clocks, end.frequencyPpm ?? 0);
  return widened({ ...reading, status, offsetUs }, Math.max(revisedUs, steppedUs) + slewedUs);
}

export function widened(reading: ClockReading, byUs: number): ClockReading {
  const { errorUs, server } = reading;
  return {
    ...reading,
    errorUs: errorUs === null ? null : Math.ceil(errorUs + byUs),
    server: server && { id: server.id, errorUs: Math.ceil(server.errorUs + byUs) },
  };
}

/** Only a step moves the real-time clock against the monotonic one. */
function stepUs(from: KernelClocks, to: KernelClocks): number {
  const movedUs = Number(to.realtimeNs - to.monotonicNs - (from.realtimeNs - from.monotonicNs)) / 1000;
  return Math.abs(movedUs) < MIN_STEP_US ? 0 : movedUs;
}

/** How far the clock was steered, beyond the steady correction that its oscillator needs. */
function slewUs(from: KernelClocks, to: KernelClocks, frequencyPpm: number): number {
  const rawUs = Number(to.rawNs - from.rawNs) / 1000;
  const steeredUs = Number(to.monotonicNs - from.monotonicNs) / 1000 - rawUs;
  // `chronyd -x` reports a frequency and corrects nothing.
  return Math.floor(Math.min(Math.abs(steeredUs), Math.abs(steeredUs + (rawUs * frequencyPpm) / 1e6)));
}
