import { printable } from "../base/printable.ts";

/** Null and undefined are what was not measured. */
export type Value = string | number | boolean | null | undefined;

/** RFC 4180, a line at a time, with a header. What was not measured is an empty field. */
export function* csvLines(columns: readonly string[], rows: Iterable<readonly Value[]>): Generator<string> {
  const line = (values: readonly Value[]): string => `${values.map(csvField).join(",")}\r\n`;
  yield line(columns);
  for (const row of rows) yield line(row);
}

function csvField(value: Value): string {
  if (typeof value !== "string") return String(value ?? "");
  // CSV is often printed. Tabs and line breaks are harmless there, and stay as they are.
  const text = value.replace(/[^\t\n]+/g, printable);
  // A spreadsheet runs text that starts so as a formula, even in quotes. The apostrophe marks it as text.
  const inert = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(value) ? `'${text}` : text;
  // Some locales split at semicolons and tabs too.
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
