// A victim on the culprit's own port. Where loss is counted, it is whoever lost packets in the culprit's bursts.
// Retransmits are known only by port, so in older sample sets the sign of harm is its rate collapsing.

import { isNamed } from "../../base/task-names.ts";
import { counted, listed, percent } from "../../base/wording.ts";
import { isContended } from "../../events/reports/report.ts";
import { entry, groupBy, reaches, sum } from "../arrays.ts";
import { FULL_FRAME_BYTES, losers } from "../loss.ts";
import type { Rack, RackPort } from "../rack.ts";
import { graded, hadLoss, harmOf, type Weighed } from "./harm.ts";
import { hostsOf, type Owned, withTasks } from "./owners.ts";
import type { Contention } from "./self-contention.ts";

/** A victim takes this share of line rate on average, and gets at most that share of its own rate in the bursts. */
const MIN_LINE_SHARE = 0.02;
const MAX_RATE_SHARE = 0.5;
const MIN_LOST_PACKETS = 5;

interface Victim {
  victim: string;
  effect: string;
  evidence: Weighed["evidence"];
  /** Where its own loss is known. */
  bytes?: number;
}

/** Names the victims in the findings that have a culprit already, and adds a finding for any other culprit. */
export function withPortVictims(
  rack: Rack,
  findings: Weighed[],
  owned: Owned[],
  faulty: ReadonlySet<RackPort>,
  crowds: Contention[],
): Weighed[] {
  let all = findings;
  for (const [culprit, bursts] of groupBy(owned, ({ workload }) => workload)) {
    const lossy = bursts.filter((one) => hadLoss(one) && !faulty.has(one.port));
    if (!isNamed(culprit) || lossy.length < rack.scope.settings.thresholds.lossyBursts) continue;
    const harm = harmOf(bursts, faulty, rack.scope.settings.thresholds);
    const isCounted = lossy.every(({ port }) => port.lost);
    const found = harm.level === "heavy" ? (isCounted ? mostLost : mostSqueezed)(rack, culprit, lossy) : undefined;
    if (!found) continue;
    const { victim, effect, evidence } = found;
    // An incast's own victim is its receiver.
    const hasRoom = (finding: Weighed): boolean => !(isCounted && finding.kind === "incast");
    if (findings.some((finding) => (finding.culprit === culprit && hasRoom(finding)) || finding.victim === culprit)) {
      all = all.map((finding) =>
        finding.culprit !== culprit || finding.victim !== undefined || !hasRoom(finding)
          ? finding
          : {
              ...finding,
              victim,
              message: `${finding.message} ${effect}`,
              evidence: { ...finding.evidence, ...evidence },
            },
      );
      continue;
    }
    if (!losesAlone(rack, bursts, lossy, crowds)) continue;
    const hosts = hostsOf(lossy);
    all = all.concat({
      kind: "noisy-neighbour",
      ...graded(harm),
      message: `Bursts of ${withTasks(culprit, lossy)} overrun the queue of ${listed(hosts)}. ${harm.text} ${effect}`,
      nextStep: `Move ${culprit} and ${victim} to different hosts, or pace ${culprit}.`,
      hosts,
      culprit,
      victim,
      evidence: { ...evidence, ...harm.evidence },
      bytes: found.bytes ?? harm.bytes,
      bursts: lossy,
    });
  }
  return all;
}

/** A workload that loses packets only when other ports burst does not overrun its own queue: it may be their victim. */
function losesAlone(rack: Rack, bursts: Owned[], lossy: Owned[], crowds: Contention[]): boolean {
  const crowded = ({ port, start, end }: Owned): boolean =>
    crowds.some(
      ({ presence, level }) => presence.switch === port.samples.switch && reaches(presence.counts, level, start, end),
    );
  if (lossy.filter(crowded).length > lossy.length / 2) return false;
  const alone = (some: Owned[]): number => some.filter(({ burst }) => !isContended(burst)).length;
  const due = (alone(bursts) * lossy.length) / bursts.length;
  return alone(bursts) < rack.scope.settings.thresholds.lossyBursts || alone(lossy) >= due / 2;
}

function mostLost(rack: Rack, culprit: string, lossy: Owned[]): Victim | undefined {
  const spans = lossy.map(({ port, start, end }) => ({ conversations: port.conversations, start, end }));
  const [victim, packets = 0] = losers(spans, rack.workloadOf).find(([who]) => who !== culprit && isNamed(who)) ?? [];
  if (victim === undefined || packets < MIN_LOST_PACKETS) return undefined;
  const atLeast = lossy.some(({ port }) => port.samples.loss?.exact === false) ? "at least " : "";
  const effect = `${victim} shares those ports, and lost ${atLeast}${counted(packets, "packet")} in those bursts.`;
  return { victim, effect, evidence: { victimLostPackets: packets }, bytes: packets * FULL_FRAME_BYTES };
}

function mostSqueezed(rack: Rack, culprit: string, lossy: Owned[]): Victim | undefined {
  const tasksOf = new Map(rack.hosts.map(({ set, tasks }) => [set, tasks]));
  const bytes = new Map<string, { usual: number; got: number }>();
  for (const { port, start, end } of lossy) {
    for (const { workload, ingress, ingressBytes } of tasksOf.get(port.set) ?? []) {
      const mean = ingressBytes / ingress.length;
      // A workload that is silent just before the burst was not squeezed out of it.
      const before = sum(ingress, start - rack.repairBuckets, start) / Math.max(1, rack.repairBuckets);
      if (workload === culprit || !isNamed(workload) || mean < port.lineBytes * MIN_LINE_SHARE || before < mean / 2)
        continue;
      const own = entry(bytes, workload, () => ({ usual: 0, got: 0 }));
      own.usual += mean * (end - start);
      own.got += sum(ingress, start, end);
    }
  }
  const lineBytes = lossy.reduce((total, { port, start, end }) => total + (end - start) * port.lineBytes, 0);
  const [worst] = [...bytes]
    .filter(([, { usual, got }]) => usual >= lineBytes * MIN_LINE_SHARE && got <= usual * MAX_RATE_SHARE)
    .sort(([, a], [, b]) => b.usual - b.got - (a.usual - a.got));
  if (!worst) return undefined;
  const [victim, { usual, got }] = worst;
  const effect = `${victim} shares those ports, and fell to ${percent(got / usual)} of its usual rate in the lossy bursts.`;
  return { victim, effect, evidence: { victimRateShare: got / usual } };
}
