import type { Balance } from "../../events/wan/usage.ts";
import type { Reading } from "./counters.ts";
import { overlapUs, type Span } from "./spans.ts";

/** The part of a configured link that the arithmetic needs. */
interface Link {
  from: string;
  to: string[];
  framing: number;
  saturatedAbove: number;
  saturatedFor: number;
}

/** As the router's site sees them. */
export const LINK_DIRECTIONS = ["out", "in"] as const;
export type LinkDirection = (typeof LINK_DIRECTIONS)[number];

/** What the hosts at one end counted in one direction. */
export interface HostTotals {
  attributedBytes: number;
  portBytes: number;
  packets: number;
}

export interface RouterTotal {
  bytes: number;
  coveredUs: number;
  utilisation: number | null;
}

/** A reading that is partly in the range counts in proportion. Null where none is in it. */
export function routerTotal(readings: readonly Reading[], direction: LinkDirection, range: Span): RouterTotal | null {
  let [bytes, coveredUs, capacityBytes] = [0, 0, 0];
  for (const reading of readings) {
    const withinUs = overlapUs(reading, range);
    if (withinUs === 0) continue;
    bytes += reading[`${direction}Bytes`] * (withinUs / (reading.endUs - reading.startUs));
    coveredUs += withinUs;
    capacityBytes += ((reading.bitsPerSecond ?? Number.NaN) / 8) * (withinUs / 1e6);
  }
  if (coveredUs === 0) return null;
  return { bytes: Math.round(bytes), coveredUs, utilisation: capacityBytes > 0 ? bytes / capacityBytes : null };
}

export function balance(
  link: Link,
  direction: LinkDirection,
  hosts: HostTotals,
  router: RouterTotal | null,
): Omit<Balance, "peakUtilisation"> {
  const { attributedBytes, portBytes, packets } = hosts;
  const unattributedBytes = Math.max(0, portBytes - attributedBytes);
  const framingBytes = packets * link.framing;
  const restBytes = router && router.bytes - attributedBytes - unattributedBytes - framingBytes;
  return {
    fromSites: direction === "out" ? [link.from] : link.to,
    toSites: direction === "out" ? link.to : [link.from],
    routerBytes: router?.bytes ?? null,
    attributedBytes,
    unattributedBytes,
    framingBytes,
    unexplainedBytes: restBytes === null ? null : Math.max(0, restBytes),
    excessBytes: restBytes === null ? null : Math.max(0, -restBytes),
    utilisation: router?.utilisation ?? null,
  };
}

/** A saturated direction stays so until it falls well below the threshold, so that one episode is one event. */
const CLEAR_SHARE = 0.8;

/** The mean over the link's `saturatedFor` up to its last reading, or null where the readings do not cover that. */
export function recentUtilisation(link: Link, readings: readonly Reading[], direction: LinkDirection): number | null {
  const endUs = readings.at(-1)?.endUs ?? 0;
  const total = routerTotal(readings, direction, { startUs: endUs - link.saturatedFor, endUs });
  return total?.coveredUs === link.saturatedFor ? total.utilisation : null;
}

export function peakUtilisation(link: Link, readings: readonly Reading[], direction: LinkDirection): number | null {
  let peak: number | null = null;
  let first = 0;
  for (const [last, { endUs }] of readings.entries()) {
    while ((readings[first]?.endUs ?? endUs) <= endUs - link.saturatedFor) first++;
    const utilisation = recentUtilisation(link, readings.slice(first, last + 1), direction);
    if (utilisation !== null) peak = Math.max(peak ?? 0, utilisation);
  }
  return peak;
}

export function isSaturated(link: Link, utilisation: number | null, was: boolean): boolean {
  return utilisation === null ? was : utilisation >= link.saturatedAbove * (was ? CLEAR_SHARE : 1);
}
