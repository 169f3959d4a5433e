import { formatBitsPerSecond, formatBytes, formatDuration } from "../../base/units.ts";
import type { ReportTask } from "../../events/reports/report.ts";
import { ADDED_SERIES, type SeriesName, specOf } from "../../events/samples/series.ts";
import { lossInWords, lossOfTask } from "../../formats/loss.ts";
import { type Child, h, swatch } from "../dom.ts";
import { peerLink, workloadLink } from "../names.ts";
import { badge, type Column, card, figure, table, unlessNull, withCode } from "../parts.ts";
import type { Model, Row } from "./model.ts";

const SHOWN_PEERS = 3;

export function tasksCard({ report: { tasks, shortened }, colourOf }: Model): Child {
  const bytes = (title: string, key: keyof ReportTask & `${string}Bytes`, hint?: string): Column<ReportTask> => ({
    title,
    hint,
    numeric: true,
    cell: (task) => unlessNull(task[key] ?? null, formatBytes),
  });
  const columns: Column<ReportTask>[] = [
    { title: "Task", cell: ({ task }) => [swatch(colourOf(task)), workloadLink(task)] },
    { title: "Workload", cell: ({ workload }) => workloadLink(workload) },
    { title: "User", cell: ({ user }) => user },
    { title: "Hosts", numeric: true, cell: ({ hosts }) => h("span", { title: hosts.join(", ") }, hosts.length) },
    bytes("Contended", "contendedBytes", "Received in bursts that overlapped another port's"),
    bytes("In bursts", "burstBytes"),
    bytes("In", "ingressBytes"),
    bytes("Out", "egressBytes"),
    {
      title: "Lost",
      numeric: true,
      hint: "TCP packets that were sent to it and never came",
      cell: lossOfTask,
    },
    bytes("Sent again", "resentBytes"),
    {
      title: "Peers",
      hint: "Those with the most loss, and then the most bytes",
      cell: ({ peers = [] }) => peers.slice(0, SHOWN_PEERS).map((peer, index) => [index > 0 && ", ", peerLink(peer)]),
    },
  ];
  if (tasks.some(({ mounts }) => mounts)) {
    columns.push({
      title: "Mounts",
      hint: "The NFS mounts that it read or wrote",
      cell: ({ mounts }) => mounts?.join(", "),
    });
  }
  const title = [
    "Tasks",
    shortened?.includes("tasks") &&
      h("small", {}, withCode(`the first ${tasks.length}; \`rackscope export --table tasks\` lists all`)),
  ];
  return tasks.length > 0 && card(title, table("Tasks", columns, tasks));
}

export function hostsCard({ rows }: Model, select: ((row: Row) => void) | undefined): Child {
  const total = (key: keyof Row["port"]["totals"]): Column<Row> => ({
    title: specOf(key).label,
    numeric: true,
    cell: ({ port }) => unlessNull(port.totals[key], formatBytes),
  });
  const counter = (key: SeriesName): Column<Row> => ({
    title: specOf(key).label,
    numeric: true,
    cell: ({ port }) =>
      unlessNull(port.counters?.[key]?.total ?? null, specOf(key).unit === "bytes" ? formatBytes : figure),
  });
  const name = (row: Row): Child =>
    select ? h("button", { class: "link", onclick: () => select(row) }, row.label) : row.label;
  const columns: Column<Row>[] = [
    { title: "Host", cell: name },
    {
      title: "Status",
      cell: ({ port, blindSpot }) => (blindSpot ? badge(port.reasonCode ?? blindSpot, "warning") : "sampled"),
    },
    { title: "Switch", cell: ({ port }) => port.switch },
    { title: "Speed", numeric: true, cell: ({ port }) => unlessNull(port.linkBitsPerSecond, formatBitsPerSecond) },
    { title: "Clock", numeric: true, hint: "The bound on its error", cell: ({ port }) => clockOf(port) },
    { title: "Bursts", numeric: true, cell: ({ port }) => port.burstCount },
    ...(
      ["ingressBytes", "egressBytes", "ingressRetransmitBytes", "egressRetransmitBytes", "ingressEcnBytes"] as const
    ).map(total),
    { title: "Lost", numeric: true, cell: ({ port }) => port.loss && lossInWords(port.loss) },
    ...ADDED_SERIES.filter((key) => rows.some(({ port }) => port.counters?.[key])).map(counter),
    { title: "NIC drops", numeric: true, cell: ({ port }) => port.nicDrops },
  ];
  return card(
    "Hosts",
    table(
      "Hosts",
      columns,
      rows.filter(({ rdma }) => !rdma),
    ),
  );
}

export function clockOf({ clock, clockErrorUs }: Row["port"]): Child {
  if (!clock) return null;
  const bound = clockErrorUs === null ? "no bound" : `±${formatDuration(clockErrorUs)}`;
  return clock.source === "aligned"
    ? "aligned"
    : clock.status === "synchronised"
      ? bound
      : `${bound} (${clock.status})`;
}
