import type { Window } from "../../events/samples/window.ts";
import type { RackPlan, Workload } from "./plan.ts";
import { Random } from "./random.ts";

/** Times are true microseconds from the window's start. */
export interface Span {
  fromUs: number;
  toUs: number;
}

export interface Transfer extends Span {
  /** Of line rate. */
  share: number;
  flows: number;
  lossy: boolean;
  /** The share of its bytes that the switch marks. */
  marked: number;
}

/** The rounds of the rack's synchronised workload. Every host works out the same ones. */
export function roundsOf(plan: RackPlan, window: Window): Span[] {
  const rounds = plan.workloads.find((workload) => workload.rounds)?.rounds;
  if (!rounds) return [];
  const random = new Random(plan.seed, plan.rack, "rounds", window.startUs);
  const spans: Span[] = [];
  for (
    let atUs = -random.between(0, rounds.everyUs);
    atUs < window.intervalUs * window.buckets;
    atUs += rounds.everyUs * random.between(0.85, 1.15)
  ) {
    spans.push({ fromUs: atUs, toUs: atUs + rounds.lengthUs * random.between(0.7, 1.3) });
  }
  return spans;
}

/** One workload's bursts on one host. Any that meets a round finds the shared buffer full. */
export function transfersOf(
  plan: RackPlan,
  workload: Workload,
  rounds: Span[],
  lengthUs: number,
  random: Random,
): Transfer[] {
  const spans: (Span & { share: number })[] = [];
  const perSecond = workload.burstsPerSecond * random.logNormal(1, 0.3);
  for (let atUs = random.exponential(1e6 / perSecond); atUs < lengthUs; atUs += random.exponential(1e6 / perSecond)) {
    // A median of 2 ms, and a p90 of about 8.
    spans.push({
      fromUs: atUs,
      toUs: atUs + Math.min(100_000, random.logNormal(workload.burstUs, 0.9)),
      share: random.between(0.55, 1),
    });
  }
  for (const { fromUs, toUs } of workload.rounds ? rounds : []) {
    const lateUs = random.exponential(workload.rounds?.jitterUs ?? 0);
    if (random.chance(workload.rounds?.turnout ?? 0))
      spans.push({ fromUs: fromUs + lateUs, toUs: toUs + lateUs, share: random.between(0.8, 1) });
  }
  return spans.map((span) => {
    const crowded = rounds.some((round) => round.fromUs < span.toUs && span.fromUs < round.toUs);
    // A neighbour's rounds are paced well enough to hurt others more than themselves.
    const exposure = plan.truth.victim === undefined || workload.workload === plan.truth.victim ? 1 : 0.1;
    const lossy = random.chance(workload.lossChance + (crowded ? plan.crowdedLossChance * exposure : 0));
    const marked = lossy ? random.between(0.2, 0.8) : random.chance(0.3) ? random.between(0, 0.3) : 0;
    return { ...span, flows: workload.burstFlows * random.between(0.7, 1.3), lossy, marked };
  });
}
