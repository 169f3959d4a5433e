import { type Cell, type Column, renderTable } from "../formats/table.ts";
import type { CommonOptions } from "./options.ts";
import { note, printJson } from "./output.ts";

export interface Listing<Row> {
  columns: Column[];
  cells(row: Row): Cell[];
  /** Said in place of an empty table. */
  empty: string;
}

/** A table, or with --json a document for each row. */
export function printList<Row>(rows: Row[], options: CommonOptions, { columns, cells, empty }: Listing<Row>): void {
  if (options.json) for (const row of rows) printJson(row);
  else if (rows.length === 0) note(empty);
  else process.stdout.write(`${renderTable(columns, rows.map(cells))}\n`);
}

/** RFC 3339 to the second, for a table. */
export function toSecond(time: string | null): string | null {
  return time && `${time.slice(0, 19)}Z`;
}
