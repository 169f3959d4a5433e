// A month of tallies is too much to add up for each query, so each stretch of time that is over is added up once. A query
// takes the longest stretches that fit its range, and single captures for the rest. A change to a stretch drops its sums.
import { COLUMNS, TALLY_SUMS, WHOLE_RACK } from "./report-tables.ts";
import { type Scope, scopeOf } from "./scope.ts";
import { createTable, type Rows } from "./sql.ts";

export const DAY_US = 86_400_000_000;
/** Each is a multiple of the one before. */
const LENGTHS_US = [DAY_US / 8, DAY_US, 5 * DAY_US] as const;
/** By then most of a stretch's late revisions have come. */
const SETTLED_US = 600_000_000;

const FIELDS = `rack, workload, ${TALLY_SUMS.join(", ")}, bins, counts`;
const { seq: _seq, cause: _cause, picked: _picked, ...tally } = COLUMNS.tallies;
const SUM_COLUMNS = { ...tally, lengthUs: "BIGINT", counts: "BIGINT[]" };

interface Stretch {
  startUs: number;
  lengthUs: number;
  /** Once this report has expired, the sums are out of date. */
  firstSeq: number;
}

/** `totals` has each whole rack, and each workload over all racks. `by_rack` has each rack's workloads, for days alone. */
export const CREATE_STRETCH_TABLES =
  createTable("reports.stretches", { startUs: "BIGINT", lengthUs: "BIGINT", firstSeq: "BIGINT" }) +
  createTable("reports.totals", SUM_COLUMNS) +
  createTable("reports.by_rack", SUM_COLUMNS);

/** Adds up the tallies of `source` for each `rack`, which is an expression, and workload. `histograms` ends the SELECT. */
export function summed(source: string, rack: string, histograms: string): string {
  const sums = TALLY_SUMS.map((name) => `sum(${name}) AS ${name}`).join(", ");
  // A number is much faster to group by than two names.
  const keyed = `(SELECT hash(${rack}, workload) AS id, * REPLACE (${rack} AS rack) FROM ${source})`;
  return `SELECT * EXCLUDE (id) FROM (
      SELECT id, any_value(rack) AS rack, any_value(workload) AS workload, ${sums} FROM ${keyed} GROUP BY id
    ) LEFT JOIN (
      SELECT id, ${histograms} FROM (
        SELECT id, bin, sum(n)::BIGINT AS n FROM (SELECT id, unnest(bins) AS bin, unnest(counts) AS n FROM ${keyed}) GROUP BY id, bin
      ) GROUP BY id
    ) USING (id)`;
}

/** Keeps racks apart, and lets each workload's racks fall together. */
export const RACK_IF_WHOLE = `CASE workload WHEN '${WHOLE_RACK}' THEN rack ELSE '' END`;

/** Times that give the same value of this are in the same stretches. */
export const STRETCH_OF_START = `startUs // ${LENGTHS_US[0]}`;

export async function dropStretches(rows: Rows, timesUs: number[]): Promise<void> {
  if (timesUs.length === 0) return;
  const where = LENGTHS_US.map((lengthUs) => {
    const starts = new Set(timesUs.map((timeUs) => timeUs - (timeUs % lengthUs)));
    return `lengthUs = ${lengthUs} AND startUs IN (${[...starts].join(", ")})`;
  }).join(" OR ");
  if ((await rows(`SELECT 1 FROM reports.stretches WHERE ${where}`)).length === 0) return;
  for (const table of ["stretches", "totals", "by_rack"]) await rows(`DELETE FROM reports.${table} WHERE ${where}`);
}

/** Adds up the stretches that are due, newest first, while `goOn`. The oldest are never due, since they are expiring. */
export async function addUpStretches(rows: Rows, nowUs: number, goOn: () => boolean): Promise<void> {
  const due = await rows<Stretch>(
    `WITH shortest AS (SELECT min(startUs) AS atUs, min(seq) AS seq FROM reports.captures WHERE NOT picked GROUP BY ${STRETCH_OF_START}),
     every AS (
       SELECT atUs - atUs % lengthUs AS startUs, lengthUs, min(seq) AS firstSeq
       FROM shortest, (SELECT unnest([${LENGTHS_US.join(", ")}]) AS lengthUs) GROUP BY ALL)
     FROM every ANTI JOIN reports.stretches USING (startUs, lengthUs)
     WHERE startUs + lengthUs < $ended AND firstSeq > (SELECT min(seq) FROM shortest) ORDER BY startUs + lengthUs DESC, lengthUs`,
    { ended: nowUs - SETTLED_US },
  );
  for (const { startUs, lengthUs, firstSeq } of due) {
    const scope = await scopeOf(rows, { sinceUs: startUs, untilUs: startUs + lengthUs }, 0);
    const fill = (table: string, source: string, rack: string): Promise<unknown> =>
      rows(`INSERT INTO reports.${table} BY NAME SELECT ${startUs} AS startUs, ${lengthUs} AS lengthUs, *
        FROM (${summed(source, rack, "list(bin) AS bins, list(n) AS counts")}) ORDER BY rack`);
    await fill("totals", await talliesIn(scope), RACK_IF_WHOLE);
    if (lengthUs === DAY_US) await fill("by_rack", `(${singleTallies(scope, startUs, startUs + lengthUs)})`, "rack");
    await rows(`INSERT INTO reports.stretches VALUES (${startUs}, ${lengthUs}, ${firstSeq})`);
    if (!goOn()) return;
  }
}

/** A subquery for the tallies of the scope's captures, in as few rows as can be had. */
export async function talliesIn(scope: Scope): Promise<string> {
  const { sinceUs, untilUs, whereRack } = scope;
  const parts: string[] = [];
  const taken: string[] = [];
  let fromUs = sinceUs;
  for (const { startUs, lengthUs } of await stretchesIn(scope)) {
    if (startUs < fromUs) continue;
    if (startUs > fromUs) parts.push(singleTallies(scope, fromUs, startUs));
    taken.push(`startUs = ${startUs} AND lengthUs = ${lengthUs}`);
    fromUs = startUs + lengthUs;
  }
  parts.push(singleTallies(scope, fromUs, untilUs));
  if (taken.length > 0) {
    const table = whereRack ? `by_rack WHERE ${whereRack} AND` : "totals WHERE";
    parts.push(`SELECT ${FIELDS} FROM reports.${table} (${taken.join(" OR ")})`);
  }
  return `(${parts.join(" UNION ALL ")})`;
}

/** Those that can stand for the scope's captures, oldest and longest first. */
async function stretchesIn({ rows, sinceUs, untilUs, firstSeq, whereRack, byWorkload }: Scope): Promise<Stretch[]> {
  // The sums do not tell in which captures a workload ran.
  if (byWorkload) return [];
  return rows(`FROM reports.stretches WHERE startUs >= ${sinceUs} AND startUs + lengthUs <= ${untilUs} AND firstSeq >= ${firstSeq}
    ${whereRack ? `AND lengthUs = ${DAY_US}` : ""} ORDER BY startUs, lengthUs DESC`);
}

function singleTallies({ where }: Scope, fromUs: number, toUs: number): string {
  return `SELECT ${FIELDS} FROM reports.tallies WHERE startUs >= ${fromUs} AND startUs < ${toUs} AND NOT picked AND ${where}`;
}
