// Traffic between sites, for a terminal.
import { printable, UNATTRIBUTED } from "../base/names.ts";
import { formatBitsPerSecond, formatBytes, formatDuration, parseTimeUs } from "../base/units.ts";
import { counted, listed, percent } from "../base/wording.ts";
import type { Balance, Gap, Reconciliation, WanKey, WanRow, WanUsage } from "../events/wan/usage.ts";
import { type Cell, type Column, renderTable } from "./table.ts";
import { paint, type Screen } from "./text.ts";

const BAR_WIDTH = 20;
const KEY_WIDTH = 40;
const HEADLINE_SHARE = 0.1;
const SHOWN_GAPS = 10;
const SHOWN_CANDIDATES = 5;
const GAP_WORDS: Record<Gap["kind"], string> = {
  missing: "has no record",
  overdue: "has not reported",
  "not-started": "had not started to report",
};

const right = (title: string): Column => ({ title, align: "right" });
const lengthUs = ({ since, until }: { since: string; until: string }): number =>
  parseTimeUs(until) - parseTimeUs(since);
const moment = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 19)}`;

/** `mostRows` is for each table. */
export function renderUsage(usage: WanUsage, screen: Screen, mostRows: number): string {
  const { link } = usage;
  const time = `${between(usage)} UTC (${formatDuration(lengthUs(usage))})`;
  const speed = link?.bitsPerSecond ? ` (${formatBitsPerSecond(link.bitsPerSecond)})` : "";
  const title = link
    ? `Link ${link.name}${speed}, from the hosts of ${listed(link.measuredAt)}, ${time}`
    : `Traffic between sites, ${time}`;
  const size = (side: Balance): number => side.routerBytes ?? side.attributedBytes;
  const bodies = link
    ? link.directions
        .toSorted((a, b) => size(b) - size(a))
        .map((side) => direction(usage, link, side, screen, mostRows))
    : [bothEnds(usage, mostRows)];
  return [printable(title), ...bodies, usageNotes(usage).map(printable).join("\n")].join("\n\n");
}

function between({ since, until }: { since: string; until: string }): string {
  return `${moment(since)} to ${moment(until).slice(since.slice(0, 10) === until.slice(0, 10) ? 11 : 0)}`;
}

function label(row: WanRow, key: WanKey): string | undefined {
  return key === "peer" && row.peerHost ? `${row.peerHost} (${row.peer})` : row[key];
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

function direction(usage: WanUsage, link: Reconciliation, side: Balance, screen: Screen, mostRows: number): string {
  const rows = usage.rows.filter((row) => side.fromSites.includes(row.fromSite) && side.toSites.includes(row.toSite));
  // Where the link drops packets, the hosts sent more than the router counted.
  const wholeBytes = Math.max(side.routerBytes ?? 0, side.attributedBytes + side.unattributedBytes);
  const unreadUs = side.routerBytes === null ? 0 : link.routerGaps.reduce((total, gap) => total + lengthUs(gap), 0);
  const share = (bytes: number): string | null => (wholeBytes > 0 ? percent(Math.abs(bytes) / wholeBytes) : null);
  const rate = (bytes: number): string => formatBitsPerSecond((bytes * 8e6) / (lengthUs(usage) - unreadUs));
  const bar = (bytes: number): string => "█".repeat(Math.round(Math.min(1, bytes / (wholeBytes || 1)) * BAR_WIDTH));

  const hub = link.directions.some(({ toSites }) => toSites.length > 1);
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
  const heading = `${listed(side.fromSites)} → ${listed(side.toSites)}${used}. ${culprit(usage, side, rows[0], share)}`;
  return [
    paint(screen, "bold", printable(heading.trim())),
    table(columns, rows.map(cells), mostRows),
    renderTable(["", right(""), right(""), ""], sums),
  ].join("\n");
}

function culprit(
  usage: WanUsage,
  side: Balance,
  top: WanRow | undefined,
  share: (bytes: number) => string | null,
): string {
  const [first, ...others] = new Set(usage.by.map((key) => top && label(top, key)));
  const unexplainedBytes = side.unexplainedBytes ?? 0;
  const who =
    first === UNATTRIBUTED ? "Unattributed traffic" : `${first}${others.length > 0 ? ` (${others.join(", ")})` : ""}`;
  const named = top && first !== undefined && share(top.bytes) ? `${who} moved ${share(top.bytes)} of the bytes.` : "";
  // A filter may have left only small rows, or none, and that makes no trifle worth a headline.
  const leads = unexplainedBytes > Math.max(top?.bytes ?? 0, (side.routerBytes ?? 0) * HEADLINE_SHARE);
  return leads ? `${share(unexplainedBytes)} is unexplained. ${named}` : named;
}

/** How far the figures can be trusted, a line each. The text is not yet printable. */
export function usageNotes(usage: WanUsage): string[] {
  const { link, gaps, completeUntil, candidates } = usage;
  const complete = completeUntil ? `Complete up to ${moment(completeUntil)} UTC` : "Not complete for any of this time";
  const withGaps = usage.hostsWithGaps > 0 ? `; ${counted(usage.hostsWithGaps, "host")} with gaps:` : ", with no gaps.";
  const notes = [
    `${complete}. ${counted(usage.reportingHosts, "host")} reported${withGaps}`,
    ...gaps.slice(0, SHOWN_GAPS).map((gap) => `  ${gap.host} ${gapWords(gap)}`),
  ];
  if (gaps.length > SHOWN_GAPS) notes.push("  … and more.");
  if (usage.racksWithoutLedger.length > 0) {
    notes.push(`Not counted, as "ledger.racks" leaves them out: the hosts of ${listed(usage.racksWithoutLedger)}.`);
  }
  if (link && link.routerGaps.length > 0) {
    const unread = link.directions.every(({ routerBytes }) => routerBytes === null);
    const times = listed(link.routerGaps.map(between));
    notes.push(
      unread ? "The router has no readings for this time." : `Left out, as the router was not read: ${times}.`,
    );
  }
  if (link?.pollError) notes.push(`The last poll gave no reading. ${link.pollError}`);
  if (candidates.length > 0) {
    const names = candidates.map(({ task, user, host }) => `${task} (${user}) on ${host}`);
    notes.push(`The kernel moved bytes for a mount. Running at the time: ${listed(names, SHOWN_CANDIDATES)}.`);
  }
  if (usage.unmatchedTelemetry.length > 0) {
    const names = listed(usage.unmatchedTelemetry.map(({ service, host }) => `"${service}" on ${host}`));
    notes.push(
      `Telemetry matched no traffic: ${names}. Use one name for a service, as --by task,program,host shows it.`,
    );
  }
  if (usage.truncated) notes.push("Smaller transfers were left out: raise --limit.");
  return notes;
}

function gapWords(gap: Gap): string {
  if (gap.site === null) return "has never reported: its agent's log says why";
  return `${GAP_WORDS[gap.kind]} from ${between(gap)} (${formatDuration(lengthUs(gap))})`;
}
