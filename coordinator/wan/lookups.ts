// The parts of an answer, each read from the tables.

import { OTHER } from "../../base/names.ts";
import type { Reading } from "../../correlator/wan/counters.ts";
import type { CoverageFacts, Reporter } from "../../correlator/wan/coverage.ts";
import type { HostTotals } from "../../correlator/wan/reconcile.ts";
import { MAX_STACKS, type SeriesCell } from "../../correlator/wan/series.ts";
import { overlapUs, type Span } from "../../correlator/wan/spans.ts";
import type { WanKey, WanQuery, WanRow, WanUsage } from "../../events/wan/usage.ts";
import {
  COLUMNS,
  type Filters,
  FROM_SITE,
  hostTotalsSql,
  inSites,
  matching,
  parametersOf,
  type Scope,
  TO_SITE,
  touching,
  unmatchedSql,
  usageSql,
  within,
} from "./usage-sql.ts";
import type { View } from "./view.ts";

const MAX_CANDIDATES = 20;
const MAX_UNMATCHED = 20;
/** A misnamed service goes on logging, so the end of a long range is enough to find it. */
const UNMATCHED_US = 900_000_000;

type ByDirection<Row> = (Row & { egress: boolean })[];

/** A transfer's two ends stay together, in the order and under the limit. */
export async function readRows(
  view: View,
  scope: Scope,
  query: WanQuery,
): Promise<Pick<WanUsage, "rows" | "truncated">> {
  const keys = [...query.by.map((key) => `"${key}"`), "fromSite", "toSite"].join(", ");
  const named = query.by.map((key) => `${COLUMNS[key]} AS "${key}", `).join("");
  const peerHost = query.by.includes("peer")
    ? "if(min(peer_host) = max(peer_host), min(peer_host), NULL) AS peerHost,"
    : "";
  const order = `ORDER BY greatest(sent, received) DESC, ${keys}`;
  // One end of a link measures each direction as either sent or received, and each direction has its own limit.
  const byDirection = query.link !== undefined;
  const most = byDirection
    ? `QUALIFY row_number() OVER (PARTITION BY sent > 0 ${order}) <= ${query.limit + 1} ${order}`
    : `${order} LIMIT ${query.limit + 1}`;
  const transfers = await view.select<Omit<WanRow, "measuredAt" | "bytes"> & { sent: number; received: number }>(
    `FROM (SELECT ${named} ${peerHost} ${FROM_SITE} AS fromSite, ${TO_SITE} AS toSite,
       sum(if(egress, bytes, 0)) AS sent, sum(if(egress, 0, bytes)) AS received
     FROM (${usageSql(view, scope, query.by, query)}) WHERE bytes > 0
     GROUP BY ALL) ${most}`,
    parametersOf(scope, query),
  );
  const counts = { sent: 0, others: 0 };
  const kept = transfers.filter(({ sent }) => counts[byDirection && sent > 0 ? "sent" : "others"]++ < query.limit);
  const rows = kept.flatMap(({ sent, received, ...transfer }) => [
    { ...transfer, measuredAt: transfer.fromSite, bytes: sent },
    { ...transfer, measuredAt: transfer.toSite, bytes: received },
  ]);
  return { rows: rows.filter(({ bytes }) => bytes > 0), truncated: transfers.length > kept.length };
}

export function readSeries(
  view: View,
  scope: Scope,
  key: WanKey,
  filters: Filters,
  stepUs: number,
): Promise<ByDirection<SeriesCell>> {
  return view.select(
    `SELECT if(place <= ${MAX_STACKS}, label, '${OTHER}') AS name, step, egress, greatest(0, sum(bytes)) AS bytes FROM (
       SELECT *, dense_rank() OVER (PARTITION BY egress ORDER BY total DESC, label) AS place FROM (
         SELECT ${COLUMNS[key]} AS label, step, egress, bytes, sum(bytes) OVER (PARTITION BY ${COLUMNS[key]}, egress) AS total
         FROM (${usageSql(view, scope, [key], filters, stepUs)})) WHERE total > 0)
     GROUP BY ALL`,
    parametersOf(scope, filters),
  );
}

export function readHostTotals(view: View, scope: Scope): Promise<ByDirection<HostTotals>> {
  return view.select(hostTotalsSql(view, scope), parametersOf(scope));
}

export function readCandidates(view: View, scope: Scope, { host }: Filters): Promise<WanUsage["candidates"]> {
  return view.select(
    `SELECT host, task, username AS "user", sum(${within(scope, "active_us")}) AS activeUs FROM ${view.table("candidates")}
     WHERE ${touching(scope.range)} AND ${inSites(scope)} AND ${matching({ host })}
     GROUP BY ALL ORDER BY activeUs DESC, host, task LIMIT ${MAX_CANDIDATES}`,
    parametersOf(scope, { host }),
  );
}

