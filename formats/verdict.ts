// A report in plain words. No Node imports, and only types from the contracts: a page shares this with the terminal.

import { isNamed } from "../base/task-names.ts";
import { counted, percent } from "../base/wording.ts";
import type { Finding, ReportSummary } from "../events/reports/report.ts";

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
  const down = report.ports.filter((port) => port.linkDown).length;
  if (all === 0 && down > 0) {
    return {
      tone: "warning",
      headline: `No bursts, but ${counted(down, "port")} had no link for some or all of the window.`,
    };
  }
  if (all === 0) return { tone: "ok", headline: "No bursts: no port received more than half of its line rate." };
  const loss =
    lossy === null ? "Loss was not measured." : `${lossy ? counted(lossy, "burst") : "No burst"} lost packets.`;
  // Heavy loss is worth a look even where no rule can say whose fault it is.
  const tone =
    (lossy ?? 0) >= Math.max(MANY_LOSSY, all * MOSTLY_LOSSY) ? "warning" : lossy || contended ? "info" : "ok";
  const bursts = counted(all, "burst");
  if (contended) {
    const overlap = `${contended} of ${bursts} contended for the switch's buffer, on up to ${report.contention.max} ports at once`;
    return { tone, headline: `${overlap}${mostly(report, "contendedBytes")}. ${loss}` };
  }
  const alone = report.ports.length === 1;
  const overlap = alone
    ? ""
    : contended === null
      ? " Contention is unknown: no clock has an error bound."
      : " None overlapped.";
  return { tone, headline: `${bursts}${mostly(report, "burstBytes")}.${overlap} ${loss}` };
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
