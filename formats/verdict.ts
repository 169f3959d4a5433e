// A report in plain words. No Node imports, and only types from the contracts: a page shares this with the terminal.

import { isNamed } from "../base/task-names.ts";
import { formatDuration, parseTimeUs } from "../base/units.ts";
import { counted, listed, percent, SIMULATED } from "../base/wording.ts";
import { isUnseen } from "../events/reports/rdma-unseen.ts";
import type { Finding, ReportSummary } from "../events/reports/report.ts";
import { goesByRetransmits, lossInWords, totalLoss } from "./loss.ts";
import { rdmaInWords } from "./rdma.ts";
import { discardsInWords } from "./switch-counts.ts";

/** It holds users' text as it is: whoever shows it escapes it. */
export interface Verdict {
  tone: "ok" | Finding["severity"];
  /** What it cannot speak for, if anything. Then what happened, and who is behind it. */
  headline: string;
  /** The headline's first sentences, where they are what it cannot speak for. */
  limits?: string;
  /** How many hosts were sampled. */
  coverage: string;
  /** Why the capture was made, where that is more than that somebody asked. */
  cause?: string;
  /** Set where the data was not measured by rackscope. */
  label?: string;
}

const MANY_LOSSY = 3;
const MOSTLY_LOSSY = 0.5;

const LABELS = {
  measured: undefined,
  simulated: SIMULATED,
  meta: "From Meta's Millisampler dataset.",
};

export function verdictOf(report: ReportSummary): Verdict {
  const rest = { coverage: coverageOf(report), cause: causeOf(report), label: LABELS[report.origin] };
  if (report.status === "failed") {
    return { tone: "critical", headline: "Nothing was sampled, so there is no verdict.", ...rest };
  }
  const blind = blindSpots(report);
  const { tone, headline } = judge(report);
  const unsampled = blind.length > 0 ? [`${listed(blind).replace(/^./, (first) => first.toUpperCase())}.`] : [];
  const limits = [...unsampled, ...rdmaInWords(report)].join(" ");
  if (!limits) return { tone, headline, ...rest };
  // All clear is only for a rack that was seen whole.
  return { tone: tone === "ok" ? "warning" : tone, headline: `${limits} ${headline}`, limits, ...rest };
}

/** What the verdict cannot speak for. */
function blindSpots(report: ReportSummary): string[] {
  const { ports, burstCounts } = report;
  const hosts = hostCounts(report);
  const sampled = ports.filter((port) => port.status === "sampled").length;
  const down = ports.filter((port) => port.linkDown).length;
  const untimed = untimedBursts(report);
  const only = (some: number, all: number, noun: string): string =>
    `only ${some} of ${counted(all, noun)} ${some === 1 ? "was" : "were"} sampled`;
  return [
    hosts.sampled < hosts.all
      ? only(hosts.sampled, hosts.all, "host")
      : sampled < ports.length && only(sampled, ports.length, "port"),
    down > 0 && `${counted(down, "port")} had no link for some or all of the window`,
    untimed > 0 &&
      `${untimed} of ${counted(burstCounts.all, "burst")} could not be compared, for want of a bound on a clock's error`,
  ].filter((part) => part !== false);
}

/** A port alone has nothing to be compared with. */
function untimedBursts({ ports }: ReportSummary): number {
  const untimed = ports.length > 1 ? ports.filter((port) => port.clockErrorUs === null) : [];
  return untimed.reduce((sum, port) => sum + (port.burstCount ?? 0), 0);
}

function judge(report: ReportSummary): Pick<Verdict, "tone" | "headline"> {
  const [worst] = report.findings;
  if (worst && worst.severity !== "info") return { tone: worst.severity, headline: worst.message };
  const { tone, headline } = judgeBursts(report);
  const discards = discardsInWords(report);
  return discards ? { tone: tone === "ok" ? "info" : tone, headline: `${headline} ${discards}` } : { tone, headline };
}

