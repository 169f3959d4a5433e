// The ledger's tables. They exist twice: in `wan_recent` as they were recorded, and in `wan_rolled` by five minutes.
import { setImmediate as breathe } from "node:timers/promises";
import type { DuckDBConnection } from "@duckdb/node-api";
import type { Stored } from "../../transport/store.ts";
import type { Projector } from "../read-model/projection.ts";

const SPAN = "start_us BIGINT, end_us BIGINT";

/** Each also starts with `seq`, the message that its row came from. */
const TABLES = {
  /** Each message's `atUs` and `clockUs`. A roll-up has the `atUs` of the last one that it replaces. */
  batches: "at_us BIGINT, clock_us BIGINT",
  /** The task `unattributed` holds the port's bytes less the others', which may be negative, and all its packets. */
  usage: `${SPAN}, host TEXT, site TEXT, remote TEXT, egress BOOLEAN, username TEXT, program TEXT, task TEXT,
    bytes BIGINT, packets BIGINT, peer TEXT, peer_host TEXT, mount TEXT`,
  coverage: `${SPAN}, host TEXT, site TEXT`,
  candidates: `${SPAN}, host TEXT, site TEXT, task TEXT, username TEXT, active_us BIGINT`,
  /** Service telemetry. */
  claims: `${SPAN}, host TEXT, service TEXT, remote TEXT, egress BOOLEAN, username TEXT, task TEXT, bytes BIGINT`,
  claim_ids: "id TEXT",
  readings: `${SPAN}, link TEXT, in_bytes BIGINT, out_bytes BIGINT, bits_per_second BIGINT`,
  /** The counters at the end of each reading, from which the next leader goes on. */
  baselines: "at_us BIGINT, link TEXT, sample TEXT",
};
export type Table = keyof typeof TABLES;
export const TABLE_NAMES = Object.keys(TABLES) as Table[];

export type Cell = string | number | boolean | null;
export type TableRows = Partial<Record<Table, Cell[][]>>;

export const RECENT = "wan_recent";
export const ROLLED = "wan_rolled";

/** So that no absurd sum can stop the projection. */
const MAX_INTEGER = 2 ** 62;

export function tableProjector(name: string, rowsOf: (stored: Stored) => TableRows): Projector<Stored> {
  return {
    name,
    version: 3,
    createTables: TABLE_NAMES.map((table) => `CREATE TABLE ${name}.${table} (seq BIGINT, ${TABLES[table]});`).join(""),
    // Unpacked one at a time, since a message is far larger as rows.
    read: (stored) => stored,
    async insert(connection, messages) {
      for (const stored of messages) {
        const rows = rowsOf(stored);
        for (const table of TABLE_NAMES) await append(connection, name, table, BigInt(stored.seq), rows[table] ?? []);
        await breathe();
      }
    },
    async maintain(connection, firstSeq) {
      await connection.run(
        TABLE_NAMES.map((table) => `DELETE FROM ${name}.${table} WHERE seq < ${firstSeq};`).join(""),
      );
    },
  };
}

async function append(
  connection: DuckDBConnection,
  schema: string,
  table: Table,
  seq: bigint,
  rows: Cell[][],
): Promise<void> {
  if (rows.length === 0) return;
  const appender = await connection.createAppender(table, schema);
  for (const row of rows) {
    appender.appendBigInt(seq);
    for (const cell of row) {
      if (cell === null) appender.appendNull();
      else if (typeof cell === "string") appender.appendVarchar(cell);
      else if (typeof cell === "boolean") appender.appendBoolean(cell);
      else appender.appendBigInt(BigInt(Math.min(Math.max(Math.round(cell), -MAX_INTEGER), MAX_INTEGER)));
    }
    appender.endRow();
  }
  appender.closeSync();
}
