// Answers `rackscope wan`.

import { RackscopeError, UsageError } from "../../base/errors.ts";
import { listed } from "../../base/wording.ts";
import type { Config } from "../../config/config.ts";
import { checkSite, type Link, suggestFrom } from "../../config/wan.ts";
import { type Reading, readingsFor } from "../../correlator/wan/counters.ts";
import { describeCoverage, dueUs, type Reporter } from "../../correlator/wan/coverage.ts";
import {
  balance,
  LINK_DIRECTIONS,
  type LinkDirection,
  peakUtilisation,
  routerTotal,
} from "../../correlator/wan/reconcile.ts";
import { seriesStepUs, stackedRates } from "../../correlator/wan/series.ts";
import { ceilTo, floorTo, overlapUs, type Span, spanTimes, uncovered } from "../../correlator/wan/spans.ts";
import { ROLLUP_US } from "../../events/wan/period.ts";
import type { Reconciliation, WanQuery, WanSeries, WanUsage } from "../../events/wan/usage.ts";
import {
  countUsageRows,
  readCandidates,
  readHoles,
  readHostTotals,
  readReadings,
  readReporters,
  readRolledUntilUs,
  readRows,
  readSeries,
  readUnmatched,
} from "./lookups.ts";
import type { Scope } from "./usage-sql.ts";
import type { View } from "./view.ts";

const DEFAULT_RANGE_US = 900_000_000;
/** A range with more is answered from roll-ups, so that no answer takes long. */
const MAX_DETAILED_ROWS = 1_000_000;
/** Each lengthens the SQL. Beyond this many, the range starts later. */
const MAX_SPANS = 64;

export interface UsageContext {
  config: Config;
  nowUs: number;
  /** The hosts that should be reporting. */
  expected: Set<string>;
  pollError(link: string): string | null;
}

/** The end of a link whose hosts are counted. */
interface LinkEnd {
  name: string;
  link: Link;
  sites: string[];
  remotes: string[];
  /** The direction of what those hosts send. */
  egress: LinkDirection;
}

export async function answerUsage(
  detailed: View,
  asked: WanQuery,
  context: UsageContext,
): Promise<Omit<WanUsage, "racksWithoutLedger">> {
  const { config, nowUs, expected } = context;
  const query = { ...asked, by: [...new Set(asked.by)] };
  const end = linkEnd(config, query);
  const sites = end?.sites ?? (query.site === undefined ? undefined : [checkSite(config.sites, query.site)]);
  for (const name of [query.fromSite, query.toSite]) if (name && !name.includes("*")) checkSite(config.sites, name);
  const askedRange = rangeOf(query, nowUs);
  const coarse = detailed.coarse();
  const view = (await countUsageRows(detailed, askedRange)) > MAX_DETAILED_ROWS ? coarse : detailed;
  const rolledUntilUs = await readRolledUntilUs(view, askedRange.startUs);
  const grainAt = (us: number): number => (us < rolledUntilUs ? ROLLUP_US : config.ledger.period);
  const { startUs, endUs } = askedRange;
  const wanted = { startUs: floorTo(startUs, grainAt(startUs)), endUs: ceilTo(endUs, grainAt(endUs)) };

  const everyone = await readReporters(coarse, wanted.startUs, expected);
  const reporters = everyone.filter(({ site }) => sites?.includes(site) ?? true);
  const due = dueUs(nowUs, config.ledger.period);
  const readings = end ? readingsFor(wanted, await readReadings(view, end.name, wanted), end.link.poll) : [];
  const comparable = end && comparableTime(wanted, readings, reporters, due, config.ledger.period);
  const scope: Scope = { range: wanted, spans: [wanted], ...comparable, sites, remotes: end?.remotes };
  const { range } = scope;

  const known = new Set(everyone.map(({ host }) => host));
  const strangers = [...expected].filter((host) => !known.has(host));
  const holes = await readHoles(coarse, range, reporters);
  const compared = comparable ? readings : [];
  return {
    ...spanTimes(range),
    ...describeCoverage({ range, dueUs: due, reporters, strangers, holes, reconciling: comparable !== undefined }),
    by: query.by,
    ...(await readRows(view, scope, query)),
    candidates: await readCandidates(view, scope, query),
    unmatchedTelemetry: await readUnmatched(view, range, due),
    link: end ? await reconcile(view, scope, end, compared, context.pollError(end.name)) : null,
    series: end ? await seriesOf(view, scope, end, compared, query, grainAt(range.startUs)) : null,
  };
}