function judgeBursts(report: ReportSummary): Pick<Verdict, "tone" | "headline"> {
  const { all, contended, lossy } = report.burstCounts;
  const isWhole =
    report.ports.every((port) => port.status === "sampled" && !port.linkDown) && !report.rdma?.some(isUnseen);
  const lost = totalLoss(report.ports);
  if (all === 0) {
    const none = isWhole ? "No bursts" : "No bursts in what was seen";
    if (lost?.packets) return { tone: "info", headline: `${none}. ${lossOf(report)}` };
    return {
      tone: "ok",
      headline: isWhole ? `${none}: no port received more than half of its line rate.` : `${none}.`,
    };
  }
  // Heavy loss is worth a look even where no rule can say whose fault it is.
  const isHeavy = (lossy ?? 0) >= Math.max(MANY_LOSSY, all * MOSTLY_LOSSY);
  const tone = isHeavy ? "warning" : lossy || contended || lost?.packets ? "info" : "ok";
  if (contended) {
    const overlap = `${contended} of ${counted(all - untimedBursts(report), "burst")} contended for the switch's buffer, on up to ${report.contention.max} ports at once`;
    return { tone, headline: `${overlap}${mostly(report, "contendedBytes")}. ${lossOf(report)}` };
  }
  return {
    tone,
    headline: `${counted(all, "burst")}${mostly(report, "burstBytes")}.${overlapOf(report)} ${lossOf(report)}`,
  };
}

function overlapOf(report: ReportSummary): string {
  const untimed = untimedBursts(report);
  const compared = report.burstCounts.all - untimed;
  if (report.ports.filter((port) => port.status === "sampled").length === 1) return "";
  if (untimed === 0) return " None overlapped.";
  return compared > 1 ? ` The ${compared} that were compared did not overlap each other.` : "";
}

function lossOf({ ports, tasks, burstCounts: { lossy } }: ReportSummary): string {
  if (lossy === null) {
    return ports.some(({ switchSide }) => switchSide?.counts)
      ? "The hosts could not count loss."
      : "Loss was not measured.";
  }
  const lost = totalLoss(ports);
  const checkedAll = ports.every((port) => !port.burstCount || port.loss || goesByRetransmits(port));
  const inBursts = `${lossy ? counted(lossy, "burst") : "No burst"} ${lossy || (checkedAll && (lost?.exact ?? true)) ? "lost" : "was seen to lose"} packets.`;
  if (!lost?.packets) return inBursts;
  const [worst] = tasks.filter(({ task }) => isNamed(task)).sort((a, b) => (b.lostPackets ?? 0) - (a.lostPackets ?? 0));
  const victim = worst?.lostPackets
    ? `, ${worst.lostPackets.toLocaleString("en-US")} of them on their way to ${worst.task}`
    : "";
  return `${lossy ? `${inBursts} In all,` : "Outside bursts,"} ${lossInWords(lost)} never came${victim}.`;
}

function mostly(report: ReportSummary, measure: "burstBytes" | "contendedBytes"): string {
  // A share of some of the tasks would be too large.
  if (report.shortened?.includes("tasks")) return "";
  const total = report.tasks.reduce((sum, task) => sum + (task[measure] ?? 0), 0);
  const [top] = report.tasks.filter(({ task }) => isNamed(task)).sort((a, b) => (b[measure] ?? 0) - (a[measure] ?? 0));
  const share = (top?.[measure] ?? 0) / total;
  return top && share >= 0.1 ? `; ${top.task} received ${percent(share)} of those bytes` : "";
}

function causeOf({ cause, start }: ReportSummary): string | undefined {
  if (cause?.kind === "sweep") return `Part of sweep ${cause.sweepId}.`;
  if (cause?.kind !== "trigger") return cause?.past && "Read back from the recorder, on request.";
  const offsetUs = parseTimeUs(cause.at) - parseTimeUs(start);
  const when = offsetUs >= 0 ? `${formatDuration(offsetUs)} into the window` : "before the window";
  return `Triggered by ${cause.trigger} on ${cause.host}, ${when}.`;
}

function hostCounts({ ports }: ReportSummary): { sampled: number; all: number } {
  const hosts = (some: typeof ports): number => new Set(some.map((port) => port.host)).size;
  return { sampled: hosts(ports.filter((port) => port.status === "sampled")), all: hosts(ports) };
}

function coverageOf(report: ReportSummary): string {
  const { sampled, all } = hostCounts(report);
  const lostPorts = report.ports.filter((port) => port.status !== "sampled").length;
  const rest = sampled === all && lostPorts > 0 ? `, less ${counted(lostPorts, "port")}` : "";
  return `Sampled ${sampled} of ${counted(all, "host")}${rest}.`;
}
