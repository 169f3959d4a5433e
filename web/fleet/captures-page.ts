import { formatDuration } from "../../base/units.ts";
import type { CaptureProgress, CaptureRow } from "../../events/requests/api.ts";
import { get } from "../api.ts";
import { type Child, choice, h } from "../dom.ts";
import { go, here, href } from "../location.ts";
import { badge, type Column, empty, table, utc } from "../parts.ts";
import { live } from "../poll.ts";
import { timeRange } from "../ranges.ts";

const LIMIT = 500;

type Row = (CaptureRow | CaptureProgress) & Partial<Omit<CaptureRow, "status" | "start">>;

const COLUMNS: Column<Row>[] = [
  {
    title: "Start",
    cell: (row) => h("a", { href: href(`captures/${row.captureId}`) }, row.start ? utc(row.start) : "not yet"),
  },
  { title: "Rack", cell: ({ rack }) => h("a", { href: href("captures", { rack }) }, rack) },
  { title: "Status", cell: ({ status }) => badge(status) },
  { title: "Bucket", numeric: true, cell: (row) => formatDuration(row.intervalUs) },
  {
    title: "Hosts",
    numeric: true,
    cell: (row) => `${"delivered" in row ? row.delivered : row.sampledHosts} of ${row.hosts}`,
  },
  { title: "Bursts", numeric: true, cell: (row) => row.bursts },
  { title: "Lossy", numeric: true, cell: (row) => row.lossyBursts },
  { title: "Lost packets", numeric: true, cell: (row) => row.lostPackets },
  { title: "Max contention", numeric: true, cell: (row) => row.maxContention },
  { title: "Top task", cell: (row) => row.topTask },
];

export function capturesPage(signal: AbortSignal): Child {
  const { params } = here();
  const rack = params.get("rack") ?? undefined;
  const lossy = params.get("lossy") ?? "false";
  const { since, until, control } = timeRange("7d");
  const draw = (rows: Row[]): Child => [
    rows.length === 0
      ? empty("No captures match.", "Widen the time range, or choose a rack above and press Capture.")
      : h("section", { class: "card tall" }, table("Captures", COLUMNS, rows)),
    rows.length === LIMIT &&
      h("p", { class: "muted" }, `These are the newest ${LIMIT}. Choose a rack to see further back.`),
  ];
  return [
    h(
      "div",
      { class: "toolbar" },
      h("h1", {}, rack === undefined ? "Captures" : `Captures of ${rack}`),
      control,
      choice("Show", { false: "All", true: "Only with loss" }, lossy, (value) => go({ lossy: value })),
    ),
    live(signal, 3000, () => get<Row[]>("captures", { rack, since, until, lossy, limit: LIMIT }, signal), draw),
  ];
}
