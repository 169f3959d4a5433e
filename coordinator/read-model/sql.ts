// Rows in and out of DuckDB, as plain objects.
import type { DuckDBConnection, DuckDBValue } from "@duckdb/node-api";

/** A list reaches the query as JSON: see `oneOf`. */
export type Values = Record<string, string | number | boolean | string[] | undefined>;

export type Rows = <Row>(sql: string, values?: Values) => Promise<Row[]>;

/** The SQL type of each of a row's fields. */
export type Columns<Row> = Record<keyof Row, string>;

/** Values that a query does not name are left out, and every number comes back as a number. */
export function rowsOn(connection: DuckDBConnection): Rows {
  return async <Row>(sql: string, values: Values = {}) => {
    const named = Object.entries(values).filter(([name]) => new RegExp(`\\$${name}\\b`).test(sql));
    const result = await connection.runAndReadAll(sql, Object.fromEntries(named.map(([name, v]) => [name, bound(v)])));
    const rows: Record<string, unknown>[] = result.getRowObjects();
    for (const row of rows) for (const key in row) if (typeof row[key] === "bigint") row[key] = Number(row[key]);
    return rows as Row[];
  };
}

/** Runs `work` on one state of the tables, whatever is written meanwhile. */
export async function inSnapshot<T>(connection: DuckDBConnection, work: (rows: Rows) => Promise<T>): Promise<T> {
  await connection.run("BEGIN");
  return work(rowsOn(connection));
}

/** The condition that `column` is among the texts of the value `name`. */
export function oneOf(column: string, name: string): string {
  return `${column} IN (SELECT unnest(from_json($${name}, '["TEXT"]')))`;
}

export function createTable(table: string, columns: Record<string, string>): string {
  const fields = Object.entries(columns).map(([name, type]) => `${name} ${type}`);
  return `CREATE TABLE ${table} (${fields.join(", ")});`;
}

/** Through JSON, which DuckDB takes apart on a thread of its own. */
export async function insertRows<Row>(rows: Rows, table: string, columns: Columns<Row>, all: Row[]): Promise<void> {
  if (all.length === 0) return;
  const values = { all: toJson(all), shape: JSON.stringify([columns]) };
  await rows(`INSERT INTO ${table} SELECT row.* FROM (SELECT unnest(from_json($all, $shape)) AS row)`, values);
}

function bound(value: Values[string]): DuckDBValue {
  if (Array.isArray(value)) return toJson(value);
  return typeof value === "number" && Number.isSafeInteger(value) ? BigInt(value) : (value ?? null);
}

/** DuckDB refuses half of a surrogate pair, and one such name would stop a projection for good. */
function toJson(value: unknown): string {
  return JSON.stringify(value).replace(/\\\\|\\ud[89a-f]../g, (found) => (found === "\\\\" ? found : "\ufffd"));
}
