import type { Link, Sheet, SheetCell, SheetTable } from "../formats/sheet.ts";
import { type Child, h } from "./dom.ts";
import { captureLink, rackLink, workloadLink } from "./names.ts";
import { card, table, warnings } from "./parts.ts";

const LINKS = { workload: workloadLink, rack: rackLink, capture: captureLink };

/** `more` goes between the opening and the tables. */
export function sheetView({ tone, headline, facts, caveats, tables }: Sheet, more?: Child): Child {
  const list = facts.map(([label, parts]) => [h("dt", {}, label), h("dd", {}, parts.map(shown))]);
  return [
    h(
      "section",
      { class: "card verdict", "data-tone": tone },
      h("div", {}, h("h2", {}, headline), facts.length > 0 && h("dl", { class: "facts" }, list)),
    ),
    warnings(caveats),
    more,
    tables.map(tableCard),
  ];
}

function tableCard({ title, columns, rows, note }: SheetTable): Child {
  const cells = columns.map((column, index) => ({ ...column, cell: (row: SheetCell[]) => shown(row[index] ?? null) }));
  return (
    (rows.length > 0 || Boolean(note)) &&
    card(title, rows.length > 0 && table(title, cells, rows), note && h("p", { class: "muted" }, note))
  );
}

function shown(cell: string | Link | null): Child {
  return cell === null || typeof cell === "string" ? cell : LINKS[cell.to](cell.name);
}
