import { printable } from "../base/printable.ts";
import { formatBytes } from "../base/units.ts";
import { counted, percent } from "../base/wording.ts";
import type { RdmaPort } from "../events/reports/rdma.ts";
import { CANDIDATES_NOTE, candidatesOf, overlapOf, stepOf, trafficOf, troubleOf } from "./rdma.ts";
import { type Column, renderTable } from "./table.ts";
import { paint, type Screen, wrap } from "./text.ts";

const MAX_PORTS = 12;

/** What the line of traffic adds for RDMA: only the bytes that it does not have already. */
export function rdmaTraffic(ports: RdmaPort[] = []): string[] {
  return (
    [
      ["extraIngressBytes", "in"],
      ["extraEgressBytes", "out"],
    ] as const
  ).flatMap(([field, way]) => {
    const bytes = ports.reduce((sum, port) => sum + (port[field] ?? 0), 0);
    return bytes > 0 ? `${formatBytes(bytes)} more ${way} by RDMA` : [];
  });
}

/** The ports with something to show, fullest first. */
export function rdmaTable(ports: RdmaPort[] = [], screen: Screen): string[] {
  if (ports.length === 0) return [];
  const notable = ports
    .filter((port) => port.activity !== "quiet" || troubleOf([port]))
    .sort((a, b) => (b.peakShare ?? 0) - (a.peakShare ?? 0));
  const shown = notable.slice(0, MAX_PORTS);
  const maxWidth = Math.max(16, Math.floor((screen.columns - 46) / 2));
  const columns: Column[] = [
    { title: "RDMA PORT", maxWidth },
    ...["IN", "OUT", "PEAK", "STEP"].map((title): Column => ({ title, align: "right" })),
    { title: "CANDIDATES", maxWidth },
  ];
  const rows = shown.map((port) => [
    `${port.host} ${port.device}`,
    trafficOf(port, "ingress"),
    trafficOf(port, "egress"),
    port.peakShare === null ? null : percent(port.peakShare),
    stepOf(port),
    candidatesOf(port),
  ]);
  const [titles = "", ...lines] = renderTable(columns, rows).split("\n");
  const words = (text: string, indent = ""): string[] =>
    wrap(printable(text), screen.columns - indent.length).map((line) => indent + line);
  const remarks = (port: RdmaPort): string[] => {
    const all = [
      port.activity === "unknown" && "its traffic was not read for all of the window",
      overlapOf(port),
      troubleOf([port]),
    ];
    return all.some(Boolean) ? words(all.filter(Boolean).join("; "), "  ") : [];
  };
  const quiet = ports.length - notable.length;
  const notes = [
    notable.length > shown.length && `And ${notable.length - shown.length} more: --json lists all.`,
    quiet > 0 && `${counted(quiet, "RDMA port")} ${quiet === 1 ? "was" : "were"} quiet.`,
    shown.length > 0 && CANDIDATES_NOTE,
  ];
  return [
    ...(shown.length > 0 ? [paint(screen, "bold", titles)] : []),
    ...lines.flatMap((line, at) => [line, ...remarks(shown[at] as RdmaPort)]),
    ...words(notes.filter(Boolean).join(" ")).map((line) => paint(screen, "dim", line)),
  ];
}
