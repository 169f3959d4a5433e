// From a rack's bursts and losses to findings. Each burst is given to the workload that received most of it (owners.ts).
// The rules then take turns, a file each: stalls and faulty ports, contention, incast, and loss outside bursts. harm.ts
// grades what the bursts of a finding suffered, switch-word.ts adds what the switch counted, victims.ts says who lost
// the packets, and remedy.ts estimates what would have been enough.
import { compareNames } from "../../base/names.ts";
import { isNamed } from "../../base/task-names.ts";
import type { Finding } from "../../events/reports/report.ts";
import { groupBy, peak, sumBy } from "../arrays.ts";
import type { Rack } from "../rack.ts";
import { findBufferShares } from "./buffer-share.ts";
import { hadLoss, type Weighed } from "./harm.ts";
import { findIncasts } from "./incast.ts";
import { type Blame, blameForBursts, blameForQuietLoss } from "./noisy-neighbour.ts";
import { type Owned, ownBursts, presencesOf } from "./owners.ts";
import { describeQuietLoss, quietLossOf } from "./quiet-loss.ts";
import { withRemedy } from "./remedy.ts";
import { type Contention, findSelfContention } from "./self-contention.ts";
import { withPortVictims } from "./shared-port.ts";
import { describeStalls, stallsOf } from "./stalled-host.ts";
import { withSwitchWord } from "./switch-word.ts";
import { withVictims } from "./victims.ts";

const SEVERITIES: Finding["severity"][] = ["critical", "warning", "info"];
const MAX_OF_A_KIND = 10;
/** Every victim is tried against every suspect, and only a heavy workload can be a culprit. */
const MAX_SUSPECTS = 32;

/** The findings, worst first. Each rule sees only what the rules before it have not accounted for. */
export function explain(rack: Rack): Finding[] {
  const stalls = new Map(rack.ports.map((port) => [port, stallsOf(rack, port)]));
  const byHost = rack.hosts.map((host) => {
    const real = ownBursts(host).filter(
      ({ port, start, end }) => !stalls.get(port)?.some(({ spike }) => spike >= start && spike < end),
    );
    return { owned: real, losses: host.ports.flatMap((port) => quietLossOf(rack, host, port, real) ?? []) };
  });
  const owned = byHost.flatMap((host) => host.owned);
  const losses = byHost.flatMap((host) => host.losses);
  const faulty = new Set(losses.filter((loss) => loss.faulty).map((loss) => loss.port));

  const presences = presencesOf(owned, rack.scope.window.buckets);
  const selves = presences.map((presence) => findSelfContention(rack, presence, faulty));
  const suspects = presences
    .map((presence, i) => ({
      presence,
      level: selves[i]?.level,
      bytes: sumBy(presence.bursts, ({ burst }) => burst.bytes),
    }))
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, MAX_SUSPECTS);
  const blames = [
    ...presences
      .filter(({ workload }) => isNamed(workload))
      .flatMap((victim) => blameForBursts(rack, victim, suspects, faulty) ?? []),
    ...blameForQuietLoss(rack, losses, suspects),
  ];
  const crowds = selves.flatMap((self) => self ?? []);
  const contentions = [...crowds, ...blames];

  const explainedPorts = new Set(blames.flatMap(({ ports }) => ports));
  const findings = [
    ...contentions.map(({ finding }) => finding),
    ...findIncasts(rack, unexplained(rack, owned, crowds, blames), faulty),
    ...describeQuietLoss(losses.filter((loss) => loss.faulty && !explainedPorts.has(loss.port))),
    ...[...stalls].flatMap(([port, own]) => (own.length > 0 ? describeStalls(rack, port, own) : [])),
    ...findBufferShares(rack, owned, faulty),
  ];
  const all = withSwitchWord(rack, withPortVictims(rack, findings, owned, faulty, crowds), owned);
  return ranked(all.map((finding) => withVictims(rack, finding)))
    .map((finding) => withRemedy(rack, finding, faulty))
    .map(({ bytes: _, spans: __, bursts: ___, ...finding }) => ({
      ...finding,
      hosts: finding.hosts.toSorted(compareNames),
    }));
}

/** The bursts whose loss cannot be laid on a contention that was found. Timeouts spill its loss over the whole port. */
function unexplained(rack: Rack, owned: Owned[], selves: Contention[], blames: Blame[]): Owned[] {
  const harmful = selves.filter(({ finding }) => finding.strength === "confirmed");
  const crowded = ({ port, start, end, workload }: Owned): boolean =>
    harmful.some(
      ({ presence, level }) =>
        presence.switch === port.samples.switch &&
        (workload === presence.workload || peak(presence.counts, start, end) >= level),
    );
  const explained = new Set([...owned.filter(crowded), ...blames.flatMap(({ bursts }) => bursts)]);
  const lossy = groupBy([...explained].filter(hadLoss), ({ port }) => port);
  const { lossyBursts } = rack.scope.settings.thresholds;
  return owned.filter((one) => !explained.has(one) && (lossy.get(one.port)?.length ?? 0) < lossyBursts);
}

function ranked(findings: Weighed[]): Weighed[] {
  const worseFirst = (a: Weighed, b: Weighed): number =>
    SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
    compareNames(a.strength, b.strength) ||
    b.bytes - a.bytes;
  // Workloads on two switches, or a victim that both bursts and trickles, would say the same thing twice.
  const same = ({ kind, culprit, victim }: Weighed, index: number): string | number =>
    culprit === undefined ? index : JSON.stringify([kind, culprit, victim]);
  const sorted = findings.sort(worseFirst);
  const keys = sorted.map(same);
  const distinct = sorted.filter((finding, index) => keys.indexOf(same(finding, index)) === index);
  return [...groupBy(distinct, ({ kind }) => kind).values()]
    .flatMap((ofKind) => ofKind.slice(0, MAX_OF_A_KIND))
    .sort(worseFirst);
}
