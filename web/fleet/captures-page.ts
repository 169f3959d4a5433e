import { formatDuration } from "../../base/units.ts";
import { counted } from "../../base/wording.ts";
import type { CaptureProgress, CaptureRow } from "../../events/requests/api.ts";
import { lossOfTask } from "../../formats/loss.ts";
import { get } from "../api.ts";
import { type Child, choice, h } from "../dom.ts";
import { filterBox } from "../filters.ts";
import { go, href, hrefHere, paramsHere } from "../location.ts";
import { captureLink, workloadLink } from "../names.ts";
import { badge, type Column, empty, table, unlessNull, utc } from "../parts.ts";
import { live } from "../poll.ts";
import { timeRange } from "../ranges.ts";

const PAGE = 100;
const FIRST_PAGE = { after: undefined };

type Row = (CaptureRow | CaptureProgress) & Partial<Omit<CaptureRow, "status" | "start">>;

/** Its links keep `since`, since a workload's page would look back less far than this one. */
const columns = (since: string): Column<Row>[] => [
  {
    title: "Start",
    cell: (row) => captureLink(row.captureId, row.start ? h("time", {}, utc(row.start)) : "not yet", { since }),
  },
  { title: "Rack", cell: ({ rack }) => h("a", { href: hrefHere({ ...FIRST_PAGE, rack }) }, rack) },
  {
    title: "Status",
    cell: ({ status, linksDown }) => [
      badge(status),
      linksDown ? [" ", badge(`${counted(linksDown, "link")} down`, "warning")] : null,
    ],
  },
  { title: "Bucket", numeric: true, cell: (row) => formatDuration(row.intervalUs) },
  {
    title: "Hosts",
    numeric: true,
    cell: (row) => `${"delivered" in row ? row.delivered : row.sampledHosts} of ${row.hosts}`,
  },
  { title: "Bursts", numeric: true, cell: (row) => row.bursts },
  { title: "Lossy", numeric: true, cell: (row) => row.lossyBursts },
  { title: "Lost packets", numeric: true, cell: lossOfTask },
  { title: "Max contention", numeric: true, cell: (row) => row.maxContention },
  { title: "Blamed", cell: (row) => unlessNull(row.culprit, (name) => workloadLink(name, { since })) },
  {
    title: "Top task",
    hint: "The one with the most contended bytes",
    cell: (row) => unlessNull(row.topTask, (name) => workloadLink(name, { since })),
  },
  { title: "Cause", cell: (row) => row.cause },
];

export function capturesPage(signal: AbortSignal): Child {
  const { rack, workload, after, lossy = "false" } = paramsHere("rack", "workload", "after", "lossy");
  const { since, until, control } = timeRange("7d", FIRST_PAGE);
  // One more than a page shows whether there is another.
  const query = { rack, workload, since, until, lossy, after, limit: PAGE + 1 };
  const draw = (found: Row[]): Child => {
    const rows = found.slice(0, PAGE);
    const pages = [
      after && h("a", { href: hrefHere(FIRST_PAGE) }, "← Newest"),
      found.length > PAGE && h("a", { href: hrefHere({ after: rows.at(-1)?.captureId }) }, "Older →"),
    ];
    return [
      rows.length === 0
        ? empty("No captures match.", "Widen the time range, or clear a filter.")
        : h("section", { class: "card tall" }, table("Captures", columns(since), rows)),
      pages.some(Boolean) && h("nav", { "aria-label": "Pages" }, pages),
    ];
  };
  return [
    h(
      "div",
      { class: "toolbar" },
      h("h1", {}, "Captures"),
      rack && h("a", { href: href("compare", { rack }) }, "Compare two time ranges"),
      filterBox("Rack", "rack", FIRST_PAGE),
      filterBox("Workload", "workload", FIRST_PAGE),
      choice("Show", { false: "All", true: "Only with loss" }, lossy, (value) => go({ ...FIRST_PAGE, lossy: value })),
      control,
    ),
    live(signal, 3000, () => get<Row[]>("captures", query, signal), draw),
  ];
}
