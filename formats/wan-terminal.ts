// Traffic between sites, for a terminal.
import { printable } from "../base/names.ts";
import { formatBitsPerSecond, formatBytes, formatDuration } from "../base/units.ts";
import { listed, percent } from "../base/wording.ts";
import type { WanRow, WanUsage } from "../events/wan/usage.ts";
import { type Cell, type Column, renderTable } from "./table.ts";
import { paint, type Screen } from "./text.ts";
import {
  between,
  completeness,
  type Direction,
  directionsOf,
  isHub,
  label,
  lengthUs,
  usageWarnings,
} from "./wan-figures.ts";

const BAR_WIDTH = 20;
const KEY_WIDTH = 40;

const right = (title: string): Column => ({ title, align: "right" });

/** `mostRows` is for each table. */
export function renderUsage(usage: WanUsage, screen: Screen, mostRows: number): string {
  const { link } = usage;
  const time = `${between(usage)} UTC (${formatDuration(lengthUs(usage))})`;
  const speed = link?.bitsPerSecond ? ` (${formatBitsPerSecond(link.bitsPerSecond)})` : "";
  const title = link
    ? `Link ${link.name}${speed}, from the hosts of ${listed(link.measuredAt)}, ${time}`
    : `Traffic between sites, ${time}`;
  const bodies = link
    ? directionsOf(usage).map((one) => direction(usage, one, screen, mostRows))
    : [bothEnds(usage, mostRows)];
  return [printable(title), ...bodies, usageNotes(usage).map(printable).join("\n")].join("\n\n");
}

function keyColumns({ by }: WanUsage): Column[] {
  return by.map((key) => ({ title: key.toUpperCase(), maxWidth: KEY_WIDTH }));
}

function table(columns: Column[], rows: Cell[][], mostRows: number): string {
  if (rows.length === 0) return "No host counted any such traffic.";
  const more = rows.length > mostRows ? `\n… and ${rows.length - mostRows} more; --limit shows them` : "";
  return renderTable(columns, rows.slice(0, mostRows)) + more;
}

/** What was sent and what was received are the same bytes, so they stand side by side and there is no total. */
function bothEnds(usage: WanUsage, mostRows: number): string {
  const transfers = new Map<string, { cells: Cell[]; sent?: string; received?: string }>();
  for (const row of usage.rows) {
    const cells = [...usage.by.map((key) => label(row, key)), row.fromSite, row.toSite];
    const id = JSON.stringify(cells);
    const end = row.measuredAt === row.fromSite ? "sent" : "received";
    transfers.set(id, { cells, ...transfers.get(id), [end]: formatBytes(row.bytes) });
  }
  const rows = [...transfers.values()].map(({ cells, sent, received }) => [...cells, sent, received]);
  return table([...keyColumns(usage), "FROM", "TO", right("SENT"), right("RECEIVED")], rows, mostRows);
}

function direction(usage: WanUsage, figures: Direction, screen: Screen, mostRows: number): string {
  const { balance: side, rows, wholeBytes, share, rate, headline } = figures;
  const bar = (bytes: number): string => "█".repeat(Math.round(Math.min(1, bytes / (wholeBytes || 1)) * BAR_WIDTH));

  const hub = isHub(usage);
  const columns = [
    ...keyColumns(usage),
    ...(hub ? ["FROM", "TO"] : []),
    right("BYTES"),
    right("RATE"),
    right("SHARE"),
    "",
  ];
  const cells = (row: WanRow): Cell[] => [
    ...usage.by.map((key) => label(row, key)),
    ...(hub ? [row.fromSite, row.toSite] : []),
    ...[formatBytes, rate, share, bar].map((show) => show(row.bytes)),
  ];
  const terms: [string, number | null, string][] = [
    ["  attributed", side.attributedBytes, ""],
    ["+ unattributed", side.unattributedBytes, "on monitored hosts, but no socket's"],
    ["+ framing", side.framingBytes, ""],
    ["+ unexplained", side.unexplainedBytes, "no agent saw it"],
    ["- excess", side.excessBytes || null, "the hosts counted more: drops, or another path"],
    ["= router", side.routerBytes, ""],
  ];
  const sums = terms.flatMap(([term, bytes, hint]) =>
    bytes === null ? [] : [[term, formatBytes(bytes), share(bytes), bytes > 0 ? hint : ""]],
  );
  const peak = side.peakUtilisation === null ? "" : ` (peak ${percent(side.peakUtilisation)})`;
  const used = side.utilisation === null ? "" : `, ${percent(side.utilisation)} full${peak}`;
  const heading = `${listed(side.fromSites)} → ${listed(side.toSites)}${used}. ${headline}`;
  return [
    paint(screen, "bold", printable(heading.trim())),
    table(columns, rows.map(cells), mostRows),
    renderTable(["", right(""), right(""), ""], sums),
  ].join("\n");
}

/** How far the figures can be trusted, a line each. The text is not yet printable. */
export function usageNotes(usage: WanUsage): string[] {
  const cut = usage.truncated ? ["Smaller transfers were left out: raise --limit."] : [];
  return [completeness(usage), ...usageWarnings(usage), ...cut];
}
