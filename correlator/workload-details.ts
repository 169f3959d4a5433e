// What only whole reports say of a task or workload: its hosts, peers, findings and victims.
import { compareNames } from "../base/names.ts";
import { isNamed } from "../base/task-names.ts";
import type { Finding, ReportSummary } from "../events/reports/report.ts";
import { WORKLOAD_LIMITS, type WorkloadRecord } from "../events/reports/workload.ts";
import { entry, groupBy, sumBy, sumMeasured } from "./arrays.ts";

const SEVERITIES: Finding["severity"][] = ["critical", "warning", "info"];

type Details = Pick<WorkloadRecord, "capturesRead" | "peers" | "victims" | "findings">;

export function detailsOf(name: string, reports: ReportSummary[]): Details & { hostsByRack: Map<string, string[]> } {
  const hosts = new Map<string, Set<string>>();
  const peers: Details["peers"] = [];
  const findings: Details["findings"] = [];
  const victims = new Map<string, number>();
  for (const { captureId, rack, start, intervalUs, ...report } of reports) {
    const own = report.tasks.filter(({ task, workload }) => task === name || workload === name);
    const isOwn = (workload: string | undefined): boolean => own.some((task) => task.workload === workload);
    for (const host of own.flatMap((task) => task.hosts)) entry(hosts, rack, () => new Set()).add(host);
    peers.push(...own.flatMap((task) => task.peers ?? []));
    // A task has no part in what its workload's other tasks did on other hosts.
    const about = report.findings
      .filter((one) => isOwn(one.culprit) || isOwn(one.victim) || one.victims?.some(({ workload }) => isOwn(workload)))
      .filter((one) => own.some((task) => task.hosts.some((host) => one.hosts.includes(host))));
    findings.push(...about.map((finding) => ({ ...finding, captureId, rack, start, intervalUs })));
    // Two findings about the same hosts list the same packets.
    const hurt = about.flatMap((finding) => (isOwn(finding.culprit) ? (finding.victims ?? []) : []));
    for (const [workload, same] of groupBy(hurt, (victim) => victim.workload)) {
      const packets = Math.max(...same.map((victim) => victim.lostPackets));
      if (isNamed(workload) && !isOwn(workload)) victims.set(workload, (victims.get(workload) ?? 0) + packets);
    }
  }
  return {
    capturesRead: reports.length,
    hostsByRack: new Map([...hosts].map(([rack, names]) => [rack, [...names].sort(compareNames)])),
    peers: mainPeers(peers),
    victims: [...victims]
      .sort(([a, x], [b, y]) => y - x || compareNames(a, b))
      .slice(0, WORKLOAD_LIMITS.peers)
      .map(([workload, lostPackets]) => ({ workload, lostPackets })),
    findings: worstOfEach(findings),
  };
}

/** An address may have changed hands between captures, so its host and task are part of who it is. */
function mainPeers(peers: Details["peers"]): Details["peers"] {
  const bytes = (peer: Details["peers"][number]): number => peer.ingressBytes + peer.egressBytes;
  return [...groupBy(peers, ({ address, host, task }) => JSON.stringify([address, host, task])).values()]
    .map((same) => ({
      ...(same[0] as Details["peers"][number]),
      ingressBytes: sumBy(same, (peer) => peer.ingressBytes),
      egressBytes: sumBy(same, (peer) => peer.egressBytes),
      lostPackets: sumMeasured(same.map((peer) => peer.lostPackets)),
    }))
    .sort(
      (a, b) =>
        (b.lostPackets ?? 0) - (a.lostPackets ?? 0) || bytes(b) - bytes(a) || compareNames(a.address, b.address),
    )
    .slice(0, WORKLOAD_LIMITS.peers);
}

function worstOfEach(findings: Details["findings"]): Details["findings"] {
  const lost = ({ victims = [] }: Finding): number => sumBy(victims, (victim) => victim.lostPackets);
  const ranked = findings.toSorted(
    (a, b) =>
      SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
      lost(b) - lost(a) ||
      compareNames(b.start, a.start),
  );
  return [...groupBy(ranked, ({ rack, kind, culprit }) => JSON.stringify([rack, kind, culprit])).values()]
    .flatMap((same) => same.slice(0, 1))
    .slice(0, WORKLOAD_LIMITS.findings);
}
