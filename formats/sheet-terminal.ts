import { printable } from "../base/printable.ts";
import type { Link, Sheet, SheetTable } from "./sheet.ts";
import { renderTable } from "./table.ts";
import { paragraph, TONES } from "./terminal.ts";
import { pad, paint, type Screen, widthOf } from "./text.ts";

/** `more` goes between the opening and the tables. There is no newline at the end. */
export function renderSheet(
  { tone, headline, facts, caveats, tables }: Sheet,
  screen: Screen,
  more: string[] = [],
): string {
  const indent = 2 + Math.max(0, ...facts.map(([label]) => widthOf(label)));
  const sections = [
    [
      ...paragraph(headline, screen).map((line) => paint(screen, "bold", paint(screen, TONES[tone], line))),
      ...caveats.flatMap((caveat) => paragraph(caveat, screen)),
    ],
    facts.flatMap(([label, parts]) =>
      paragraph(parts.map(textOf).join(""), screen, indent).map((line, i) =>
        i > 0 ? line : paint(screen, "bold", pad(label, indent)) + line.slice(indent),
      ),
    ),
    more,
    ...tables.map((table) => tableLines(table, screen)),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}

function tableLines({ title, columns, rows, note }: SheetTable, screen: Screen): string[] {
  if (rows.length === 0 && !note) return [];
  const maxWidth = Math.max(32, Math.floor(screen.columns / 3));
  const body = renderTable(
    columns.map(({ title, numeric }) => ({ title: title.toUpperCase(), align: numeric ? "right" : "left", maxWidth })),
    rows.map((row) => row.map((cell) => cell && textOf(cell))),
  );
  return [
    paint(screen, "bold", printable(title)),
    ...(rows.length > 0 ? body.split("\n") : []),
    ...(note ? paragraph(note, screen).map((line) => paint(screen, "dim", line)) : []),
  ];
}

function textOf(part: string | Link): string {
  return typeof part === "string" ? part : part.name;
}
