import { nameMatcher } from "../../base/hostlist.ts";
import { oneOf, type Rows } from "./sql.ts";

/** Which captures a query is about. */
export interface Selection {
  rack?: string;
  /** Patterns. */
  racks?: string[];
  sinceUs?: number;
  untilUs?: number;
  /** Those in which this workload or task ran. */
  workload?: string;
}

/** A selection, as SQL. */
export interface Scope {
  /** Knows the values that the conditions name. */
  rows: Rows;
  /** Selects from any of the tables of report-tables.ts. */
  where: string;
  /** Its part that is about racks, if it has one. */
  whereRack: string | undefined;
  sinceUs: number;
  untilUs: number;
  firstSeq: number;
  byWorkload: boolean;
}

/** `firstSeq` is the oldest report that has not expired. */
export async function scopeOf(plain: Rows, selection: Selection, firstSeq: number): Promise<Scope> {
  const { rack, racks: patterns, workload, sinceUs = 0, untilUs = Number.MAX_SAFE_INTEGER } = selection;
  const range = `seq >= ${firstSeq} AND startUs >= ${sinceUs} AND startUs < ${untilUs}`;
  let racks = rack === undefined ? undefined : [rack];
  if (patterns && !patterns.includes("*")) {
    const known = await plain<{ rack: string }>(`SELECT DISTINCT rack FROM reports.captures WHERE ${range}`);
    racks = known.map((row) => row.rack).filter(nameMatcher(patterns));
  }
  const whereRack = racks && (racks.length === 1 ? "rack = $scopeRack" : oneOf("rack", "scopeRacks"));
  const place = whereRack ? `${range} AND ${whereRack}` : range;
  // An OR of the two columns would unpack every name in both.
  const named = (column: string): string =>
    `SELECT seq FROM reports.tasks WHERE ${place} AND ${column} = $scopeWorkload`;
  const ran = `seq IN (${named("workload")} UNION ALL ${named("task")})`;
  const own = { scopeRack: racks?.[0], scopeRacks: racks, scopeWorkload: workload };
  return {
    rows: (sql, values) => plain(sql, { ...own, ...values }),
    where: workload === undefined ? place : `${place} AND ${ran}`,
    whereRack,
    sinceUs,
    untilUs,
    firstSeq,
    byWorkload: workload !== undefined,
  };
}
