// Sums batches over five minutes, to replace them later. A roll-up stands for a run of batches, not for a time, so a
// period that arrives days late is rolled up like any other.

import { LIMITS } from "../../base/limits.ts";
import { OTHER, UNATTRIBUTED } from "../../base/names.ts";
import type { Config } from "../../config/config.ts";
import { ceilTo, floorTo } from "../../correlator/wan/spans.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { MAX_AHEAD_US, ROLLUP_US } from "../../events/wan/period.ts";
import { UNKNOWN_PEER } from "../../events/wan/usage.ts";
import { packRollup } from "./records.ts";
import type { WanStore } from "./store.ts";
import { RECENT, ROLLED, type Table, type TableRows } from "./tables.ts";
import type { View } from "./view.ts";

const SPAN = "min(start_us) AS start_us, max(end_us) AS end_us";
const CELL = `start_us // ${ROLLUP_US}`;
const STRADDLES = `${CELL} != (end_us - 1) // ${ROLLUP_US}`;
/** A row that straddles two cells stays as it is, so that each still gets its part. */
const SAME_CELL = `${CELL}, if(${STRADDLES}, start_us, 0), if(${STRADDLES}, end_us, 0)`;

const summed = (keys: string, sums: string) => (rows: string) =>
  `SELECT ${SPAN}, ${keys}, ${sums} FROM ${rows} GROUP BY ${SAME_CELL}, ${keys} ORDER BY ${keys}`;

const OWNER = "host, site, remote, egress, username, program, task";
/** For each host, direction and cell. */
const PEERS_KEPT = 10;

const withLargestPeers = (rows: string): string => `(
  SELECT * REPLACE (if(kept, peer, '${OTHER}') AS peer, if(kept, peer_host, NULL) AS peer_host) FROM (
    SELECT *, total IS NULL OR dense_rank() OVER (PARTITION BY ${CELL}, host, egress ORDER BY total DESC NULLS LAST, peer) <= ${PEERS_KEPT} AS kept
    FROM (SELECT *, sum(bytes) FILTER (peer NOT IN ('${OTHER}', '${UNATTRIBUTED}', '${UNKNOWN_PEER}'))
      OVER (PARTITION BY ${CELL}, host, egress, peer) AS total FROM ${rows})))`;

/** A batch from a clock that was ahead has no age that can be told, so it must not keep those behind it waiting. */
const storedAt = (nowUs: number): string => `if(clock_us > ${nowUs + MAX_AHEAD_US}, 0, clock_us)`;

/** SQL for the view's batches up to the first that was stored at `beforeUs` or later. */
const batchesBefore = (view: View, beforeUs: number, nowUs: number): string => `(
  FROM ${view.recent("batches")} WHERE seq < (
    SELECT coalesce(min(seq), ${Number.MAX_SAFE_INTEGER}) FROM ${view.recent("batches")} WHERE ${storedAt(nowUs)} >= ${beforeUs}))`;

/** Each gives its table's columns, in order. The other tables are not kept. */
const ROLLUPS: Partial<Record<Table, (rows: string) => string>> = {
  batches: (rows) => `SELECT max(at_us) FROM ${rows}`,
  usage: (rows) => `
    SELECT ${SPAN}, ${OWNER}, sum(bytes), sum(packets), peer, peer_host, mount FROM ${withLargestPeers(rows)}
    GROUP BY ${SAME_CELL}, ${OWNER}, peer, peer_host, mount ORDER BY ${OWNER}, peer, mount`,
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
  const data = await store.read((view) => nextRollup(view.coarse(), cutoffUs, lagUs, nowUs));
  if (data) await store.rollups.append(SUBJECTS.wanRollups, data, { afterSeq: last });
  return data !== undefined;
}

/** Drops the batches older than `keepUs`, but only whole roll-ups' worth that are stored. */
export async function trimRolledUp(store: WanStore, nowUs: number, keepUs: number): Promise<void> {
  const [replaced] = await store.read((view) =>
    view.select<{ seq: number | null }>(
      `SELECT max(seq) AS seq FROM ${batchesBefore(view, nowUs - keepUs, nowUs)}
       WHERE at_us IN (SELECT at_us FROM ${ROLLED}.batches)`,
    ),
  );
  if (replaced?.seq) await store.records.trim(replaced.seq + 1);
}

async function nextRollup(view: View, cutoffUs: number, lagUs: number, nowUs: number): Promise<Uint8Array | undefined> {
  const due = await view.select<{ seq: number; atUs: number }>(
    `SELECT seq, ${storedAt(nowUs)} AS atUs FROM ${batchesBefore(view, cutoffUs, nowUs)} ORDER BY seq LIMIT 10000`,
  );
  const cellEndUs = ceilTo((due[0]?.atUs ?? cutoffUs) + 1 - lagUs, ROLLUP_US) + lagUs;
  const inNextCell = due.findIndex(({ atUs }) => atUs >= cellEndUs);
  for (let count = inNextCell < 0 ? due.length : inNextCell; count > 0; count >>= 1) {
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
