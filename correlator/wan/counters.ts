// Turns samples of a router's octet counters into bytes over time.
import type { Span } from "./spans.ts";

/** A reading that is longer than this and three polls spans an outage. */
export const MAX_READING_US = 30_000_000;
/** How far a counter may lag, and an uptime stray from the poller's clock. */
const SLACK_US = 5_000_000;
export const TICK_US = 10_000;
/** The longest that a router caches its counters. */
const MAX_LAG_US = 300_000_000;
/** Routers refresh at least every five minutes. */
export const MAX_REFRESH_US = 330_000_000;
/** Routers count framing in different ways. */
const LINE_MARGIN = 1.05;
const FASTEST_BITS_PER_SECOND = 1e14;

export interface CounterSample {
  atUs: number;
  /** Changes when the counters are another series: another router or interface, or a discontinuity that it declares. */
  epoch: string;
  uptimeTicks: number;
  width: 32 | 64;
  /** In decimal, since they pass 2^53. */
  inOctets: string;
  outOctets: string;
  /** The router's other counters have moved since these did, so the link is not idle. */
  behind?: boolean;
  bitsPerSecond: number | null;
  /** The most that the interface can count, where its port is faster than the link. */
  portBitsPerSecond?: number;
}

export interface Reading extends Span {
  inBytes: number;
  outBytes: number;
  bitsPerSecond: number | null;
}

/** `early`: the clock stepped back a little, and a reading would cover time that already has one. */
export type CounterStep = { kind: "reading"; reading: Reading } | { kind: "early" } | { kind: "gap"; why: string };

export function sameCounts(a: CounterSample, b: CounterSample): boolean {
  return a.inOctets === b.inOctets && a.outOctets === b.outOctets;
}

/** A device's uptime has not kept up with the time between two polls. */
export function hasRestarted(beforeTicks: number, afterTicks: number, elapsedUs: number): boolean {
  const upForUs = ((afterTicks - beforeTicks) >>> 0) * TICK_US;
  return Math.abs(upForUs - elapsedUs) > SLACK_US + elapsedUs / 100;
}

export function counterStep(before: CounterSample, after: CounterSample, pollUs = 0): CounterStep {
  const { width, bitsPerSecond } = after;
  const gap = (why: string): CounterStep => ({ kind: "gap", why });
  const elapsedUs = after.atUs - before.atUs;
  if (elapsedUs < -SLACK_US) return gap("The coordinator's clock was set back.");
  if (elapsedUs <= 0) return { kind: "early" };
  if (before.epoch !== after.epoch || before.width !== width) return gap("The counters started anew.");
  if (hasRestarted(before.uptimeTicks, after.uptimeTicks, elapsedUs)) return gap("The router restarted.");

  const bytesAt = (rate: number | null, forUs: number): number =>
    ((rate ?? FASTEST_BITS_PER_SECOND) / 8) * (forUs / 1e6);
  if (!sameCounts(before, after) && bytesAt(bitsPerSecond, elapsedUs) >= 2 ** width) {
    return gap('A 32-bit counter may have wrapped unseen. Set the link\'s "speed", and a shorter "poll".');
  }
  const withLagUs = LINE_MARGIN * (elapsedUs + Math.min(Math.max(pollUs, SLACK_US), MAX_LAG_US));
  const moved = { inOctets: 0, outOctets: 0 };
  for (const counter of ["inOctets", "outOctets"] as const) {
    const change = BigInt(after[counter]) - BigInt(before[counter]);
    moved[counter] = Number(BigInt.asUintN(width, change));
    // A fall is a wrap only if the link could have carried that much. The same goes for a rise from 0, which some
    // routers answer while a line card restarts.
    const cleared = change < 0n || before[counter] === "0";
    if (moved[counter] <= bytesAt((!cleared && after.portBitsPerSecond) || bitsPerSecond, withLagUs)) continue;
    return gap(
      cleared
        ? "The counters were cleared."
        : 'A counter rose faster than the link can carry. If it goes on, set the link\'s "speed".',
    );
  }
  const { inOctets: inBytes, outOctets: outBytes } = moved;
  return { kind: "reading", reading: { startUs: before.atUs, endUs: after.atUs, inBytes, outBytes, bitsPerSecond } };
}

/**
 * A reading that spans an outage has the right total, but says nothing of when its bytes moved. So it counts only in a
 * range that holds all of it.
 */
export function readingsFor(range: Span, readings: readonly Reading[], pollUs: number): Reading[] {
  return readings.filter(
    ({ startUs, endUs }) =>
      endUs - startUs <= MAX_READING_US + 3 * pollUs || (startUs >= range.startUs && endUs <= range.endUs),
  );
}
