// A month of tallies is too much to add up for each query, so each day that is over is added up once. A change to a day
// drops its sums, and until they are made again a query reads that day's captures, as it does at the ends of its range.

import { COLUMNS, TALLY_SUMS, WHOLE_RACK } from "./report-tables.ts";
import type { Scope } from "./scope.ts";
import { createTable, type Rows } from "./sql.ts";

export const DAY_US = 86_400_000_000;
/** By then most of a day's late revisions have come. */
const SETTLED_US = 600_000_000;

const FIELDS = `rack, workload, ${TALLY_SUMS.join(", ")}, bins, counts`;
const { seq: _seq, cause: _cause, picked: _picked, ...tally } = COLUMNS.tallies;
const DAY_COLUMNS = { ...tally, counts: "BIGINT[]" };

/** `day_tallies` is by rack and workload. `day_totals` has each whole rack, and each workload over all racks. */
export const CREATE_DAY_TABLES =
  createTable("reports.days", { startUs: "BIGINT", firstSeq: "BIGINT" }) +
  createTable("reports.day_tallies", DAY_COLUMNS) +
  createTable("reports.day_totals", DAY_COLUMNS);

/** Adds up the tallies of `source` for each `rack` and `workload`, which are expressions. `histograms` ends the SELECT. */
export function summed(source: string, rack: string, workload: string, histograms: string): string {
  const sums = TALLY_SUMS.map((name) => `sum(${name}) AS ${name}`).join(", ");
  // A number is much faster to group by than two names.
  const id = `hash(${rack}, ${workload}) AS id`;
  return `SELECT * EXCLUDE (id) FROM (
      SELECT ${id}, any_value(${rack}) AS rack, any_value(${workload}) AS workload, ${sums} FROM ${source} GROUP BY id
    ) LEFT JOIN (
      SELECT id, ${histograms} FROM (
        SELECT id, bin, sum(n)::BIGINT AS n
        FROM (SELECT ${id}, unnest(bins) AS bin, unnest(counts) AS n FROM ${source}) GROUP BY id, bin
      ) GROUP BY id
    ) USING (id)`;
}

/** Keeps racks apart, and lets each workload's racks fall together. */
export const RACK_IF_WHOLE = `CASE workload WHEN '${WHOLE_RACK}' THEN rack ELSE '' END`;

export async function dropDays(rows: Rows, timesUs: number[]): Promise<void> {
  const days = [...new Set(timesUs.map((timeUs) => timeUs - (timeUs % DAY_US)))];
  const where = `startUs IN (${days.join(", ")})`;
  if (days.length === 0 || (await rows(`SELECT 1 FROM reports.days WHERE ${where}`)).length === 0) return;
  for (const table of ["days", "day_tallies", "day_totals"]) await rows(`DELETE FROM reports.${table} WHERE ${where}`);
}

/** Adds up the newest day that is due, and tells whether there was one. The oldest is never due: it is expiring. */
export async function addUpDay(rows: Rows, nowUs: number): Promise<boolean> {
  const [due] = await rows<{ day: number; firstSeq: number }>(
    `SELECT startUs - startUs % ${DAY_US} AS day, min(seq) AS firstSeq FROM reports.captures WHERE NOT picked GROUP BY day
     HAVING day < $ended AND day NOT IN (SELECT startUs FROM reports.days)
       AND firstSeq > (SELECT min(seq) FROM reports.captures WHERE NOT picked)
     ORDER BY day DESC LIMIT 1`,
    { ended: nowUs - DAY_US - SETTLED_US },
  );
  if (!due) return false;
  const { day, firstSeq } = due;
  const fill = (table: string, source: string, rack: string): Promise<unknown> =>
    rows(`INSERT INTO reports.${table} BY NAME SELECT ${day} AS startUs, *
      FROM (${summed(source, rack, "workload", "list(bin) AS bins, list(n) AS counts")}) ORDER BY rack`);
  await fill("day_tallies", `(${captureTallies(day, day + DAY_US)})`, "rack");
  await fill("day_totals", `(SELECT * FROM reports.day_tallies WHERE startUs = ${day})`, RACK_IF_WHOLE);
  await rows(`INSERT INTO reports.days VALUES (${day}, ${firstSeq})`);
  return true;
}

/** A subquery for the tallies of the scope's captures, in as few rows as can be had. */
export async function talliesIn(scope: Scope): Promise<string> {
  const { rows, sinceUs, untilUs, firstSeq, where, whereRack } = scope;
  const whole = `startUs >= ${sinceUs} AND startUs + ${DAY_US} <= ${untilUs} AND firstSeq >= ${firstSeq}`;
  // The sums do not tell in which captures a workload ran.
  const found = scope.byWorkload
    ? []
    : await rows<{ startUs: number }>(`SELECT startUs FROM reports.days WHERE ${whole} ORDER BY startUs`);
  const days = found.map(({ startUs }) => startUs);
  const parts = [...days, untilUs].flatMap((toUs, index) => {
    const fromUs = index === 0 ? sinceUs : (days[index - 1] as number) + DAY_US;
    return fromUs < toUs || days.length === 0 ? `${captureTallies(fromUs, toUs)} AND ${where}` : [];
  });
  if (days.length > 0) {
    const table = whereRack ? `day_tallies WHERE ${whereRack} AND` : "day_totals WHERE";
    parts.push(`SELECT ${FIELDS} FROM reports.${table} startUs IN (${days.join(", ")})`);
  }
  return `(${parts.join(" UNION ALL ")})`;
}

function captureTallies(fromUs: number, toUs: number): string {
  return `SELECT ${FIELDS} FROM reports.tallies WHERE startUs >= ${fromUs} AND startUs < ${toUs} AND NOT picked`;
}
