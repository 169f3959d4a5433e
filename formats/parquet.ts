import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type DuckDBAppender, DuckDBInstance, DuckDBTimestampTZValue } from "@duckdb/node-api";
import type { Value } from "./csv.ts";

const SQL_TYPES = { text: "TEXT", integer: "BIGINT", float: "DOUBLE", boolean: "BOOLEAN", timeUs: "TIMESTAMPTZ" };

export interface ParquetColumn {
  name: string;
  /** A `timeUs` is given in microseconds since 1970, and stored as a UTC timestamp. */
  type: keyof typeof SQL_TYPES;
}

/** The bytes of a Parquet file. This loads DuckDB, so import it only when it is needed. */
export async function toParquet(columns: readonly ParquetColumn[], rows: Iterable<readonly Value[]>): Promise<Buffer> {
  // A folder of our own, since DuckDB would read a user's path as a URL or a pattern.
  const folder = await mkdtemp(join(tmpdir(), "rackscope-parquet-"));
  const file = join(folder, "rows.parquet");
  const settings = { autoinstall_known_extensions: "false", temp_directory: folder };
  const instance = await DuckDBInstance.create(":memory:", settings);
  const connection = await instance.connect();
  try {
    const fields = columns.map(({ name, type }) => `"${name.replaceAll('"', '""')}" ${SQL_TYPES[type]}`);
    await connection.run(`CREATE TABLE exported (${fields.join(", ")})`);
    const appender = await connection.createAppender("exported");
    for (const row of rows) {
      for (const [index, { type }] of columns.entries()) append(appender, type, row[index]);
      appender.endRow();
    }
    appender.closeSync();
    await connection.run(`COPY exported TO '${file.replaceAll("'", "''")}' (FORMAT parquet)`);
    return await readFile(file);
  } finally {
    connection.closeSync();
    instance.closeSync();
    await rm(folder, { recursive: true, force: true });
  }
}

function append(appender: DuckDBAppender, type: ParquetColumn["type"], value: Value): void {
  if (value === null || value === undefined) appender.appendNull();
  else if (type === "text") appender.appendVarchar(String(value));
  else if (type === "boolean") appender.appendBoolean(Boolean(value));
  else if (type === "float") appender.appendDouble(Number(value));
  else if (type === "integer") appender.appendBigInt(BigInt(Math.round(Number(value))));
  else appender.appendTimestampTZ(new DuckDBTimestampTZValue(BigInt(value)));
}
