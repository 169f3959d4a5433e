import { printable } from "../base/names.ts";
import { isNamed } from "../base/task-names.ts";
import { formatDuration } from "../base/units.ts";
import { counted } from "../base/wording.ts";
import { type Burst, isContended, type Report, type ReportPort } from "../events/reports/report.ts";
import { blindSpotOf } from "./caveats.ts";
import { portLabels } from "./labels.ts";
import { RDMA_LEGEND, rdmaRows } from "./rdma-heatmap.ts";
import { type Ink, pad, paint, type Screen, shorten, widthOf, wrap } from "./text.ts";

/** A cell shows the worst of its buckets, never their mean, so a burst of one bucket stays visible. */
const LEVELS: { glyph: string; ink: Ink; meaning?: string }[] = [
  { glyph: " ", ink: "plain" },
  { glyph: "·", ink: "dim", meaning: "under 10%" },
  { glyph: "░", ink: "blue", meaning: "up to 50%" },
  { glyph: "▒", ink: "yellow", meaning: "burst" },
  { glyph: "█", ink: "red", meaning: "contended burst" },
  { glyph: "X", ink: "magenta", meaning: "loss" },
];
const [IDLE, LIGHT, BUSY, BURST, CONTENDED, LOSSY] = [0, 1, 2, 3, 4, 5];
/** In place of idleness, which is not known. */
const NO_LINK = "╱";
const MAX_ROWS = 32;
const MAX_LABEL = 22;
const MAX_NOTE = 24;
const CONTENTION = "contention";

interface Row {
  label: string;
  ports: ReportPort[];
  bursts: Burst[];
}

/** The buckets on show: `columns` cells of `step` buckets each, from bucket `from`. */
interface Span {
  from: number;
  step: number;
  columns: number;
}

/** Hosts × time for the whole window, then bucket by bucket around the most contended moment. */
export function renderHeatmap(report: Report, screen: Screen): string[] {
  const rows = rowsOf(report);
  const notes = rows.map((row) => shorten(printable(noteOf(row)), MAX_NOTE));
  const rdma = rdmaRows(report, MAX_LABEL);
  const labelWidth = Math.max(CONTENTION.length, ...[...rows, ...rdma].map((row) => widthOf(row.label)));
  const noteWidth =
    screen.columns >= 100 ? Math.max(0, ...[...notes, ...rdma.map(({ note }) => note)].map(widthOf)) : 0;
  const room = Math.max(20, screen.columns - labelWidth - 3 - (noteWidth && noteWidth + 1));
  const step = roundUp(report.buckets / room);
  const draw = (title: string, shown: Row[], span: Span): string[] => [
    `${paint(screen, "bold", title)} ${paint(screen, "dim", `(${formatDuration(span.step * report.intervalUs)} a column)`)}`,
    ...shown.map((row) => {
      const note = noteWidth && span.step === step ? ` ${notes[rows.indexOf(row)]}` : "";
      return `${pad(row.label, labelWidth)} │${cells(report, row, span, screen)}│${note}`.trimEnd();
    }),
    ...rdma.map(({ label, note, cells }) =>
      `${pad(label, labelWidth)} │${cells(span, screen)}│${noteWidth && span.step === step ? ` ${note}` : ""}`.trimEnd(),
    ),
    ...contentionRow(report, span).map((line) => `${pad(CONTENTION, labelWidth)} │${line}│`),
    paint(screen, "dim", `${" ".repeat(labelWidth + 2)}${axis(report, span)}`),
  ];
  const whole = draw("Ingress by host", rows, { from: 0, step, columns: Math.ceil(report.buckets / step) });
  const span = step > 1 ? closeUp(report, Math.ceil(report.buckets / step)) : undefined;
  const involved = span ? rows.filter((row) => row.bursts.some((burst) => covers(burst, span))) : [];
  const close = span ? ["", ...draw("The most contended moment", involved, span)] : [];
  return [...whole, ...legend(screen), ...(rdma.length > 0 ? wrap(RDMA_LEGEND, screen.columns) : []), ...close];
}

function rowsOf(report: Report): Row[] {
  const sampled = report.ports.filter((port) => port.status === "sampled");
  const byHost = new Map<string, Burst[]>(sampled.map(({ host }) => [host, []]));
  for (const burst of report.bursts) byHost.get(burst.host)?.push(burst);
  const labels = portLabels(report.ports, MAX_LABEL);
  const rows = sampled.map(
    (port): Row => ({
      // Letters may be two columns wide.
      label: shorten(labels[report.ports.indexOf(port)]?.short ?? "", MAX_LABEL),
      ports: [port],
      bursts: (byHost.get(port.host) ?? []).filter((burst) => burst.interface === port.interface),
    }),
  );
  if (rows.length <= MAX_ROWS) return rows;
  // A large rack keeps a row for the ports that matter most, and lays the others over each other.
  const named = new Set(report.findings.filter(({ hosts }) => hosts.length <= 2).flatMap(({ hosts }) => hosts));
  const weight = ({ ports, bursts }: Row): number =>
    ports.some(({ host }) => named.has(host))
      ? Number.MAX_VALUE
      : bursts.reduce((sum, burst) => sum + burst.bytes * (burst.lossy ? 10 : 1), Number(ports.some(blindSpotOf)));
  const ranked = rows.map((row) => ({ row, weight: weight(row) })).sort((a, b) => b.weight - a.weight);
  const kept = new Set(ranked.slice(0, MAX_ROWS - 2).flatMap(({ row, weight }) => (weight > 0 ? row : [])));
  const merge = (members: Row[], kind: string): Row[] => {
    const [ports, bursts] = [members.flatMap((row) => row.ports), members.flatMap((row) => row.bursts)];
    return members.length > 1 ? [{ label: `${members.length} ${kind}`, ports, bursts }] : members;
  };
  const rest = rows.filter((row) => !kept.has(row));
  return [
    ...rows.filter((row) => kept.has(row)),
    ...merge(
      rest.filter((row) => weight(row) > 0),
      "more",
    ),
    ...merge(
      rest.filter((row) => weight(row) === 0),
      "quiet",
    ),
  ];
}

