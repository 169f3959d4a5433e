// A report for people: the verdict, a heatmap, the totals, the tasks and the findings. Whatever the page says too is
// worded in verdict.ts, caveats.ts and loss.ts, so that the two cannot disagree.

import { printable } from "../base/names.ts";
import { isNamed } from "../base/task-names.ts";
import { formatBytes, formatDuration } from "../base/units.ts";
import { counted, listed, peerName, percent } from "../base/wording.ts";
import type { Finding, Report } from "../events/reports/report.ts";
import { clockTrouble, downLinks, lossTrouble, missingHosts, switchTrouble, whyNoDetail } from "./caveats.ts";
import { renderHeatmap } from "./heatmap.ts";
import { lossInWords, lossOfTask, totalLoss } from "./loss.ts";
import { rdmaTable, rdmaTraffic } from "./rdma-terminal.ts";
import { remedyLines } from "./remedy.ts";
import { SWITCH_COLUMNS, switchInWords, troubledPorts } from "./switch-counts.ts";
import { type Column, renderTable } from "./table.ts";
import { type Ink, paint, type Screen, wrap } from "./text.ts";
import { type Verdict, verdictOf } from "./verdict.ts";

export const TONES: Record<Verdict["tone"], Ink> = { ok: "green", info: "plain", warning: "yellow", critical: "red" };
const MAX_TASKS = 8;
const MAX_PORTS = 8;
const MAX_FINDINGS = 8;

