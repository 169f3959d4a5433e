import { formatBitsPerSecond } from "../../base/units.ts";
import { percent } from "../../base/wording.ts";
import type { LinkStatus, WanKey, WanUsage } from "../../events/wan/usage.ts";
import { get } from "../api.ts";
import { type Child, choice, h } from "../dom.ts";
import { go, here, hrefHere, remember } from "../location.ts";
import { badge, type Column, empty, table, unlessNull, utc, warnings } from "../parts.ts";
import { live } from "../poll.ts";
import { timeRange } from "../ranges.ts";
import { KEYS, MAX_ROWS, type Opened, usageCards } from "./usage-cards.ts";

/** What an open row is broken down by. */
const WITHIN: Record<WanKey, WanKey[]> = {
  user: ["program", "task"],
  program: ["user", "task"],
  task: ["user", "program", "host"],
  host: ["user", "program", "task"],
  peer: ["user", "program", "host"],
  mount: ["user", "program", "task"],
};

export function linksPage(signal: AbortSignal): Child {
  const { params } = here();
  const series = keyOf(params.get("by"));
  const open = params.get("open");
  const { since, until, control } = timeRange("15m");
  let link = params.get("link") ?? undefined;
  const load = async (): Promise<{ links: LinkStatus[]; usage?: WanUsage; opened?: Opened }> => {
    const links = await get<LinkStatus[]>("links", {}, signal);
    link ??= (links.find(({ saturated }) => saturated) ?? links[0])?.name;
    if (link === undefined || signal.aborted) return { links };
    // Or the page, and whoever is sent its URL, would move to another link when the saturation ends.
    remember({ link });
    const usage = await get<WanUsage>("wan", { link, since, until, series, by: series, limit: MAX_ROWS }, signal);
    if (open === null) return { links, usage };
    const by = [series, ...WITHIN[series]].join();
    const query = { link, since: usage.since, until: usage.until, by, [series]: open, limit: MAX_ROWS };
    return { links, usage, opened: { name: open, usage: await get("wan", query, signal) } };
  };
  const draw = ({ links, usage, opened }: Awaited<ReturnType<typeof load>>): Child =>
    usage
      ? [
          h("section", { class: "card" }, table("Links", linkColumns(link), links)),
          warnings(links.flatMap(({ name, warning }) => (warning ? `${name}: ${warning}` : []))),
          usageCards(usage, series, opened),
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
      choice("Group by", KEYS, series, (by) => go({ by, open: undefined })),
    ),
    live(signal, 10_000, load, draw),
  ];
}

function keyOf(typed: string | null): WanKey {
  return typed !== null && Object.hasOwn(KEYS, typed) ? (typed as WanKey) : "user";
}

function linkColumns(shown: string | undefined): Column<LinkStatus>[] {
  const name = (link: LinkStatus): Child =>
    link.name === shown
      ? h("strong", {}, link.name)
      : h("a", { href: hrefHere({ link: link.name, open: undefined }) }, link.name);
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
    {
      title: "Last reading",
      cell: (link) => [
        unlessNull(link.lastReading, utc) ?? "none",
        link.pollError && [" ", badge("failing", "warning")],
      ],
    },
  ];
}
