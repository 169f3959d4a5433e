// One link's usage: a card for each direction, and how far its figures can be trusted.
import { formatBytes } from "../../base/units.ts";
import { listed, percent } from "../../base/wording.ts";
import type { WanKey, WanRow, WanUsage } from "../../events/wan/usage.ts";
import { completeness, type Direction, directionsOf, isHub, label, usageWarnings } from "../../formats/wan-figures.ts";
import { type Child, h, swatch } from "../dom.ts";
import { go } from "../location.ts";
import { workloadLink } from "../names.ts";
import { type Column, card, table, tiles, unlessNull, utc, warnings } from "../parts.ts";
import { colouredNames, colourOf, topRate, usagePlot } from "./usage-plot.ts";

export const KEYS: Record<WanKey, string> = {
  user: "User",
  program: "Program",
  task: "Task",
  host: "Host",
  peer: "Peer",
  mount: "Mount",
};
/** In each direction. */
export const MAX_ROWS = 100;

/** The row that is open, and what it is made of. */
export interface Opened {
  name: string;
  usage: WanUsage;
}

export function usageCards(usage: WanUsage, key: WanKey, opened: Opened | undefined): Child {
  const { link, series } = usage;
  if (!link || !series) return null;
  const shared = {
    startMs: Date.parse(usage.since),
    endMs: Date.parse(usage.until),
    stepUs: series.stepUs,
    linkBitsPerSecond: link.bitsPerSecond,
    topBitsPerSecond: topRate(series, link.bitsPerSecond),
    coloured: colouredNames(series),
  };
  const name: Column<WanRow> = {
    title: KEYS[key],
    cell(row) {
      const isOpen = row[key] === opened?.name;
      const onclick = (): void => go({ open: isOpen ? undefined : row[key] });
      const attributes = {
        class: "link opener",
        "aria-expanded": String(isOpen),
        "aria-label": `Open ${label(row, key)}`,
        onclick,
      };
      const colour = swatch(colourOf(row[key] ?? "", shared.coloured));
      return key === "task"
        ? [h("button", attributes, colour), cellOf(row, key)]
        : h("button", attributes, colour, cellOf(row, key));
    },
  };
  const directionCard = (figures: Direction): Child => {
    const { balance, index, rows, headline } = figures;
    const title = `${balance.fromSites.join(", ")} → ${balance.toSites.join(", ")}`;
    const direction = series.directions[index];
    const sites = isHub(usage) ? [{ title: "Sites", cell: sitesOf }] : [];
    const under = (row: WanRow): Child => opened && row[key] === opened.name && breakdown(row, key, opened, figures);
    return card(
      [title, headline && h("small", {}, headline)],
      balanceTiles(figures),
      direction && usagePlot({ ...shared, label: title, direction }),
      rows.length > 0 && table(`Largest users, ${title}`, [name, ...sites, ...amountColumns(figures)], rows, under),
      usage.truncated && rows.length >= MAX_ROWS && onlyTheLargest(),
    );
  };
  const source = `From ${utc(usage.since)}, by the hosts of ${listed(link.measuredAt)}. `;
  const gaps = usage.hostsWithGaps > 0;
  return [
    warnings([...(gaps ? [completeness(usage)] : []), ...usageWarnings(usage)]),
    h("p", { class: "muted" }, source, !gaps && completeness(usage), " Drag across a plot to zoom."),
    directionsOf(usage).map(directionCard),
  ];
}

function breakdown(of: WanRow, key: WanKey, { name, usage }: Opened, figures: Direction): Child {
  // The query's filter is a pattern, so a name with a * in it brings others along.
  const rows = usage.rows.filter((row) => row[key] === name && sitesOf(row) === sitesOf(of));
  const names = usage.by
    .filter((other) => other !== key)
    .map((other): Column<WanRow> => ({ title: KEYS[other], cell: (row) => cellOf(row, other) }));
  const isCut = usage.truncated && rows.reduce((sum, { bytes }) => sum + bytes, 0) < of.bytes;
  return [table(`${name}, ${sitesOf(of)}`, [...names, ...amountColumns(figures)], rows), isCut && onlyTheLargest()];
}

function onlyTheLargest(): Child {
  return h(
    "p",
    { class: "help" },
    "Only the largest are here. ",
    h("code", {}, "rackscope wan --limit"),
    " lists more.",
  );
}

function cellOf(row: WanRow, key: WanKey): Child {
  return key === "task" ? workloadLink(row.task ?? "") : label(row, key);
}

function sitesOf({ fromSite, toSite }: WanRow): string {
  return `${fromSite} → ${toSite}`;
}

function balanceTiles({ balance, share }: Direction): HTMLElement {
  const { routerBytes, utilisation, peakUtilisation } = balance;
  const term = (title: string, bytes: number | null, meaning: string): [string, Child, Child] => [
    title,
    unlessNull(bytes, formatBytes),
    bytes !== null && unlessNull(share(bytes), (part) => `${part} ${meaning}`),
  ];
  const peak = unlessNull(peakUtilisation, (part) => `, peak ${percent(part)}`);
  return tiles([
    [
      "Router",
      unlessNull(routerBytes, formatBytes),
      unlessNull(utilisation, (part) => [`${percent(part)} full`, peak]),
    ],
    term("Attributed", balance.attributedBytes, "has an owner"),
    term("Unattributed", balance.unattributedBytes, "is no socket's"),
    term("Framing", balance.framingBytes, "is the link's overhead"),
    term("Unexplained", balance.unexplainedBytes, "no agent saw"),
    term("Excess", balance.excessBytes, "the router did not see"),
  ]);
}

function amountColumns({ rate, share }: Direction): Column<WanRow>[] {
  const hint = "Of what the router counted, or of what the hosts did where that is more";
  return [
    { title: "Bytes", numeric: true, cell: ({ bytes }) => formatBytes(bytes) },
    { title: "Mean rate", numeric: true, cell: ({ bytes }) => rate(bytes) },
    { title: "Share", numeric: true, hint, cell: ({ bytes }) => share(bytes) },
  ];
}
