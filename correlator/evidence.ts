import { LIMITS } from "../base/limits.ts";
import { compareNames } from "../base/names.ts";
import { isNamed } from "../base/task-names.ts";
import { parseTimeUs } from "../base/units.ts";
import { ADVICE_LIMITS, type Evidence } from "../events/reports/advice.ts";
import { isPicked } from "../events/reports/cause.ts";
import type { Finding, ReportSummary } from "../events/reports/report.ts";
import { entry, sumBy } from "./arrays.ts";

/** Placement can mend these. An incast follows its workload to any rack, and a faulty NIC is no workload's doing. */
const PLACEMENT_KINDS = ["self-contention", "noisy-neighbour"];

export function evidenceOf(report: ReportSummary): Evidence {
  const harms = report.findings.filter(
    ({ kind, strength }) => PLACEMENT_KINDS.includes(kind) && strength === "confirmed",
  );
  const workloads = [...hostsByWorkload(report)].map(([workload, hosts]) => {
    const own = harms.filter((finding) => finding.culprit === workload);
    return {
      workload,
      weight: Math.max(0, ...own.map(weightOf)),
      hostCount: hosts.size,
      lossyBursts: sumBy(own, ({ evidence }) => Number(evidence.lossyBursts ?? 0)),
      victims: [...new Set(own.flatMap((finding) => finding.victim ?? []))].slice(0, ADVICE_LIMITS.victims),
    };
  });
  workloads.sort((a, b) => b.weight - a.weight || b.hostCount - a.hostCount || compareNames(a.workload, b.workload));
  return {
    captureId: report.captureId,
    revision: report.revision,
    rack: report.rack,
    startUs: parseTimeUs(report.start),
    ...(isPicked(report.cause) && { picked: true }),
    hosts: [...new Set(report.ports.map((port) => port.host))].slice(0, LIMITS.hostsPerRack),
    // With no clock bounds nobody could have been blamed, so nobody is cleared.
    workloads:
      report.contention.max === null ? [] : workloads.slice(0, ADVICE_LIMITS.workloads + ADVICE_LIMITS.bystanders),
  };
}

/** Each named workload's hosts. */
export function hostsByWorkload({ tasks }: Pick<ReportSummary, "tasks">): Map<string, Set<string>> {
  const hosts = new Map<string, Set<string>>();
  for (const task of tasks.filter(({ workload }) => isNamed(workload))) {
    for (const host of task.hosts) entry(hosts, task.workload, () => new Set()).add(host);
  }
  return hosts;
}

function weightOf(finding: Finding): number {
  return finding.severity === "critical" ? 1 : 0.5;
}
