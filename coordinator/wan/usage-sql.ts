// The SQL that sums the ledger. Users' text travels only as parameters; the numbers in it are our own.

import { UNATTRIBUTED } from "../../base/names.ts";
import type { Span } from "../../correlator/wan/spans.ts";
import { ROLLUP_US } from "../../events/wan/period.ts";
import type { WanKey, WanQuery } from "../../events/wan/usage.ts";
import type { Parameters, View } from "./view.ts";

export const COLUMNS: Record<WanKey, string> = {
  user: "username",
  program: "program",
  task: "task",
  host: "host",
  peer: "peer",
  mount: "mount",
};
export const FROM_SITE = "if(egress, site, remote)";
export const TO_SITE = "if(egress, remote, site)";
/** Which of the `names` that its host's telemetry uses a row belongs to. */
const SERVICE = "if(list_contains(names, task), task, program)";
const FILTERS = { ...COLUMNS, fromSite: FROM_SITE, toSite: TO_SITE };

const withHost = (column: string): string[] => (column === "peer" ? [column, "peer_host"] : [column]);

/** Which part of the ledger is asked about. */
export interface Scope {
  range: Span;
  /** The parts of the range that count, in order. */
  spans: Span[];
  /** The hosts' sites, and their peers'. Undefined is any. */
  sites?: string[];
  remotes?: string[];
}

export type Filters = Pick<WanQuery, keyof typeof FILTERS>;

export function parametersOf({ sites = [], remotes = [] }: Scope, filters: Filters = {}): Parameters {
  const patterns = Object.keys(FILTERS).map((key) => {
    const pattern = filters[key as keyof Filters] ?? "";
    return [key, pattern.replace(/[\\%_]/g, "\\$&").replaceAll("*", "%")];
  });
  return { sites, remotes, ...Object.fromEntries(patterns) };
}

export function matching(filters: Filters): string {
  const tests = Object.entries(FILTERS)
    .filter(([key]) => filters[key as keyof Filters] !== undefined)
    .map(([key, column]) => withHost(column).map((one) => `${one} LIKE $${key} ESCAPE '\\'`))
    .map((either) => `(${either.join(" OR ")})`);
  return tests.join(" AND ") || "true";
}

export function touching({ startUs, endUs }: Span): string {
  return `end_us > ${startUs} AND start_us < ${endUs}`;
}

export function inSites({ sites }: Scope): string {
  return sites ? "list_contains($sites, site)" : "true";
}

/** A row that is partly in the spans counts in proportion. */
export function within({ spans }: Scope, amount: string): string {
  const inside = spans.map(({ startUs, endUs }) => `(start_us >= ${startUs} AND end_us <= ${endUs})`);
  const overlaps = spans.map(
    ({ startUs, endUs }) => `greatest(0, least(end_us, ${endUs}) - greatest(start_us, ${startUs}))`,
  );
  return `CASE WHEN ${inside.join(" OR ")} THEN ${amount}
    ELSE (${amount} * ((${overlaps.join(" + ")}) / (end_us - start_us)))::BIGINT END`;
}

function measured(view: View, scope: Scope): string {
  return `(FROM ${view.table("usage")} WHERE ${touching(scope.range)} AND ${inSites(scope)}
    AND ${scope.remotes ? "list_contains($remotes, remote)" : "true"})`;
}

/** Gives `egress`, `attributedBytes`, `portBytes` and `packets`. */
export function hostTotalsSql(view: View, scope: Scope): string {
  return `SELECT egress, coalesce(sum(part) FILTER (task != '${UNATTRIBUTED}'), 0) AS attributedBytes,
      sum(part) AS portBytes, sum(${within(scope, "packets")}) AS packets
    FROM (SELECT *, ${within(scope, "bytes")} AS part FROM ${measured(view, scope)}) GROUP BY egress`;
}

