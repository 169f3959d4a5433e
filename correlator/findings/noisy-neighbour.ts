import { isNamed } from "../../base/task-names.ts";
import { counted, percent } from "../../base/wording.ts";
import type { Finding } from "../../events/reports/report.ts";
import { groupBy, reaches, sumBy } from "../arrays.ts";
import { lostBytesIn } from "../loss.ts";
import type { Rack, RackPort } from "../rack.ts";
import { drawTail } from "./chance.ts";
import { hadLoss, hasFanIn, type Weighed } from "./harm.ts";
import { countsOf, hostsOf, type Owned, type Presence, withTasks } from "./owners.ts";
import type { QuietLoss } from "./quiet-loss.ts";

const MAX_CHANCE = 0.002;
/** A culprit multiplies the rate of harm, and is the heavier of the two. */
const MIN_RISK_RATIO = 3;
const MIN_WEIGHT_RATIO = 1.5;
/** The share of a quiet port's losses that must keep the culprit's time. The rest may be timeouts. */
const MIN_IN_TIME = 2 / 3;
/** With fewer bursts than this in the suspect's absence, there is nothing to compare with. */
const MIN_CONTROLS = 3;

/** A workload, and the level at which it was found to contend with itself, if it was. */
export interface Suspect {
  presence: Presence;
  level: number | undefined;
}

/** A finding, with the victim's bursts and quiet ports whose loss it accounts for. */
export interface Blame {
  finding: Weighed;
  bursts: Owned[];
  ports: RackPort[];
  chance: number;
}

/** The suspect, if any, whose bursts on other ports best explain why the victim's bursts lose packets or are marked. */
export function blameForBursts(
  rack: Rack,
  victim: Presence,
  suspects: Suspect[],
  faulty: ReadonlySet<RackPort>,
): Blame | undefined {
  const { thresholds } = rack.scope.settings;
  const own = victim.bursts.filter(({ port }) => !faulty.has(port));
  const lossy = own.filter(hadLoss);
  const byLoss = lossy.length >= thresholds.lossyBursts;
  const harmed = byLoss ? lossy : own.filter(({ burst }) => (burst.ecnBytes ?? 0) > burst.bytes * thresholds.ecnShare);
  if (harmed.length < thresholds.lossyBursts) return undefined;
  const meanBuckets = sumBy(own, ({ start, end }) => end - start) / own.length;
  const test = ({ presence, level: contends }: Suspect, level: number): Blame[] => {
    const meets = ({ start, end }: Owned): boolean => reaches(presence.counts, level, start, end);
    // A burst just after the suspect's may be the repair of what was lost in it, so it is no fair comparison.
    const apart = ({ start, end }: Owned): boolean => !reaches(presence.counts, level, start - rack.repairBuckets, end);
    const hit = harmed.filter(meets);
    const harmedApart = harmed.filter(apart).length;
    if (hit.length < Math.max(thresholds.lossyBursts, harmedApart)) return [];
    const exposed = own.filter(meets).length;
    const controls = own.filter(apart).length;
    const share = hit.length / exposed;
    const shareAlone = controls > 0 ? harmedApart / controls : null;
    if (share < thresholds.lossyShare || share < MIN_RISK_RATIO * (shareAlone ?? 0)) return [];
    const chance = drawTail(hit.length, hit.length + harmedApart, exposed, exposed + controls);
    // An incast would lose packets alone too, so its meeting the suspect has to be more than chance.
    const { buckets } = rack.scope.window;
    const covered = coverage(presence.counts, level, meanBuckets);
    const byChance = drawTail(exposed, own.length, Math.round(covered * buckets), buckets) >= MAX_CHANCE / 10;
    const mayBeIncast = byChance && hit.some((owned) => hasFanIn(owned, thresholds));
    const presumed = byLoss && (level === contends || (controls < MIN_CONTROLS && !mayBeIncast));
    if (chance >= (byLoss ? MAX_CHANCE : MAX_CHANCE / 100) && !presumed) return [];
    const moments = countsOf(hit, buckets);
    const during = (bursts: Owned[]): Owned[] => bursts.filter(({ start, end }) => reaches(moments, 1, start, end));
    const causes = during(presence.bursts);
    if (bytesOf(causes) < MIN_WEIGHT_RATIO * bytesOf(during(victim.bursts))) return [];
    const alone =
      shareAlone === null ? "it had none well apart from them" : `${percent(shareAlone)} did at other times`;
    const effect = `${hit.length} of its ${counted(exposed, "burst")} that met them ${byLoss ? "lost packets" : "got ECN marks"}, and ${alone}`;
    const evidence = {
      exposedBursts: exposed,
      harmedBursts: hit.length,
      lossyBursts: byLoss ? hit.length : 0,
      harmedShare: share,
      harmedShareAlone: shareAlone,
    };
    const finding = describe(presence, causes, victim.workload, hostsOf(hit), effect, evidence);
    const bytes = sumBy(hit, ({ burst }) => (byLoss ? lostBytesIn(burst) : (burst.ecnBytes ?? 0)));
    return [
      { finding: { ...finding, bytes, severity: byLoss ? "critical" : "warning" }, bursts: hit, ports: [], chance },
    ];
  };
  const blames = rivalsOf(victim, suspects).flatMap((suspect) =>
    [...new Set([suspect.level ?? 2, 1])].flatMap((level) => test(suspect, level)),
  );
  return likeliest(blames);
}

