import { formatBitsPerSecond, formatBytes } from "../../events/units.ts";
import type { Balance, LinkStatus, WanKey, WanRow, WanUsage } from "../../events/wan.ts";
import { counted, listed, percent } from "../../events/wording.ts";
import { get } from "../api.ts";
import { type Child, choice, h } from "../dom.ts";
import { go, here, href } from "../location.ts";
import { badge, type Column, card, empty, table, tiles, unlessNull, utc } from "../parts.ts";
import { live } from "../poll.ts";
import { timeRange } from "../ranges.ts";
import { colouredNames, usagePlot } from "./usage-plot.ts";

const KEYS: Record<WanKey, string> = { user: "User", program: "Program", task: "Task", host: "Host" };
const ROWS_SHOWN = 10;

export function linksPage(signal: AbortSignal): Child {
  const { params } = here();
  const series = params.get("by") ?? "user";
  const { since, until, control } = timeRange("15m");
  const load = async (): Promise<{ links: LinkStatus[]; usage?: WanUsage }> => {
    const links = await get<LinkStatus[]>("links", {}, signal);
    const link = params.get("link") ?? (links.find(({ saturated }) => saturated) ?? links[0])?.name;
    const by = series === "host" ? "user,program,host" : "user,program,task";
    return {
      links,
      usage: link === undefined ? undefined : await get("wan", { link, since, until, series, by }, signal),
    };
  };
  const linkTo = (link: string): string => href("links", { ...Object.fromEntries(params), link });
  const draw = ({ links, usage }: Awaited<ReturnType<typeof load>>): Child =>
    usage
      ? [
          h("section", { class: "card" }, table("Links", linkColumns(linkTo, usage.link?.name), links)),
          usageCards(usage),
        ]
      : empty(
          "No links are configured.",
          "Add ",
          h("code", {}, "sites"),
          " and ",
          h("code", {}, "links"),
          " to rackscope.yaml; docs/wan.md shows how.",
        );
  return [
    h(
      "div",
      { class: "toolbar" },
      h("h1", {}, "Links"),
      control,
      choice("Stack by", KEYS, series, (by) => go({ by })),
    ),
    live(signal, 10_000, load, draw),
  ];
}

function linkColumns(linkTo: (link: string) => string, shown: string | undefined): Column<LinkStatus>[] {
  const name = (link: LinkStatus): Child =>
    link.name === shown ? h("strong", {}, link.name) : h("a", { href: linkTo(link.name) }, link.name);
  return [
    { title: "Link", cell: (link) => [name(link), link.saturated && [" ", badge("saturated", "critical")]] },
    { title: "Between", cell: ({ from, to }) => `${from} and ${to.join(", ")}` },
    { title: "Speed", numeric: true, cell: (link) => unlessNull(link.bitsPerSecond, formatBitsPerSecond) },
    {
      title: "Out now",
      numeric: true,
      hint: "Out of the first site",
      cell: (link) => unlessNull(link.outUtilisation, percent),
    },
    {
      title: "In now",
      numeric: true,
      hint: "Into the first site",
      cell: (link) => unlessNull(link.inUtilisation, percent),
    },
    { title: "Last reading", cell: (link) => link.pollError ?? unlessNull(link.lastReading, utc) },
  ];
}

function usageCards(usage: WanUsage): Child {
  const { link, series, gaps, completeUntil } = usage;
  if (!link || !series) return null;
  const coloured = colouredNames(series);
  const silent = [...new Set(gaps.map(({ host }) => host))];
  const caveats = [
    usage.hostsWithGaps > 0 &&
      `${counted(usage.hostsWithGaps, "host")} did not report all of this time: ${listed(silent, 8)}.`,
    link.routerGaps.length > 0 && "Times with no reading of the router are left out of every figure.",
  ].filter(Boolean);
  const cards = link.directions.map((balance, index) => {
    const label = `${balance.fromSites.join(", ")} → ${balance.toSites.join(", ")}`;
    const direction = series.directions[index];
    const { stepUs } = series;
    const startMs = Date.parse(usage.since);
    const rows = usage.rows.filter(
      (row) => balance.fromSites.includes(row.fromSite) && link.measuredAt.includes(row.measuredAt),
    );
    return {
      bytes: balance.routerBytes ?? balance.attributedBytes,
      card: card(
        label,
        balanceTiles(balance),
        direction && usagePlot({ label, direction, startMs, stepUs, linkBitsPerSecond: link.bitsPerSecond, coloured }),
        rows.length > 0 && table(`Largest users, ${label}`, rowColumns(usage.by, balance), rows.slice(0, ROWS_SHOWN)),
      ),
    };
  });
  const complete = completeUntil ? `complete up to ${utc(completeUntil)}` : "not complete for any of this time";
  return [
    caveats.length > 0 &&
      h(
        "ul",
        { class: "notice", "data-tone": "warning" },
        caveats.map((line) => h("li", {}, line)),
      ),
    h(
      "p",
      { class: "muted" },
      `Counted by ${counted(usage.reportingHosts, "host")} in ${link.measuredAt.join(", ")}; ${complete}.`,
    ),
    cards.sort((a, b) => b.bytes - a.bytes).map((each) => each.card),
  ];
}

function balanceTiles(balance: Balance): HTMLElement {
  const { routerBytes: total, utilisation } = balance;
  const term = (label: string, bytes: number | null): [string, Child, Child] => [
    label,
    unlessNull(bytes, formatBytes),
    bytes !== null && total ? percent(bytes / total) : null,
  ];
  return tiles([
    ["Router", unlessNull(total, formatBytes), unlessNull(utilisation, (share) => `${percent(share)} of the link`)],
    term("Attributed", balance.attributedBytes),
    term("Unattributed", balance.unattributedBytes),
    term("Framing", balance.framingBytes),
    term("Unexplained", balance.unexplainedBytes),
    term("Excess", balance.excessBytes),
  ]);
}

function rowColumns(keys: WanKey[], { routerBytes }: Balance): Column<WanRow>[] {
  return [
    ...keys.map((key): Column<WanRow> => ({ title: KEYS[key], cell: (row) => row[key] })),
    { title: "Bytes", numeric: true, cell: ({ bytes }) => formatBytes(bytes) },
    {
      title: "Of the router's",
      numeric: true,
      cell: ({ bytes }) => (routerBytes ? percent(bytes / routerBytes) : null),
    },
  ];
}
