import { formatBitsPerSecond } from "../../base/units.ts";
import { percent } from "../../base/wording.ts";
import type { LinkStatus, WanKey, WanUsage } from "../../events/wan/usage.ts";
import { get } from "../api.ts";
import { type Child, choice, h } from "../dom.ts";
import { go, here, href } from "../location.ts";
import { badge, type Column, empty, table, unlessNull, utc } from "../parts.ts";
import { live } from "../poll.ts";
import { timeRange } from "../ranges.ts";
import { KEYS, usageCards } from "./usage-cards.ts";

export function linksPage(signal: AbortSignal): Child {
  const { params } = here();
  const series = keyOf(params.get("by"));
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
          usageCards(usage, series),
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

function keyOf(typed: string | null): WanKey {
  return typed !== null && Object.hasOwn(KEYS, typed) ? (typed as WanKey) : "user";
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
    {
      title: "Last reading",
      cell: (link) => [
        unlessNull(link.lastReading, utc) ?? "none",
        link.pollError && [" ", badge("failing", "warning")],
      ],
    },
  ];
}