/** A victim need not burst itself: a full buffer also drops a trickle. Then its losses keep the culprit's time. */
export function blameForQuietLoss(rack: Rack, losses: QuietLoss[], suspects: Suspect[]): Blame[] {
  const { thresholds } = rack.scope.settings;
  const timed = losses.filter(({ port, nicAgrees }) => port.clockErrorUs !== null && !nicAgrees);
  return [...groupBy(timed, ({ port }) => port.samples.switch)].flatMap(([name, onSwitch]) =>
    [...groupBy(onSwitch, (loss) => loss.workload)].flatMap(([workload, own]) => {
      if (!isNamed(workload)) return [];
      const blames = rivalsOf({ switch: name, workload }, suspects).flatMap(({ presence, level = 1 }): Blame[] => {
        const meets = (bucket: number): boolean =>
          reaches(presence.counts, level, bucket - rack.repairBuckets, bucket + 1);
        const struck = own.filter(({ port, buckets }) => {
          return (
            buckets.filter(meets).length >= buckets.length * MIN_IN_TIME &&
            presence.bursts.every((owned) => owned.port !== port)
          );
        });
        const events = struck.flatMap((loss) => loss.buckets);
        // Ports that lose in one episode are one piece of evidence, not several.
        const moments = [...groupBy(events, (bucket) => Math.floor(bucket / (2 * rack.repairBuckets + 1))).values()];
        const hits = moments.filter((moment) => moment.some(meets)).length;
        if (hits < thresholds.lossyBursts) return [];
        const covered = coverage(presence.counts, level, rack.repairBuckets);
        const { buckets } = rack.scope.window;
        const chance = drawTail(hits, moments.length, Math.round(covered * buckets), buckets);
        if (chance >= MAX_CHANCE / 100 || hits < 2 * covered * moments.length) return [];
        const effect = `${hits} of its ${moments.length} spells of loss came with or just after them, in ${percent(covered)} of the window`;
        const evidence = { lossEvents: moments.length, lossEventsExposed: hits, exposedTimeShare: covered };
        const finding = describe(presence, presence.bursts, workload, hostsOf(struck), effect, evidence);
        const bytes = sumBy(struck, (loss) => loss.lostBytes);
        return [{ finding: { ...finding, bytes }, bursts: [], ports: struck.map(({ port }) => port), chance }];
      });
      return likeliest(blames) ?? [];
    }),
  );
}

function rivalsOf(victim: Pick<Presence, "switch" | "workload">, suspects: Suspect[]): Suspect[] {
  return suspects.filter(
    ({ presence }) =>
      presence.switch === victim.switch && presence.workload !== victim.workload && isNamed(presence.workload),
  );
}

function likeliest(blames: Blame[]): Blame | undefined {
  return blames.sort((a, b) => a.chance - b.chance || b.finding.bytes - a.finding.bytes)[0];
}

/** The share of the window in which `level` ports burst, or had done within `afterBuckets`. */
function coverage(counts: Uint32Array, level: number, afterBuckets: number): number {
  let covered = 0;
  for (let i = 0, until = -1; i < counts.length; i++) {
    if ((counts[i] as number) >= level) until = i + afterBuckets;
    if (i <= until) covered++;
  }
  return covered / counts.length;
}

function describe(
  culprit: Presence,
  causes: Owned[],
  victim: string,
  victimHosts: string[],
  effect: string,
  evidence: Weighed["evidence"],
): Finding {
  const culpritHosts = hostsOf(causes);
  return {
    kind: "noisy-neighbour",
    severity: "critical",
    strength: "confirmed",
    message: `Bursts of ${withTasks(culprit.workload, causes)} on ${counted(culpritHosts.length, "host")} take the switch's buffer from ${victim}: ${effect}.`,
    nextStep: `Move ${culprit.workload} away from ${victim}, pace it, or give ${victim} a traffic class with a buffer of its own.`,
    hosts: [...new Set([...culpritHosts, ...victimHosts])],
    culprit: culprit.workload,
    victim,
    evidence: {
      switch: culprit.switch,
      culpritHosts: culpritHosts.length,
      victimHosts: victimHosts.length,
      ...evidence,
    },
  };
}

function bytesOf(bursts: Owned[]): number {
  return sumBy(bursts, ({ burst }) => burst.bytes);
}
