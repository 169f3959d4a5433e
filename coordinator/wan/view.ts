import { type DuckDBConnection, type DuckDBValue, listValue } from "@duckdb/node-api";
import { type Cell, RECENT, ROLLED, type Table } from "./tables.ts";

export type Parameters = Record<string, string | string[] | bigint[]>;

/** The tables at one moment. Batches that are rolled up but not yet trimmed are there twice: a view takes one form. */
export interface View {
  /** It has the recent messages from this one on, */
  firstSeq: number;
  /** whose rows are these, in SQL, */
  recent(name: Table): string;
  /** and these rolled-up rows, in SQL, for all before them. */
  rolled(name: Table): string;
  /** SQL for both together. */
  table(name: Table): string;
  /** The same data with every roll-up in place of its batches: less detail, and far fewer rows. */
  coarse(): View;
  /** `Row` is the caller's word. Parameters that the SQL does not name are left out, and lists are never empty. */
  select<Row = Record<string, Cell>>(sql: string, parameters?: Parameters): Promise<Row[]>;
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
    const recent = (name: Table): string => `(FROM ${RECENT}.${name} WHERE seq >= ${firstSeq})`;
    return {
      firstSeq,
      recent,
      rolled,
      table: (name) => `(FROM ${rolled(name)} UNION ALL FROM ${recent(name)})`,
      coarse: () => view(edges?.lastRolled ?? 0, edges?.firstUnrolled ?? Number.MAX_SAFE_INTEGER),
      select,
    };
  };
  return view(edges?.lastNeeded ?? 0, streamFirstSeq);
}
