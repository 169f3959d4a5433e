import { formatBitsPerSecond, formatBytes, formatDuration } from "../../base/units.ts";
import { listed, peerName } from "../../base/wording.ts";
import type { Finding, ReportTask } from "../../events/reports/report.ts";
import { ADDED_SERIES, type SeriesName, specOf } from "../../events/samples/series.ts";
import { lossInWords, lossOfTask } from "../../formats/loss.ts";
import { type Child, h, swatch } from "../dom.ts";
import { badge, type Column, card, figure, table, unlessNull, withCode } from "../parts.ts";
import type { Model, Row } from "./model.ts";

const MAX_TASKS = 200;

export function findingsCard(findings: Finding[]): Child {
  const evidence = (finding: Finding): Child =>
    Object.entries(finding.evidence).map(([name, value]) => [
      h("dt", {}, name),
      h("dd", {}, typeof value === "number" ? figure(value) : String(value ?? "not measured")),
    ]);
  const item = (finding: Finding): HTMLElement =>
    h(
      "li",
      {},
      h("p", {}, badge(finding.kind, finding.severity), " ", finding.message),
      h("p", { class: "muted" }, "Next: ", withCode(finding.nextStep)),
      h(
        "details",
        {},
        h("summary", {}, finding.strength === "confirmed" ? "Evidence: confirmed" : "Evidence: overlap alone"),
        h("dl", { class: "facts" }, evidence(finding), h("dt", {}, "hosts"), h("dd", {}, finding.hosts.join(", "))),
      ),
    );
  return findings.length > 0 && card("Findings", h("ul", { class: "findings" }, findings.map(item)));
}

export function tasksCard({ report: { tasks }, colourOf }: Model): Child {
  const bytes = (title: string, key: keyof ReportTask & `${string}Bytes`, hint?: string): Column<ReportTask> => ({
    title,
    hint,
    numeric: true,
    cell: (task) => unlessNull(task[key] ?? null, formatBytes),
  });
  const columns: Column<ReportTask>[] = [
    { title: "Task", cell: ({ task }) => [swatch(colourOf(task)), task] },
    { title: "Workload", cell: ({ workload }) => workload },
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
      cell: ({ peers = [] }) => listed(peers.map(peerName)),
    },
  ];
  const title = ["Tasks", tasks.length > MAX_TASKS && h("small", {}, `the first ${MAX_TASKS} of ${tasks.length}`)];
  return tasks.length > 0 && card(title, table("Tasks", columns, tasks.slice(0, MAX_TASKS)));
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
    select && row.port.series ? h("button", { class: "link", onclick: () => select(row) }, row.label) : row.label;
  const columns: Column<Row>[] = [
    { title: "Host", cell: name },
    {
      title: "Status",
      cell: ({ port }) => (port.status === "sampled" ? "sampled" : badge(port.reasonCode ?? port.status, "warning")),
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
  return card("Hosts", table("Hosts", columns, rows));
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