/**
 * Gives the keys' columns, `step`, `site`, `remote`, `egress` and `bytes`, after telemetry. In each five minutes, a
 * service's records take from what it was measured to move, and shrink in proportion where they claim more. Whatever
 * is given to a user is taken from the service, so no total changes.
 */
export function usageSql(view: View, scope: Scope, keys: WanKey[], filters: Filters, stepUs?: number): string {
  const { startUs } = scope.range;
  const step = stepUs ? `(greatest(start_us, ${startUs}) - ${startUs}) // ${stepUs}` : "0";
  const group = [...keys.flatMap((key) => withHost(COLUMNS[key])), "step", "site", "remote", "egress"].join(", ");
  const flow = "cell, host, service, remote, egress";
  return `
    WITH logged AS (FROM ${view.table("claims")} WHERE ${touching(scope.range)}),
    pieces AS (
      SELECT * REPLACE (
        greatest(start_us, cell * ${ROLLUP_US}) AS start_us, least(end_us, (cell + 1) * ${ROLLUP_US}) AS end_us,
        bytes * ((least(end_us, (cell + 1) * ${ROLLUP_US}) - greatest(start_us, cell * ${ROLLUP_US})) / (end_us - start_us))
          AS bytes)
      FROM (SELECT *, unnest(range(start_us // ${ROLLUP_US}, (end_us - 1) // ${ROLLUP_US} + 1)) AS cell FROM logged)),
    claims AS (
      SELECT *, sum(claimed) OVER (PARTITION BY ${flow}) AS all_claimed FROM (
        SELECT ${flow}, username AS for_user, task AS for_task, sum(${within(scope, "bytes")}) AS claimed
        FROM pieces GROUP BY ALL)),
    services AS (SELECT host, list(DISTINCT service) AS names FROM logged GROUP BY host),
    served AS (
      SELECT *, sum(bytes) OVER (PARTITION BY ${flow}) AS all_served FROM (
        SELECT start_us // ${ROLLUP_US} AS cell, ${step} AS step, host, site, remote, egress, username, program, task,
          peer, peer_host, mount, ${SERVICE} AS service, sum(${within(scope, "bytes")}) AS bytes
        FROM ${measured(view, scope)} JOIN services USING (host)
        WHERE task != '${UNATTRIBUTED}' AND (list_contains(names, task) OR list_contains(names, program)) GROUP BY ALL)),
    moved AS MATERIALIZED (
      SELECT * REPLACE (floor(bytes::DOUBLE * claimed / greatest(all_served, all_claimed, 1))::BIGINT AS bytes)
      FROM served JOIN claims USING (${flow})),
    changes AS (
      SELECT * REPLACE (-bytes AS bytes) FROM moved UNION ALL
      SELECT * REPLACE (for_user AS username, coalesce(for_task, task) AS task) FROM moved)
    SELECT ${group}, sum(bytes) AS bytes FROM (
      SELECT ${group}, sum(${within(scope, "bytes")}) AS bytes FROM (SELECT *, ${step} AS step FROM ${measured(view, scope)})
      WHERE ${matching(filters)} GROUP BY ALL
      UNION ALL SELECT ${group}, bytes FROM changes WHERE ${matching(filters)})
    GROUP BY ALL`;
}

/** Gives each `host` and `service` that logged bytes in `span`, but that nothing measured about then belongs to. */
export function unmatchedSql(view: View, span: Span): string {
  const about = { startUs: span.startUs - ROLLUP_US, endUs: span.endUs + ROLLUP_US };
  return `
    WITH logged AS (SELECT DISTINCT host, service FROM ${view.table("claims")} WHERE ${touching(span)} AND bytes > 0),
    services AS (SELECT host, list(service) AS names FROM logged GROUP BY host)
    FROM logged EXCEPT
    SELECT host, ${SERVICE} FROM ${view.table("usage")} JOIN services USING (host) WHERE ${touching(about)}`;
}