/** A report for people. The heatmap needs its series to show traffic below a burst. There is no newline at the end. */
export function renderReport(report: Report, screen: Screen): string {
  const sampled = report.status !== "failed";
  const noDetail = whyNoDetail(report);
  const sections = [
    opening(report, screen),
    !sampled ? [] : noDetail ? wrap(noDetail, screen.columns) : renderHeatmap(report, screen),
    sampled ? figures(report, screen) : [],
    topTasks(report, screen),
    list("NFS", mountsUsed(report), screen),
    losses(report, screen),
    rdmaTable(report.rdma, screen),
    switchPorts(report, screen),
    findings(report, screen),
    list("Not sampled", missingHosts(report), screen),
    list("Links", downLinks(report), screen),
    list("Loss", [...lossTrouble(report), ...switchTrouble(report)], screen),
    list("Clocks", clockTrouble(report), screen),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}

function opening(report: Report, screen: Screen): string[] {
  const { tone, headline, coverage, cause, label } = verdictOf(report);
  const window = `${report.buckets.toLocaleString("en-US")} × ${formatDuration(report.intervalUs)}`;
  const revision = report.revision > 1 ? `, revision ${report.revision}` : "";
  const partial = report.status === "partial" ? " The report is partial." : "";
  return [
    ...paragraph(headline, screen).map((line) => paint(screen, "bold", paint(screen, TONES[tone], line))),
    ...paragraph([`${coverage}${partial}`, cause, label].filter(Boolean).join(" "), screen),
    ...paragraph(
      `Rack ${report.rack}, ${window} from ${report.start}, capture ${report.captureId}${revision}`,
      screen,
    ).map((line) => paint(screen, "dim", line)),
  ];
}

function figures(report: Report, screen: Screen): string[] {
  const { burstCounts, contention, ports, rdma } = report;
  const { all, contended, lossy } = burstCounts;
  const sampled = ports.filter((port) => port.status === "sampled");
  const bursty = new Set(sampled.filter((port) => port.burstCount).map((port) => port.host)).size;
  const total = (counter: keyof (typeof ports)[number]["totals"], what: string): string[] => {
    const measured = sampled.flatMap((port) => port.totals[counter] ?? []);
    return measured.length > 0 ? [`${formatBytes(measured.reduce((sum, bytes) => sum + bytes))} ${what}`] : [];
  };
  const traffic = [
    ...total("ingressBytes", "in"),
    ...total("egressBytes", "out"),
    ...total("ingressEcnBytes", "ECN-marked"),
    ...total("ingressRetransmitBytes", "retransmitted in"),
    ...total("egressRetransmitBytes", "sent again"),
    ...rdmaTraffic(rdma),
  ];
  const { mean, p90, max, certain } = contention;
  const unsure =
    certain.mean === mean
      ? ""
      : `; certain under the clocks' bounds: mean ${certain.mean?.toFixed(2)}, max ${certain.max}`;
  const kinds = [contended === null ? [] : `${contended} contended`, lossy === null ? [] : `${lossy} lossy`].flat();
  const lost = totalLoss(sampled);
  const rows: [string, string][] = [
    ["Traffic", traffic.join(", ")],
    ["Bursts", all === 0 ? "none" : [`${all} on ${counted(bursty, "host")}`, ...kinds].join(", ")],
    ["Contention", mean === null ? "unknown" : `mean ${mean.toFixed(2)}, p90 ${p90}, max ${max}${unsure}`],
  ];
  if (lost) rows.push(["TCP lost", lossInWords(lost)]);
  const atSwitch = switchInWords(report);
  if (atSwitch) rows.push(["Switch", atSwitch]);
  return rows.flatMap(([title, text]) =>
    paragraph(text, screen, 12).map((line, i) =>
      i > 0 ? line : paint(screen, "bold", title) + line.slice(title.length),
    ),
  );
}

function topTasks({ tasks }: Report, screen: Screen): string[] {
  if (!tasks.some(({ task }) => isNamed(task))) return [];
  const shown = tasks.slice(0, MAX_TASKS);
  const contended = tasks.reduce((sum, task) => sum + (task.contendedBytes ?? 0), 0);
  const withWorkload = screen.columns >= 100 && shown.some((task) => task.workload !== task.task);
  const maxWidth = Math.max(16, Math.floor((screen.columns - 54) / (withWorkload ? 2 : 1)));
  const names: Column[] = [{ title: "TASK", maxWidth }, ...(withWorkload ? [{ title: "WORKLOAD", maxWidth }] : [])];
  const amounts = ["HOSTS", "IN", "OUT", "IN BURSTS", "CONTENDED", "SHARE"].map(
    (title): Column => ({ title, align: "right" }),
  );
  const rows = shown.map((task) => [
    task.alias ? `${task.task} (${task.alias})` : task.task,
    ...(withWorkload ? [task.workload === task.task ? "" : task.workload] : []),
    task.hosts.length,
    ...[task.ingressBytes, task.egressBytes, task.burstBytes, task.contendedBytes].map((bytes) =>
      bytes === null ? null : formatBytes(bytes),
    ),
    task.contendedBytes ? percent(task.contendedBytes / contended) : null,
  ]);
  const [titles = "", ...lines] = renderTable([...names, ...amounts], rows).split("\n");
  const more = tasks.length > shown.length ? [`and ${tasks.length - shown.length} more: --json lists all`] : [];
  return [paint(screen, "bold", titles), ...lines, ...more.map((line) => paint(screen, "dim", line))];
}

function mountsUsed({ tasks }: Report): string[] {
  return tasks.slice(0, MAX_TASKS).flatMap(({ task, mounts }) => (mounts ? `${task} used ${listed(mounts)}.` : []));
}

/** The tasks that lost packets or had to send some again, with the peers whose packets they lost. */
function losses({ tasks }: Report, screen: Screen): string[] {
  const hurt = tasks
    .filter((task) => task.lostPackets || task.resentBytes)
    .sort((a, b) => (b.lostPackets ?? 0) - (a.lostPackets ?? 0) || (b.resentBytes ?? 0) - (a.resentBytes ?? 0));
  const maxWidth = Math.max(16, Math.floor((screen.columns - 28) / 2));
  const columns: Column[] = [
    { title: "LOSS BY TASK", maxWidth },
    { title: "PACKETS", align: "right" },
    { title: "SENT AGAIN", align: "right" },
    { title: "LOST FROM", maxWidth },
  ];
  const rows = hurt.slice(0, MAX_TASKS).map((one) => {
    const { task, resentBytes, peers = [] } = one;
    const from = peers.filter((peer) => peer.lostPackets).map(peerName);
    return [task, lossOfTask(one), formatBytes(resentBytes ?? 0), listed(from)];
  });
  const [titles = "", ...lines] = renderTable(columns, rows).split("\n");
  return hurt.length > 0 ? [paint(screen, "bold", titles), ...lines] : [];
}

/** The switch's count of each troubled port, beside the host's own. A counter that is 0 on all of them is left out. */
function switchPorts(report: Report, screen: Screen): string[] {
  const ports = troubledPorts(report);
  if (ports.length === 0) return [];
  const shown = SWITCH_COLUMNS.filter(
    ({ isRare, cell }) => !isRare || ports.some((port) => (cell(port, report) ?? "0") !== "0"),
  );
  const maxWidth = Math.max(13, Math.floor((screen.columns - 10 * (shown.length - 2)) / 2));
  const columns = shown.map(({ title, numeric }, index): Column => {
    return { title: index === 0 ? "AT THE SWITCH" : title.toUpperCase(), align: numeric ? "right" : "left", maxWidth };
  });
  const rows = ports.slice(0, MAX_PORTS).map((port) => shown.map(({ cell }) => cell(port, report)));
  const [titles = "", ...lines] = renderTable(columns, rows).split("\n");
  const more = ports.length > rows.length ? [`and ${ports.length - rows.length} more: --json lists all`] : [];
  return [paint(screen, "bold", titles), ...lines, ...more.map((line) => paint(screen, "dim", line))];
}

function findings(report: Report, screen: Screen): string[] {
  if (report.findings.length === 0) return [];
  const { headline } = verdictOf(report);
  const hidden = report.findings.length - MAX_FINDINGS;
  return [
    paint(screen, "bold", "Findings"),
    ...report.findings.slice(0, MAX_FINDINGS).flatMap((finding) => findingLines(finding, screen, headline)),
    ...(hidden > 0 ? [paint(screen, "dim", `  and ${hidden} more: --json lists all`)] : []),
  ];
}

/** Its message is left out where the `headline` above has said it. */
export function findingLines(finding: Finding, screen: Screen, headline?: string): string[] {
  const { kind, severity, strength, message, nextStep, hosts } = finding;
  return [
    `  ${paint(screen, TONES[severity], `${severity}: ${printable(kind)}`)} ${paint(screen, "dim", strength === "confirmed" ? "(confirmed)" : "(from timing alone)")}`,
    ...(headline?.endsWith(message) ? [] : paragraph(message, screen, 4)),
    ...(hosts.length > 1 ? paragraph(`Hosts: ${listed(hosts, 8)}`, screen, 4) : []),
    ...[`Next: ${nextStep}`, ...remedyLines(finding)].flatMap((line) => paragraph(line, screen, 4)),
  ];
}

function list(title: string, items: string[], screen: Screen): string[] {
  const lines = items.flatMap((item) => paragraph(item, screen, 4).map((line, i) => (i === 0 ? line.slice(2) : line)));
  return lines.length > 0 ? [paint(screen, "bold", title), ...lines] : [];
}

export function paragraph(text: string, screen: Screen, indent = 0): string[] {
  return wrap(printable(text), screen.columns - indent).map((line) => " ".repeat(indent) + line);
}
