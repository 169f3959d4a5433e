// A report in plain words. No Node imports, and only types from the contracts: a page shares this with the terminal.

import { isNamed } from "../base/task-names.ts";
import { counted, percent } from "../base/wording.ts";
import type { Finding, ReportSummary } from "../events/reports/report.ts";
import { lossInWords, totalLoss } from "./loss.ts";

/** It holds users' text as it is: whoever shows it escapes it. */
export interface Verdict {
  tone: "ok" | Finding["severity"];
  /** What happened, and who is behind it. */
  headline: string;
  /** How many hosts were sampled. */
  coverage: string;
  /** Set where the data was not measured by rackscope. */
  label?: string;
}

const MANY_LOSSY = 3;
const MOSTLY_LOSSY = 0.5;

const LABELS = {
  measured: undefined,
  simulated: "Simulated data: no real traffic was measured.",
  meta: "From Meta's Millisampler dataset.",
};

export function verdictOf(report: ReportSummary): Verdict {
  return { ...judge(report), coverage: coverageOf(report), label: LABELS[report.origin] };
}

function judge(report: ReportSummary): Pick<Verdict, "tone" | "headline"> {
  if (report.status === "failed") return { tone: "critical", headline: "Nothing was sampled, so there is no verdict." };
  const [worst] = report.findings;
  if (worst && worst.severity !== "info") return { tone: worst.severity, headline: worst.message };
  const { all, contended, lossy } = report.burstCounts;
  const sampled = report.ports.filter((port) => port.status === "sampled");
  const isWhole = sampled.length === report.ports.length;
  const where = isWhole ? "" : ` on the ${sampled.length} of ${counted(report.ports.length, "port")} that were sampled`;
  const lost = totalLoss(sampled);
  const down = report.ports.filter((port) => port.linkDown).length;
  if (all === 0 && lost?.packets) return { tone: "info", headline: `No bursts${where}. ${lossOf(report)}` };
  if (all === 0 && down > 0) {
    const headline = `No bursts${where}, but ${counted(down, "port")} had no link for some or all of the window.`;
    return { tone: "warning", headline };
  }
  if (all === 0) {
    const headline = `No bursts${where}: ${isWhole ? "no port" : "none"} received more than half of its line rate.`;
    return { tone: isWhole ? "ok" : "warning", headline };
  }
  // Heavy loss is worth a look even where no rule can say whose fault it is.
  const isHeavy = (lossy ?? 0) >= Math.max(MANY_LOSSY, all * MOSTLY_LOSSY);
  const tone = isHeavy ? "warning" : lossy || contended || lost?.packets || !isWhole ? "info" : "ok";
  const bursts = `${counted(all, "burst")}${where}`;
  if (contended) {
    const overlap = `${contended} of ${bursts} contended for the switch's buffer, on up to ${report.contention.max} ports at once`;
    return { tone, headline: `${overlap}${mostly(report, "contendedBytes")}. ${lossOf(report)}` };
  }
  return { tone, headline: `${bursts}${mostly(report, "burstBytes")}.${overlapOf(report)} ${lossOf(report)}` };
}

function overlapOf({ ports, burstCounts }: ReportSummary): string {
  if (ports.length === 1) return "";
  if (burstCounts.contended === null) return " Contention is unknown: no clock has an error bound.";
  const untimed = ports.reduce((sum, port) => sum + (port.clockErrorUs === null ? (port.burstCount ?? 0) : 0), 0);
  if (untimed === 0) return " None overlapped.";
  const rest = burstCounts.all - untimed > 1 ? " None of the others overlapped." : "";
  return ` ${untimed} could not be compared, as their clocks have no error bound.${rest}`;
}

function lossOf({ ports, tasks, burstCounts: { lossy } }: ReportSummary): string {
  if (lossy === null) return "Loss was not measured.";
  const lost = totalLoss(ports);
  const inBursts = `${lossy ? counted(lossy, "burst") : "No burst"} ${lossy || (lost?.exact ?? true) ? "lost" : "was seen to lose"} packets.`;
  if (!lost?.packets) return inBursts;
  const [worst] = tasks.filter(({ task }) => isNamed(task)).sort((a, b) => (b.lostPackets ?? 0) - (a.lostPackets ?? 0));
  const victim = worst?.lostPackets
    ? `, ${worst.lostPackets.toLocaleString("en-US")} of them on their way to ${worst.task}`
    : "";
  return `${lossy ? `${inBursts} In all,` : "Outside bursts,"} ${lossInWords(lost)} never came${victim}.`;
}

function mostly(report: ReportSummary, measure: "burstBytes" | "contendedBytes"): string {
  const total = report.tasks.reduce((sum, task) => sum + (task[measure] ?? 0), 0);
  const [top] = report.tasks.filter(({ task }) => isNamed(task)).sort((a, b) => (b[measure] ?? 0) - (a[measure] ?? 0));
  const share = (top?.[measure] ?? 0) / total;
  return top && share >= 0.1 ? `; ${top.task} received ${percent(share)} of those bytes` : "";
}

function coverageOf({ ports }: ReportSummary): string {
  const all = new Set(ports.map((port) => port.host)).size;
  const sampled = new Set(ports.filter((port) => port.status === "sampled").map((port) => port.host)).size;
  const lostPorts = ports.filter((port) => port.status !== "sampled").length;
  const rest = sampled === all && lostPorts > 0 ? `, less ${counted(lostPorts, "port")}` : "";
  return `Sampled ${sampled} of ${counted(all, "host")}${rest}.`;
}
