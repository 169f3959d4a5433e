// The pieces that every view is made of.
import { RackscopeError } from "../base/errors.ts";
import { type Child, h } from "./dom.ts";

export interface Column<Row> {
  title: string;
  /** Null is what was not measured, and shows as a dash. */
  cell(row: Row): Child;
  numeric?: boolean;
  hint?: string;
}

/** `under` gives what to show below a row that is open. */
export function table<Row>(
  caption: string,
  columns: Column<Row>[],
  rows: readonly Row[],
  under?: (row: Row) => Child,
): HTMLElement {
  const style = ({ numeric }: Column<Row>): string | undefined => (numeric ? "number" : undefined);
  const head = columns.map((column) =>
    h("th", { scope: "col", class: style(column), title: column.hint }, column.title),
  );
  const line = (row: Row): HTMLElement =>
    h(
      "tr",
      {},
      columns.map((column) => h("td", { class: style(column) }, shown(column.cell(row)))),
    );
  const opened = (content: Child): Child =>
    content && h("tr", { class: "opened" }, h("td", { colspan: columns.length }, content));
  const body = h(
    "table",
    {},
    h("thead", {}, h("tr", {}, head)),
    h(
      "tbody",
      {},
      rows.map((row) => [line(row), opened(under?.(row))]),
    ),
  );
  return h("div", { class: "scrolls", tabindex: 0, role: "region", "aria-label": caption }, body);
}

function shown(cell: Child): Child {
  return typeof cell === "number" ? figure(cell) : (cell ?? "–");
}

export function card(title: Child, ...children: Child[]): HTMLElement {
  return h("section", { class: "card" }, h("h2", {}, title), children);
}

export function tiles(figures: [label: string, value: Child, detail?: Child][]): HTMLElement {
  const tile = ([label, value, detail]: (typeof figures)[number]): HTMLElement =>
    h("div", {}, h("dt", {}, label), h("dd", {}, value ?? "–", detail && h("small", {}, detail)));
  return h("dl", { class: "tiles" }, figures.map(tile));
}

export function badge(text: string, tone: string = text): HTMLElement {
  return h("span", { class: "badge", "data-tone": tone }, text);
}

export function warnings(lines: Child[]): Child {
  const items = lines.map((line) => h("li", {}, line));
  return items.length > 0 && h("ul", { class: "notice", "data-tone": "warning" }, items);
}

export function empty(what: string, ...advice: Child[]): HTMLElement {
  return h("div", { class: "empty" }, h("p", {}, h("strong", {}, what)), h("p", {}, advice));
}

export function failure(error: unknown): HTMLElement {
  const remedy = error instanceof RackscopeError ? error.remedy : "Reload the page.";
  const message = error instanceof Error ? error.message : String(error);
  return h(
    "div",
    { class: "notice", "data-tone": "critical", role: "alert" },
    h("strong", {}, message),
    " ",
    withCode(remedy),
  );
}

/** Remedies put commands in backquotes. */
export function withCode(text: string): Child {
  return text.split("`").map((part, index) => (index % 2 === 1 ? h("code", {}, part) : part));
}

export function unlessNull<T>(value: T | null | undefined, show: (value: T) => Child): Child {
  return value === null || value === undefined ? null : show(value);
}

export function figure(value: number): string {
  if (value > 0 && value < 0.005) return "<0.01";
  return value.toLocaleString("en-US", { maximumFractionDigits: 2 });
}

export function utc(time: string): string {
  return `${time.slice(0, 19).replace("T", " ")} UTC`;
}
