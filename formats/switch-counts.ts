// The switch's own counts in words, for the terminal and the page alike.
import { formatDuration, parseTimeUs } from "../base/units.ts";
import { counted, percent } from "../base/wording.ts";
import type { ReportSummary } from "../events/reports/report.ts";
import type { SwitchCounters } from "../events/reports/switch-counts.ts";
import { lossInWords } from "./loss.ts";

type Port = ReportSummary["ports"][number];

export type CountedPort = Port & { switchSide: { port: string | null; counts: SwitchCounters } };

export interface SwitchColumn {
  title: string;
  hint: string;
  numeric: boolean;
  /** It is 0 on most ports, and a narrow table may leave it out. */
  isRare?: boolean;
  cell(port: CountedPort, report: ReportSummary): string | null;
}

const FAULTS = ["outDiscards", "outErrors", "inDiscards", "inErrors"] as const;

function counter(title: string, name: (typeof FAULTS)[number], hint: string): SwitchColumn {
  return {
    title,
    hint,
    numeric: true,
    isRare: name !== "outDiscards",
    cell: (port) => port.switchSide.counts[name]?.toLocaleString("en-US") ?? null,
  };
}

export const SWITCH_COLUMNS: SwitchColumn[] = [
  {
    title: "Host",
    hint: "At the other end of the link",
    numeric: false,
    cell: (port, { ports }) =>
      ports.some((other) => other !== port && other.host === port.host) ? `${port.host}/${port.interface}` : port.host,
  },
  { title: "Port", hint: "The switch's name for it", numeric: false, cell: ({ switchSide }) => switchSide.port },
  {
    title: "TCP lost",
    hint: "The host's own count, in the window alone",
    numeric: true,
    cell: ({ loss }) =>
      loss
        ? lossInWords(loss)
            .replace("at least ", "≥")
            .replace(/ packets?$/, "")
        : null,
  },
  counter("Discards", "outDiscards", "On their way to the host, most often for want of buffer"),
  counter("Errors", "outErrors", "On their way to the host"),
  counter("Discards in", "inDiscards", "From the host"),
  counter("Errors in", "inErrors", "Damaged frames from the host, most often a bad cable"),
  {
    title: "Span",
    hint: "The most time that the counts cover",
    numeric: true,
    cell: (port) => spanInWords([port]),
  },
  {
    title: "Window",
    hint: "The window's share of what the port sent in that span",
    numeric: true,
    cell: ({ switchSide: { counts } }) => (counts.windowShare === null ? null : percent(counts.windowShare)),
  },
];

function countedPorts({ ports }: ReportSummary): CountedPort[] {
  return ports.filter((port): port is CountedPort => Boolean(port.switchSide?.counts));
}

/** Those on which either end counted a fault, worst first. */
export function troubledPorts(report: ReportSummary): CountedPort[] {
  const faults = ({ switchSide }: CountedPort): number =>
    FAULTS.reduce((sum, name) => sum + (switchSide.counts[name] ?? 0), 0);
  return countedPorts(report)
    .filter((port) => faults(port) > 0 || port.loss?.packets)
    .sort((a, b) => faults(b) - faults(a));
}

/** Null where no port has the counter. */
export function switchTotal(report: ReportSummary, name: (typeof FAULTS)[number]): number | null {
  const counts = countedPorts(report).flatMap(({ switchSide }) => switchSide.counts[name] ?? []);
  return counts.length > 0 ? counts.reduce((sum, count) => sum + count) : null;
}

/** "120 discards towards hosts and 0 damaged frames from them, on 4 ports, within 9.1 s around the window". */
export function switchInWords(report: ReportSummary): string | undefined {
  const ports = countedPorts(report);
  if (ports.length === 0) return undefined;
  const [discards, errors] = [switchTotal(report, "outDiscards"), switchTotal(report, "inErrors")];
  const figures = [
    discards === null ? [] : `${counted(discards, "discard")} towards hosts`,
    errors === null ? [] : `${counted(errors, "damaged frame")} from hosts`,
  ].flat();
  const some = ports.length < report.ports.length ? `${ports.length} of ` : "";
  return `${figures.join(" and ")}, on ${some}${counted(report.ports.length, "port")}, within ${spanInWords(ports)} around the window`;
}

/** For a verdict that would otherwise speak only of what the hosts saw. */
export function discardsInWords(report: ReportSummary): string | undefined {
  const dropping = countedPorts(report).filter(({ switchSide }) => switchSide.counts.outDiscards);
  if (dropping.length === 0) return undefined;
  const packets = counted(switchTotal(report, "outDiscards") ?? 0, "packet");
  return `The switch discarded ${packets} within ${spanInWords(dropping)} around the window.`;
}

/** Rounded up, since it is a bound. */
function spanInWords(ports: CountedPort[]): string {
  const times = (edge: "from" | "to"): number[] => ports.map(({ switchSide }) => parseTimeUs(switchSide.counts[edge]));
  return formatDuration(Math.ceil((Math.max(...times("to")) - Math.min(...times("from"))) / 1e5) * 1e5);
}
