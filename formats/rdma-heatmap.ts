// The terminal heatmap's rows for RDMA ports.
import type { RdmaPort } from "../events/reports/rdma.ts";
import type { Report } from "../events/reports/report.ts";
import { portLabels } from "./labels.ts";
import { hasRow, rdmaLevels, stepOf, UNRATED, UNREAD } from "./rdma.ts";
import { type Ink, paint, type Screen, shorten } from "./text.ts";

const MAX_ROWS = 16;
const FULL = 100;
/** A cell shows the last of these that any of its buckets is. */
const MARKS: { glyph: string; ink: Ink; is(level: number): boolean }[] = [
  { glyph: " ", ink: "plain", is: (level) => level === 0 },
  { glyph: "?", ink: "dim", is: (level) => level === UNREAD },
  { glyph: "·", ink: "dim", is: (level) => level > 0 },
  { glyph: "~", ink: "blue", is: (level) => level === UNRATED },
  { glyph: "░", ink: "blue", is: (level) => level > FULL / 10 },
  { glyph: "▓", ink: "yellow", is: (level) => level > FULL / 2 },
];

export const RDMA_LEGEND = "RDMA, from one reading to the next: ▓ over 50%, ~ an unknown share, ? not read";

interface RdmaRow {
  label: string;
  note: string;
  cells(span: { from: number; step: number; columns: number }, screen: Screen): string;
}

/** Where there are too many, the fullest keep a row, and the others are laid over each other. */
export function rdmaRows(report: Report, room: number): RdmaRow[] {
  const all = report.rdma?.filter(hasRow) ?? [];
  const fullest = all.toSorted((a, b) => (b.peakShare ?? 1) - (a.peakShare ?? 1));
  const rest = all.length > MAX_ROWS ? fullest.slice(MAX_ROWS - 1) : [];
  const own = all.filter((port) => !rest.includes(port));
  // A host's only port would be named by the host alone.
  const named = own.map(({ host, device }) => ({ host, interface: device }));
  const labels = portLabels([...named, ...report.ports], room);
  return [
    ...own.map((port, at) => rowOf(report, [port], shorten(labels[at]?.short ?? "", room), stepOf(port))),
    ...(rest.length > 0 ? [rowOf(report, rest, `${rest.length} more RDMA`, null)] : []),
  ];
}

function rowOf(report: Report, ports: RdmaPort[], label: string, step: string | null): RdmaRow {
  const marks = new Uint8Array(report.buckets);
  for (const port of ports) {
    for (const [bucket, level] of rdmaLevels(port, report, FULL).entries())
      marks[bucket] = Math.max(
        marks[bucket] as number,
        MARKS.findLastIndex(({ is }) => is(level)),
      );
  }
  return {
    label,
    note: step ? `RDMA, every ${step}` : "RDMA",
    cells({ from, step, columns }, screen) {
      const worst = (column: number): number =>
        Math.max(0, ...marks.subarray(from + column * step, from + (column + 1) * step));
      return Array.from({ length: columns }, (_, column) => worst(column))
        .join("")
        .replace(/(\d)\1*/g, (run, mark: string) => {
          const { glyph, ink } = MARKS[Number(mark)] as (typeof MARKS)[number];
          return paint(screen, ink, glyph.repeat(run.length));
        });
    },
  };
}
