// An answer that the terminal and the page both draw, so that it is worded once. Its text is users' text as it is.
import type { Verdict } from "./verdict.ts";

/** A name that leads somewhere on the page. */
export interface Link {
  to: "workload" | "rack" | "capture";
  name: string;
}

/** Null is what was not measured. */
export type SheetCell = string | Link | null;

export interface SheetTable {
  title: string;
  columns: { title: string; numeric?: boolean }[];
  rows: SheetCell[][];
  note?: string;
}

export interface Sheet extends Pick<Verdict, "tone" | "headline"> {
  facts: [label: string, text: (string | Link)[]][];
  caveats: string[];
  /** Those with no rows and no note are not drawn. */
  tables: SheetTable[];
}

export type SheetColumn<Row> = [title: string, cell: (row: Row) => SheetCell, numeric?: boolean];

export function sheetTable<Row>(title: string, columns: SheetColumn<Row>[], rows: Row[], note?: string): SheetTable {
  return {
    title,
    columns: columns.map(([title, , numeric]) => ({ title, numeric })),
    rows: rows.map((row) => columns.map(([, cell]) => cell(row))),
    note,
  };
}

/** RFC 3339, to the second. */
export function toSecond(time: string): string {
  return `${time.slice(0, 19)}Z`;
}
