// Turns samples of a router's octet counters into bytes over time.
import type { Span } from "./spans.ts";

/** A value that stays the same for this long is an idle link's, not a cached one. */
const MAX_CACHE_US = 30_000_000;
/** How far a counter may lag, and an uptime stray from the poller's clock. */
const SLACK_US = 5_000_000;
const TICK_US = 10_000;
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
  bitsPerSecond: number | null;
}

export interface Reading extends Span {
  inBytes: number;
  outBytes: number;
  bitsPerSecond: number | null;
}

/** After `cached`, keep the older sample as the baseline. After the others, the newer. */
export type CounterStep = { kind: "reading"; reading: Reading } | { kind: "cached" } | { kind: "gap"; why: string };

export function counterStep(before: CounterSample, after: CounterSample): CounterStep {
  const { width, bitsPerSecond } = after;
  const elapsedUs = after.atUs - before.atUs;
  // Until a clock that stepped back has caught up, a reading would cover time that already has one.
  if (elapsedUs <= 0) return { kind: "cached" };
  if (before.epoch !== after.epoch || before.width !== width) return { kind: "gap", why: "The counters started anew." };
  const upForUs = ((after.uptimeTicks - before.uptimeTicks) >>> 0) * TICK_US;
  if (Math.abs(upForUs - elapsedUs) > SLACK_US + elapsedUs / 100) return { kind: "gap", why: "The router restarted." };

  const mostBytes = (forUs: number): number => ((bitsPerSecond ?? FASTEST_BITS_PER_SECOND) / 8) * (forUs / 1e6);
  const unchanged = before.inOctets === after.inOctets && before.outOctets === after.outOctets;
  if (unchanged && elapsedUs < MAX_CACHE_US) return { kind: "cached" };
  if (!unchanged && mostBytes(elapsedUs) >= 2 ** width) {
    const why = 'A 32-bit counter may have wrapped unseen. Set the link\'s "speed", and a shorter "poll".';
    return { kind: "gap", why };
  }
  const [inBytes, outBytes] = (["inOctets", "outOctets"] as const).map((counter) => {
    const change = BigInt(after[counter]) - BigInt(before[counter]);
    const bytes = Number(BigInt.asUintN(width, change));
    // A fall is a wrap only if the link could have carried that much. The same goes for a rise from 0, which some
    // routers answer while a line card restarts.
    return (change >= 0n && before[counter] !== "0") || bytes <= mostBytes(2 * elapsedUs + SLACK_US)
      ? bytes
      : undefined;
  });
  if (inBytes === undefined || outBytes === undefined) return { kind: "gap", why: "The counters were cleared." };
  return { kind: "reading", reading: { startUs: before.atUs, endUs: after.atUs, inBytes, outBytes, bitsPerSecond } };
}

/**
 * A reading that spans an outage has the right total, but says nothing of when its bytes moved. So it counts only in a
 * range that holds all of it.
 */
export function readingsFor(range: Span, readings: readonly Reading[], pollUs: number): Reading[] {
  return readings.filter(
    ({ startUs, endUs }) =>
      endUs - startUs <= MAX_CACHE_US + 3 * pollUs || (startUs >= range.startUs && endUs <= range.endUs),
  );
}
