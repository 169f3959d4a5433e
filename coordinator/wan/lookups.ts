// The parts of an answer, each read from the tables.
import type { Reading } from "../../correlator/wan/counters.ts";
import type { CoverageFacts, Reporter } from "../../correlator/wan/coverage.ts";
import type { HostTotals } from "../../correlator/wan/reconcile.ts";
import { MAX_STACKS, type SeriesCell } from "../../correlator/wan/series.ts";
import { overlapUs, type Span } from "../../correlator/wan/spans.ts";
import { OTHER } from "../../events/names.ts";
import type { WanKey, WanQuery, WanRow, WanUsage } from "../../events/wan.ts";
import type { View } from "./store.ts";
import { ROLLED } from "./tables.ts";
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
  usageSql,
  within,
} from "./usage-sql.ts";

const MAX_CANDIDATES = 20;

type ByDirection<Row> = (Row & { egress: boolean })[];

/** A transfer's two ends stay together, in the order and under the limit. */
export async function readRows(
  view: View,
  scope: Scope,
  query: WanQuery,
): Promise<Pick<WanUsage, "rows" | "truncated">> {
  const keys = [...query.by.map((key) => `"${key}"`), "fromSite", "toSite"].join(", ");
  const named = query.by.map((key) => `${COLUMNS[key]} AS "${key}", `).join("");
  const ranked = await view.select<WanRow & { place: number }>(
    `SELECT * EXCLUDE (peak), dense_rank() OVER (ORDER BY peak DESC, ${keys}) AS place FROM (
       SELECT *, max(bytes) OVER (PARTITION BY ${keys}) AS peak FROM (
         SELECT ${named} site AS measuredAt, ${FROM_SITE} AS fromSite, ${TO_SITE} AS toSite, bytes
         FROM (${usageSql(view, scope, query.by, query)}) WHERE bytes > 0))
     QUALIFY place <= ${query.limit + 1} ORDER BY place, measuredAt != fromSite`,
    parametersOf(scope, query),
  );
  const rows = ranked.filter(({ place }) => place <= query.limit).map(({ place: _, ...row }) => row);
  return { rows, truncated: rows.length < ranked.length };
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

/** In order. */
export function readReadings(view: View, link: string, range: Span): Promise<Reading[]> {
  return view.select(
    `SELECT start_us AS startUs, end_us AS endUs, in_bytes AS inBytes, out_bytes AS outBytes,
       bits_per_second AS bitsPerSecond
     FROM ${view.table("readings")} WHERE link = $link AND ${touching(range)} ORDER BY start_us`,
    { link },
  );
}

/** Periods that end by this time may have been rolled up. */
export async function readRolledUntilUs(view: View): Promise<number> {
  const [row] = await view.select<{ us: number | null }>(`SELECT max(end_us) AS us FROM ${ROLLED}.coverage`);
  return row?.us ?? 0;
}

export function readReporters(view: View): Promise<Omit<Reporter, "expected">[]> {
  return view.select(
    `SELECT host, arg_max(site, end_us) AS site, min(start_us) AS startUs, max(end_us) AS endUs
     FROM ${view.table("coverage")} GROUP BY host`,
  );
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