function rangeOf({ sinceUs, untilUs }: WanQuery, nowUs: number): Span {
  const toUs = Math.min(untilUs ?? nowUs, nowUs);
  const fromUs = sinceUs ?? Math.max(0, toUs - DEFAULT_RANGE_US);
  if (fromUs >= toUs) throw new UsageError("The time range is empty.", "Give a start in the past, before the end.");
  return { startUs: fromUs, endUs: toUs };
}

function linkEnd(config: Config, { link: name, site, series }: WanQuery): LinkEnd | undefined {
  if (name === undefined) {
    if (series) throw new UsageError("A series is of one link.", "Name the link too.");
    return undefined;
  }
  const link = config.links.get(name);
  if (!link) {
    const remedy = suggestFrom("links", name, [...config.links.keys()]);
    throw new RackscopeError("unknown-link", `There is no link "${name}".`, remedy);
  }
  const { from, to } = link;
  if (site === undefined || site === from) return { name, link, sites: [from], remotes: to, egress: "out" };
  if (to.includes(site)) return { name, link, sites: to, remotes: [from], egress: "in" };
  throw new UsageError(`"${site}" is not an end of ${name}.`, `Its ends are ${listed([from, ...to], 10)}.`);
}

/**
 * The part of a range that the router has readings for, up to where the punctual hosts have reported. Anything more
 * would show as unexplained or as excess. Undefined where there is none.
 */
function comparableTime(
  wanted: Span,
  readings: Reading[],
  reporters: Reporter[],
  due: number,
  periodUs: number,
): Pick<Scope, "range" | "spans"> | undefined {
  const read = uncovered(uncovered(readings, wanted), wanted).slice(-MAX_SPANS);
  const reportedUs = reporters.reduce(
    (least, { endUs }) => (endUs >= due ? Math.min(least, endUs) : least),
    wanted.endUs,
  );
  const startUs = ceilTo(read[0]?.startUs ?? 0, periodUs);
  const range = { startUs, endUs: floorTo(Math.min(read.at(-1)?.endUs ?? 0, reportedUs), periodUs) };
  if (!read.some((span) => overlapUs(span, range) > 0)) return undefined;
  return { range, spans: uncovered(uncovered(read, range), range) };
}

async function reconcile(
  view: View,
  scope: Scope,
  end: LinkEnd,
  readings: Reading[],
  pollError: string | null,
): Promise<Reconciliation> {
  const totals = await readHostTotals(view, scope);
  const idle = { attributedBytes: 0, portBytes: 0, packets: 0 };
  return {
    name: end.name,
    measuredAt: end.sites,
    bitsPerSecond: readings.at(-1)?.bitsPerSecond ?? end.link.speed ?? null,
    directions: LINK_DIRECTIONS.map((direction) => {
      const hosts = totals.find(({ egress }) => egress === (direction === end.egress)) ?? idle;
      const terms = balance(end.link, direction, hosts, routerTotal(readings, direction, scope.range));
      return { ...terms, peakUtilisation: peakUtilisation(end.link, readings, direction) };
    }),
    routerGaps: uncovered(readings, scope.range).map(spanTimes),
    pollError,
  };
}

async function seriesOf(
  view: View,
  scope: Scope,
  end: LinkEnd,
  readings: Reading[],
  query: WanQuery,
  grainUs: number,
): Promise<WanSeries | null> {
  if (!query.series) return null;
  const stepUs = seriesStepUs(scope.range, grainUs);
  const cells = await readSeries(view, scope, query.series, query, stepUs);
  const directions = LINK_DIRECTIONS.map((direction) => {
    const own = cells.filter(({ egress }) => egress === (direction === end.egress));
    return stackedRates({ ...scope, stepUs }, own, readings, direction);
  });
  return { stepUs, directions };
}
