import { printable } from "../base/names.ts";
import { pad, shorten, widthOf } from "./text.ts";

/** A bare title is a column of text. A column of numbers aligns right by itself. */
export type Column = string | { title: string; align?: "left" | "right"; maxWidth?: number };

/** Null is what was not measured, and shows as a dash. */
export type Cell = string | number | null | undefined;

/** Aligned columns under their titles, with users' text escaped. There is no newline at the end. */
export function renderTable(columns: readonly Column[], rows: readonly (readonly Cell[])[]): string {
  const rendered = columns.map((column, index) => {
    const { title, align, maxWidth = Infinity } = typeof column === "string" ? { title: column } : column;
    const cells = rows.map((row) => row[index]);
    const texts = [title, ...cells].map((cell) => shorten(printable(String(cell ?? "-")), maxWidth));
    const width = texts.reduce((most, text) => Math.max(most, widthOf(text)), 0);
    const numeric = cells.some((cell) => typeof cell === "number");
    return texts.map((text) => pad(text, width, align ?? (numeric ? "right" : "left")));
  });
  const line = (row: number): string => rendered.map((column) => column[row]).join("  ");
  return Array.from({ length: rows.length + 1 }, (_, row) => line(row).trimEnd()).join("\n");
}
