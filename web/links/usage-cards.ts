// One link's usage: a card for each direction, and how far its figures can be trusted.
import { formatBitsPerSecond, formatBytes } from "../../base/units.ts";
import { counted, listed, percent } from "../../base/wording.ts";
import type { Balance, Reconciliation, WanKey, WanRow, WanUsage } from "../../events/wan/usage.ts";
import { type Child, h, swatch } from "../dom.ts";
import { type Column, card, table, tiles, unlessNull, utc, warnings } from "../parts.ts";
import { colouredNames, colourOf, topRate, usagePlot } from "./usage-plot.ts";

export const KEYS: Record<WanKey, string> = {
  user: "User",
  program: "Program",
  task: "Task",
  host: "Host",
  peer: "Peer",
};
const ROWS_SHOWN = 10;

export function usageCards(usage: WanUsage, stackedBy: WanKey): Child {
  const { link, series, completeUntil } = usage;
  if (!link || !series) return null;
  const shared = {
    startMs: Date.parse(usage.since),
    endMs: Date.parse(usage.until),
    stepUs: series.stepUs,
    linkBitsPerSecond: link.bitsPerSecond,
    topBitsPerSecond: topRate(series, link.bitsPerSecond),
    coloured: colouredNames(series),
  };
  const cards = link.directions.map((balance, index) => {
    const label = `${balance.fromSites.join(", ")} → ${balance.toSites.join(", ")}`;
    const direction = series.directions[index];
    const rows = usage.rows.filter(
      (row) => balance.fromSites.includes(row.fromSite) && balance.toSites.includes(row.toSite),
    );
    const columns = [...nameColumns(usage, stackedBy, shared.coloured), ...amountColumns(usage, link, balance)];
    return {
      bytes: balance.routerBytes ?? balance.attributedBytes,
      card: card(
        label,
        balanceTiles(balance),
        direction && usagePlot({ ...shared, label, direction }),
        rows.length > 0 && table(`Largest users, ${label}`, columns, rows.slice(0, ROWS_SHOWN)),
        rows.length > ROWS_SHOWN &&
          h("p", { class: "help" }, `The largest ${ROWS_SHOWN}. `, h("code", {}, "rackscope wan"), " lists them all."),
      ),
    };
  });
  const complete = completeUntil ? `complete up to ${utc(completeUntil)}` : "not complete for any of this time";
  const source = `counted by ${counted(usage.reportingHosts, "host")} in ${link.measuredAt.join(", ")}`;
  return [
    warnings(caveats(usage, link)),
    h("p", { class: "muted" }, `From ${utc(usage.since)}, ${source}; ${complete}. Drag across a plot to zoom.`),
    cards.sort((a, b) => b.bytes - a.bytes).map((each) => each.card),
  ];
}

function caveats({ gaps, hostsWithGaps, candidates }: WanUsage, link: Reconciliation): string[] {
  const silent = listed([...new Set(gaps.map(({ host }) => host))], 8);
  const running = listed(
    candidates.map(({ task, user, host }) => `${task} (${user}) on ${host}`),
    5,
  );
  const unread = link.directions.every(({ routerBytes }) => routerBytes === null);
  return [
    hostsWithGaps > 0 && `${counted(hostsWithGaps, "host")} did not report all of this time: ${silent}.`,
    unread && "The router has no readings for this time, so only the hosts' counts are shown.",
    !unread && link.routerGaps.length > 0 && "Times with no reading of the router are left out of every figure.",
    link.pollError !== null && `The last poll gave no reading. ${link.pollError}`,
    candidates.length > 0 && `The kernel moved bytes for a mount. Running at the time: ${running}.`,
  ].filter((line) => line !== false);
}

function balanceTiles(balance: Balance): HTMLElement {
  const { routerBytes: total, utilisation, peakUtilisation } = balance;
  const term = (label: string, bytes: number | null, meaning: string): [string, Child, Child] => [
    label,
    unlessNull(bytes, formatBytes),
    bytes !== null && total ? `${percent(bytes / total)} ${meaning}` : null,
  ];
  const peak = unlessNull(peakUtilisation, (share) => `, peak ${percent(share)}`);
  return tiles([
    ["Router", unlessNull(total, formatBytes), unlessNull(utilisation, (share) => [`${percent(share)} full`, peak])],
    term("Attributed", balance.attributedBytes, "has an owner"),
    term("Unattributed", balance.unattributedBytes, "is no socket's"),
    term("Framing", balance.framingBytes, "is the link's overhead"),
    term("Unexplained", balance.unexplainedBytes, "no agent saw"),
    term("Excess", balance.excessBytes, "the router did not see"),
  ]);
}

function nameColumns({ by, link }: WanUsage, stackedBy: WanKey, coloured: string[]): Column<WanRow>[] {
  const columns = by.map(
    (key): Column<WanRow> => ({
      title: KEYS[key],
      cell: (row) => [key === stackedBy && swatch(colourOf(row[key] ?? "", coloured)), row[key]],
    }),
  );
  // With several sites at one end, a user has a row for each.
  const hub = link?.directions.some(({ toSites }) => toSites.length > 1);
  return hub ? [...columns, { title: "Sites", cell: (row) => `${row.fromSite} → ${row.toSite}` }] : columns;
}

function amountColumns(usage: WanUsage, { routerGaps }: Reconciliation, { routerBytes }: Balance): Column<WanRow>[] {
  const lengthMs = ({ since, until }: { since: string; until: string }): number =>
    Date.parse(until) - Date.parse(since);
  const unreadMs = routerBytes === null ? 0 : routerGaps.reduce((total, gap) => total + lengthMs(gap), 0);
  const countedMs = lengthMs(usage) - unreadMs;
  return [
    { title: "Bytes", numeric: true, cell: ({ bytes }) => formatBytes(bytes) },
    { title: "Mean rate", numeric: true, cell: ({ bytes }) => formatBitsPerSecond((bytes * 8000) / countedMs) },
    {
      title: "Share",
      numeric: true,
      hint: "Of what the router counted",
      cell: ({ bytes }) => (routerBytes ? percent(bytes / routerBytes) : null),
    },
  ];
}