/** Telemetry from after `dueUs` may only be ahead of its host's periods. */
export function readUnmatched(view: View, range: Span, dueUs: number): Promise<WanUsage["unmatchedTelemetry"]> {
  const endUs = Math.min(range.endUs, dueUs);
  const span = { startUs: Math.max(range.startUs, endUs - UNMATCHED_US), endUs };
  return view.select(`${unmatchedSql(view, span)} ORDER BY ALL LIMIT ${MAX_UNMATCHED}`);
}

/** In order. */
export function readReadings(view: View, link: string, range: Span): Promise<Reading[]> {
  return view.select(
    `SELECT start_us AS startUs, end_us AS endUs, in_bytes AS inBytes, out_bytes AS outBytes,
       bits_per_second AS bitsPerSecond
     FROM ${view.table("readings")} WHERE link = $link AND ${touching(range)} ORDER BY start_us`,
    { link },
  );
}

export async function readLastReadingUs(view: View, link: string, nowUs: number): Promise<number | null> {
  const sql = `SELECT max(end_us) AS us FROM ${view.table("readings")} WHERE link = $link AND end_us <= ${nowUs}`;
  const [row] = await view.select<{ us: number | null }>(sql, { link });
  return row?.us ?? null;
}

/** Periods that end by this time may have been rolled up. It is 0 where none ends after `sinceUs`. */
export async function readRolledUntilUs(view: View, sinceUs: number): Promise<number> {
  const [row] = await view.select<{ us: number | null }>(
    `SELECT max(end_us) AS us FROM ${view.rolled("coverage")} WHERE end_us > ${sinceUs}`,
  );
  return row?.us ?? 0;
}

export async function countUsageRows(view: View, { startUs, endUs }: Span): Promise<number> {
  const sql = `SELECT count(*) AS n FROM ${view.table("usage")} WHERE start_us BETWEEN ${startUs} AND ${endUs}`;
  const [row] = await view.select<{ n: number }>(sql);
  return row?.n ?? 0;
}

/** The hosts that have reported since a time, and the expected ones that ever have. Older periods are read only for few. */
export async function readReporters(view: View, sinceUs: number, expected: Set<string>): Promise<Reporter[]> {
  const read = (where: string, hosts: string[] = []): Promise<Omit<Reporter, "expected">[]> =>
    view.select(
      `SELECT host, arg_max(site, end_us) AS site, min(start_us) AS startUs, max(end_us) AS endUs
       FROM ${view.table("coverage")} WHERE ${where} GROUP BY host`,
      { hosts },
    );
  const found = new Map((await read(`end_us > ${sinceUs}`)).map((reporter) => [reporter.host, reporter]));
  const late = [...new Set([...expected, ...found.keys()])].filter(
    (host) => (found.get(host)?.startUs ?? Infinity) > sinceUs,
  );
  if (late.length > 0) for (const one of await read("host IN (SELECT unnest($hosts))", late)) found.set(one.host, one);
  return [...found.values()].map((reporter) => ({ ...reporter, expected: expected.has(reporter.host) }));
}

/** Sorting every host's periods would be slow, so it first finds the hosts whose periods fall short. */
export async function readHoles(view: View, range: Span, reporters: Reporter[]): Promise<CoverageFacts["holes"]> {
  const periods = `(FROM ${view.table("coverage")} WHERE ${touching(range)})`;
  const sums = await view.select<Span & { host: string; coveredUs: number }>(
    `SELECT host, min(start_us) AS startUs, max(end_us) AS endUs, sum(end_us - start_us) AS coveredUs
     FROM ${periods} GROUP BY host`,
  );
  const seen = new Map(sums.map((sum) => [sum.host, sum]));
  const atEdges = reporters
    .filter((reporter) => overlapUs(reporter, range) > 0)
    .flatMap(({ host, startUs, endUs }) => {
      const inRange = seen.get(host);
      if (!inRange) return [{ host, startUs, endUs }];
      return [
        { host, startUs, endUs: inRange.startUs },
        { host, startUs: inRange.endUs, endUs },
      ];
    });
  const hosts = sums.filter((sum) => sum.coveredUs < sum.endUs - sum.startUs).map(({ host }) => host);
  if (hosts.length === 0) return atEdges;
  const between = await view.select<Span & { host: string }>(
    `SELECT host, lag(end_us) OVER (PARTITION BY host ORDER BY start_us) AS startUs, start_us AS endUs FROM ${periods}
     WHERE host IN (SELECT unnest($hosts)) QUALIFY startUs < endUs`,
    { hosts },
  );
  return [...atEdges, ...between];
}