function cells(report: Report, row: Row, { from, step, columns }: Span, screen: Screen): string {
  const levels = new Uint8Array(columns);
  const raise = (bucket: number, level: number): void => {
    const column = Math.floor((bucket - from) / step);
    if (level > (levels[column] ?? LOSSY)) levels[column] = level;
  };
  for (const port of row.ports) {
    const lineBytes = ((port.linkBitsPerSecond ?? 0) * report.intervalUs) / 8e6;
    port.series?.ingressBytes?.forEach((bytes, i) => {
      raise(i, bytes === 0 ? IDLE : bytes < lineBytes / 10 ? LIGHT : BUSY);
    });
    for (const [i, packets] of port.loss?.series?.entries() ?? []) if (packets > 0) raise(i, LOSSY);
  }
  for (const burst of row.bursts) {
    const level = burst.lossy ? LOSSY : isContended(burst) ? CONTENDED : BURST;
    for (let i = 0; i < burst.lengthBuckets; i++) raise(burst.startBucket + i, level);
  }
  return levels.join("").replace(/(\d)\1*/g, (run, level: string) => {
    const { glyph, ink } = LEVELS[Number(level)] as (typeof LEVELS)[number];
    if (level === String(IDLE) && row.ports.every((port) => port.linkDown))
      return paint(screen, "dim", NO_LINK.repeat(run.length));
    return paint(screen, ink, glyph.repeat(run.length));
  });
}

/** The most ports in a burst at once, as a digit for each column. */
function contentionRow({ contention, ports }: Report, { from, step, columns }: Span): string[] {
  const { series } = contention;
  if (!series || ports.length < 2) return [];
  const digits = Array.from({ length: columns }, (_, column) => {
    const most = Math.max(0, ...series.slice(from + column * step, from + (column + 1) * step));
    return most < 2 ? " " : most > 9 ? "+" : String(most);
  });
  return [digits.join("")];
}

function axis({ intervalUs }: Report, { from, step, columns }: Span): string {
  const every = roundUp(Math.max(10, columns / 5) * step);
  let line = "";
  for (let bucket = Math.ceil(from / every) * every; bucket < from + columns * step; bucket += every) {
    const column = Math.floor((bucket - from) / step);
    const label = `╵${(bucket * intervalUs) / 1000} ms`;
    if (column >= line.length && column + label.length <= columns + 1) line = line.padEnd(column) + label;
  }
  return line;
}

function closeUp({ contention, buckets }: Report, columns: number): Span | undefined {
  if (!contention.series || (contention.max ?? 0) < 2) return undefined;
  const centred = contention.series.indexOf(contention.max ?? 0) - Math.floor(columns / 3);
  return { from: Math.max(0, Math.min(centred, buckets - columns)), step: 1, columns };
}

function covers(burst: Burst, { from, columns }: Span): boolean {
  return burst.startBucket < from + columns && burst.startBucket + burst.lengthBuckets > from;
}

function legend(screen: Screen): string[] {
  // Non-breaking spaces keep each entry on one line.
  const entries = LEVELS.flatMap(({ glyph, meaning }) =>
    meaning ? `${glyph} ${meaning} `.replaceAll(" ", "\u00a0") : [],
  );
  return wrap(`Peak\u00a0rate: ${entries.join(" ")}`, screen.columns).map((line) =>
    LEVELS.reduce((text, { glyph, ink }) => text.replace(glyph, paint(screen, ink, glyph)), line)
      .replaceAll("\u00a0", " ")
      .trimEnd(),
  );
}

/** What the row cannot show, or who lost the most packets there or, where none were lost, who received the most of the bursts. */
function noteOf({ ports, bursts }: Row): string {
  const [worst] = ports.flatMap(({ loss }) => loss?.tasks ?? []).sort((a, b) => b.packets - a.packets);
  const [blind, ...others] = new Set(ports.map(blindSpotOf));
  return (others.length === 0 ? blind : undefined) ?? (worst ? `X ${worst.task}` : mainTask(bursts));
}

/** The task that received the most of these bursts. */
function mainTask(bursts: Burst[]): string {
  const totals = new Map<string, number>();
  for (const { task, bytes } of bursts.flatMap((burst) => burst.tasks))
    totals.set(task, (totals.get(task) ?? 0) + bytes);
  const [task] = [...totals].sort((a, b) => b[1] - a[1])[0] ?? [];
  return task === undefined ? "" : isNamed(task) ? task : counted(bursts.length, "burst");
}

/** The next round number of buckets, so that columns and ticks fall on round times. */
function roundUp(buckets: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, buckets)));
  const rounds = [1, 2, 2.5, 3, 4, 5, 8, 10].map((factor) => factor * power);
  return rounds.find((round) => Number.isInteger(round) && round >= buckets) ?? power * 10;
}
