// Sums batches over five minutes, to replace them later. A roll-up stands for a run of batches, not for a time, so a
// period that arrives days late is rolled up like any other.

import { LIMITS } from "../../base/limits.ts";
import type { Config } from "../../config/config.ts";
import { ceilTo, floorTo } from "../../correlator/wan/spans.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { ROLLUP_US } from "../../events/wan/period.ts";
import { packRollup } from "./records.ts";
import type { View, WanStore } from "./store.ts";
import { RECENT, ROLLED, type Table, type TableRows } from "./tables.ts";

const SPAN = "min(start_us) AS start_us, max(end_us) AS end_us";
const CELL = `start_us // ${ROLLUP_US}`;
const STRADDLES = `${CELL} != (end_us - 1) // ${ROLLUP_US}`;
/** A row that straddles two cells stays as it is, so that each still gets its part. */
const SAME_CELL = `${CELL}, if(${STRADDLES}, start_us, 0), if(${STRADDLES}, end_us, 0)`;

const summed = (keys: string, sums: string) => (rows: string) =>
  `SELECT ${SPAN}, ${keys}, ${sums} FROM ${rows} GROUP BY ${SAME_CELL}, ${keys} ORDER BY ${keys}`;

/** Each gives its table's columns, in order. The other tables are not kept. */
const ROLLUPS: Partial<Record<Table, (rows: string) => string>> = {
  batches: (rows) => `SELECT max(at_us) FROM ${rows}`,
  usage: summed("host, site, remote, egress, username, program, task", "sum(bytes), sum(packets)"),
  candidates: summed("host, site, task, username", "sum(active_us)"),
  claims: summed("host, service, remote, egress, username, task", "sum(bytes)"),
  readings: (rows) => `SELECT * EXCLUDE (seq) FROM ${rows}`,
  // Only periods that touch are joined, so that gaps stay exact.
  coverage: (rows) => `
    SELECT ${SPAN}, host, site FROM (
      SELECT *, sum(opens) OVER (PARTITION BY host, site ORDER BY start_us) AS run FROM (
        SELECT *, (start_us IS DISTINCT FROM lag(end_us) OVER (PARTITION BY host, site ORDER BY start_us))::INT AS opens
        FROM ${rows}))
    GROUP BY host, site, run ORDER BY host`,
};

/** Rolls up the oldest batches that need it, and says whether there were any. */
export async function rollUp(store: WanStore, { ledger, retention }: Config, nowUs: number): Promise<boolean> {
  // A cell's last period arrives just after the cell ends, and belongs in the same roll-up.
  const lagUs = ledger.period / 2;
  const cutoffUs = Math.max(floorTo(nowUs - lagUs, ROLLUP_US) + lagUs, nowUs - retention.ledger);
  const { last } = await store.rollups.bounds();
  const data = await store.read((view) => nextRollup(view.coarse(), cutoffUs, lagUs));
  if (data) await store.rollups.append(SUBJECTS.wanRollups, data, { afterSeq: last });
  return data !== undefined;
}

/** Drops the batches from before `beforeUs`, but only whole roll-ups' worth that are stored. */
export async function trimRolledUp(store: WanStore, beforeUs: number): Promise<void> {
  const [replaced] = await store.read((view) =>
    view.select<{ seq: number | null }>(
      `SELECT max(seq) AS seq FROM ${RECENT}.batches WHERE seq >= ${view.firstSeq}
       AND at_us <= (SELECT max(at_us) FROM ${ROLLED}.batches WHERE at_us < ${beforeUs})`,
    ),
  );
  if (replaced?.seq) await store.records.trim(replaced.seq + 1);
}

async function nextRollup(view: View, cutoffUs: number, lagUs: number): Promise<Uint8Array | undefined> {
  const due = await view.select<{ seq: number; atUs: number }>(
    `SELECT seq, at_us AS atUs FROM ${RECENT}.batches WHERE seq >= ${view.firstSeq} AND at_us < ${cutoffUs}
     ORDER BY seq LIMIT 10000`,
  );
  const cellEndUs = ceilTo((due[0]?.atUs ?? cutoffUs) + 1 - lagUs, ROLLUP_US) + lagUs;
  for (let count = due.filter(({ atUs }) => atUs < cellEndUs).length; count > 0; count >>= 1) {
    const tables: TableRows = {};
    for (const [table, sql] of Object.entries(ROLLUPS)) {
      const rows = `(FROM ${RECENT}.${table} WHERE seq BETWEEN ${view.firstSeq} AND ${due[count - 1]?.seq})`;
      tables[table as Table] = (await view.select(sql(rows))).map(Object.values);
    }
    const data = packRollup(tables);
    if (data.length <= LIMITS.messageBytes || count === 1) return data;
  }
  return undefined;
}
