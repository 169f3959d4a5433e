// The ledger's two streams and their tables. Only the leader writes to the streams, and never the same thing twice.
import { type DuckDBConnection, type DuckDBValue, listValue } from "@duckdb/node-api";
import type { Logger } from "../../base/logger.ts";
import type { Config } from "../../config/config.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import type { Connection } from "../../transport/connection.ts";
import type { Stored, Stream } from "../../transport/store.ts";
import { openStream } from "../../transport/streams.ts";
import type { Database } from "../read-model/database.ts";
import { project } from "../read-model/projection.ts";
import { batchRows, rollupRows } from "./records.ts";
import { type Cell, RECENT, ROLLED, type Table, type TableRows, tableProjector } from "./tables.ts";

export type Parameters = Record<string, string | string[] | bigint[]>;

/** The tables at one moment. Batches that are rolled up but not yet trimmed are there twice: a view takes one form. */
export interface View {
  /** It has the recent messages from this one on, */
  firstSeq: number;
  /** and these rolled-up rows, in SQL, for all before them. */
  rolled(name: Table): string;
  /** SQL for both together. */
  table(name: Table): string;
  /** The same data with every roll-up in place of its batches: less detail, and far fewer rows. */
  coarse(): View;
  /** `Row` is the caller's word. Parameters that the SQL does not name are left out, and lists are never empty. */
  select<Row = Record<string, Cell>>(sql: string, parameters?: Parameters): Promise<Row[]>;
}

export interface WanStreams {
  records: Stream;
  rollups: Stream;
  linkEvents: Stream;
}

export interface WanStore extends WanStreams {
  /** Reads all that the streams held when it was called. */
  read<T>(work: (view: View) => Promise<T>): Promise<T>;
  stop(): void;
}

export async function openWanStreams(connection: Connection, { retention, replicas }: Config): Promise<WanStreams> {
  const open = (name: string, subject: string, maxAgeUs?: number): Promise<Stream> =>
    openStream(connection, { name, subject, maxAgeUs, replicas });
  return {
    // The leader trims it, never past what is rolled up.
    records: await open("RACKSCOPE_WAN", SUBJECTS.wanRecords),
    rollups: await open("RACKSCOPE_WAN_ROLLUPS", SUBJECTS.wanRollups, retention.rollups),
    linkEvents: await open("RACKSCOPE_LINKS", SUBJECTS.allLinks, retention.reports),
  };
}

export function openWanStore(
  streams: WanStreams,
  database: Database,
  log: Logger,
  onMalformed: (subject: string, error: unknown) => void,
): WanStore {
  const follow = (
    name: string,
    stream: Stream,
    rowsOf: (data: Uint8Array) => TableRows,
  ): ReturnType<typeof project> => {
    const rowsOrNone = ({ subject, data }: Stored): TableRows => {
      try {
        return rowsOf(data);
      } catch (error) {
        onMalformed(subject, error);
        return {};
      }
    };
    return project(database, stream, tableProjector(name, rowsOrNone), log);
  };
  const recent = follow(RECENT, streams.records, batchRows);
  const rolled = follow(ROLLED, streams.rollups, rollupRows);
  return {
    ...streams,
    async read(work) {
      // In this order: whatever was trimmed before the first caught up is in a roll-up that the second then has.
      await recent.caughtUp();
      const { first } = await streams.records.bounds();
      await rolled.caughtUp();
      return database.use(async (connection) => work(await openView(connection, first)));
    },
    stop() {
      recent.stop();
      rolled.stop();
    },
  };
}

/** The most detailed view, of a stream that starts at `streamFirstSeq`. Its transaction ends with the connection. */
export async function openView(connection: DuckDBConnection, streamFirstSeq: number): Promise<View> {
  const select = async <Row>(sql: string, parameters: Parameters = {}): Promise<Row[]> => {
    const values = Object.entries(parameters)
      .filter(([name]) => new RegExp(`\\$${name}\\b`).test(sql))
      .map(([name, value]): [string, DuckDBValue] => [name, Array.isArray(value) ? listValue(value) : value]);
    const rows = (await connection.runAndReadAll(sql, Object.fromEntries(values))).getRowObjects();
    for (const row of rows) for (const key in row) if (typeof row[key] === "bigint") row[key] = Number(row[key]);
    return rows as Row[];
  };
  await connection.run("BEGIN");
  const [edges] = await select<Record<"lastNeeded" | "lastRolled" | "firstUnrolled", number | null>>(
    `WITH kept AS (FROM ${RECENT}.batches WHERE seq >= ${streamFirstSeq})
     SELECT max(seq) FILTER (at_us < coalesce((SELECT min(at_us) FROM kept), at_us + 1)) AS lastNeeded,
       max(seq) AS lastRolled,
       (SELECT min(seq) FROM kept WHERE at_us > (SELECT coalesce(max(at_us), 0) FROM ${ROLLED}.batches)) AS firstUnrolled
     FROM ${ROLLED}.batches`,
  );
  const view = (lastRolledSeq: number, firstSeq: number): View => {
    const rolled = (name: Table): string => `(FROM ${ROLLED}.${name} WHERE seq <= ${lastRolledSeq})`;
    return {
      firstSeq,
      rolled,
      table: (name) => `(FROM ${rolled(name)} UNION ALL FROM ${RECENT}.${name} WHERE seq >= ${firstSeq})`,
      coarse: () => view(edges?.lastRolled ?? 0, edges?.firstUnrolled ?? Number.MAX_SAFE_INTEGER),
      select,
    };
  };
  return view(edges?.lastNeeded ?? 0, streamFirstSeq);
}
