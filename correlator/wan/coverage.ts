// Which hosts have reported which times.
import { compareNames } from "../../base/names.ts";
import { formatTime } from "../../base/units.ts";
import type { Gap, WanUsage } from "../../events/wan/usage.ts";
import { type Span, spanTimes } from "./spans.ts";

const MAX_GAPS = 1000;
const DELIVERY_US = 3_000_000;

/** From the start of a host's first period to the end of its last. */
export interface Reporter extends Span {
  host: string;
  site: string;
  /** It is on the roster, in a rack that keeps a ledger. */
  expected: boolean;
}

/** A host whose last period ended before this is overdue. */
export function dueUs(nowUs: number, periodUs: number): number {
  return nowUs - 2 * periodUs - DELIVERY_US;
}

export interface CoverageFacts {
  range: Span;
  dueUs: number;
  reporters: Reporter[];
  /** Expected hosts that have never reported. */
  strangers: string[];
  /** The times in the range between two periods of one host. */
  holes: (Span & { host: string })[];
  /** Against a router's counter, the time before a host's first period is a gap too. */
  reconciling: boolean;
}

type Coverage = Pick<WanUsage, "completeUntil" | "reportingHosts" | "hostsWithGaps" | "gaps">;

export function describeCoverage(facts: CoverageFacts): Coverage {
  const { range, reporters } = facts;
  const sites = new Map(reporters.map(({ host, site }) => [host, site]));
  const gaps: (Span & Pick<Gap, "host" | "kind">)[] = [];
  const add = (host: string, kind: Gap["kind"], fromUs: number, toUs: number): void => {
    const [startUs, endUs] = [Math.max(fromUs, range.startUs), Math.min(toUs, range.endUs)];
    if (endUs > startUs) gaps.push({ host, kind, startUs, endUs });
  };
  for (const host of facts.strangers) add(host, "not-started", range.startUs, range.endUs);
  for (const { host, startUs, endUs } of facts.holes) if (sites.has(host)) add(host, "missing", startUs, endUs);
  for (const { host, startUs, endUs, expected } of reporters) {
    if (facts.reconciling) add(host, "not-started", range.startUs, startUs);
    if (expected && endUs < facts.dueUs) add(host, "overdue", endUs, range.endUs);
  }

  const reporting = reporters.filter(({ startUs, endUs }) => endUs > range.startUs && startUs < range.endUs);
  const awaited = reporters.filter(({ expected }) => expected);
  const newestUs = reporting.reduce((newest, { endUs }) => Math.max(newest, endUs), 0);
  const completeUs = awaited.reduce((oldest, { endUs }) => Math.min(oldest, endUs), Math.min(range.endUs, newestUs));
  const length = ({ startUs, endUs }: Span): number => endUs - startUs;
  return {
    completeUntil: completeUs > range.startUs ? formatTime(completeUs) : null,
    reportingHosts: reporting.length,
    hostsWithGaps: new Set(gaps.map(({ host }) => host)).size,
    gaps: gaps
      .sort((a, b) => length(b) - length(a) || compareNames(a.host, b.host))
      .slice(0, MAX_GAPS)
      .map((gap) => ({ host: gap.host, site: sites.get(gap.host) ?? null, ...spanTimes(gap), kind: gap.kind })),
  };
}
