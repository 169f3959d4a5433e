import { compareNames, OTHER } from "../../base/names.ts";
import { formatTime } from "../../base/units.ts";
import type { Thresholds } from "../../events/reports/analysis-settings.ts";
import {
  FLEET_LIMITS,
  type FleetRack,
  type FleetSummary,
  type Quantiles,
  type ReportDigest,
} from "../../events/reports/fleet.ts";
import { entry, sumMeasured } from "../arrays.ts";
import { BurstTotals, ratio } from "./burst-totals.ts";
import { addPacked, type Histogram, histogramQuantiles, quantilesOf } from "./histogram.ts";
import { RackTotals } from "./rack-totals.ts";

const CONTENTION_BOUNDS = [0.25, 0.5, 1, 2, 4, 8, 16, null];

interface WorkloadTotals {
  captures: number;
  blamed: number;
  bursts: BurstTotals;
}

/** Fleet statistics over any number of captures. Its memory grows with racks and workloads only, up to their limits. */
export class FleetAccumulator {
  readonly #racks = new Map<string, RackTotals>();
  readonly #newest = new Map<string, Pick<ReportDigest, "startUs" | "hosts">>();
  readonly #burstsPerSecond: Histogram = new Map();
  #workloads = new Map<string, WorkloadTotals>();
  #captures = 0;
  #failed = 0;
  #leftOut = 0;
  #simulated = false;
  #fromUs = Infinity;
  #toUs = 0;

  /** Give it each capture once, at its latest revision. */
  add(digest: ReportDigest): void {
    const { rack, startUs, hosts } = digest;
    const newest = this.#newest.get(rack);
    if (!newest && this.#newest.size >= FLEET_LIMITS.racks) {
      this.#leftOut++;
      return;
    }
    if (!newest || startUs > newest.startUs) this.#newest.set(rack, { startUs, hosts });
    if (hosts === 0) {
      this.#failed++;
      return;
    }
    this.#captures++;
    this.#simulated ||= digest.simulated;
    this.#fromUs = Math.min(this.#fromUs, startUs);
    this.#toUs = Math.max(this.#toUs, startUs);
    entry(this.#racks, rack, () => new RackTotals()).add(digest);
    addPacked(this.#burstsPerSecond, digest.burstsPerSecond);
    for (const { workload, blamed, bursts } of digest.workloads) {
      const totals = entry(this.#workloads, workload, noWorkload);
      totals.captures++;
      totals.blamed += Number(blamed);
      totals.bursts.add(bursts);
    }
    if (this.#workloads.size > FLEET_LIMITS.workloads) this.#foldWorkloads();
  }

  /** `most` caps each of the lists of racks and workloads. The figures always cover all of them. */
  summary(thresholds: Thresholds, most = Infinity): FleetSummary {
    const racks = [...this.#racks].map(([rack, totals]) => totals.figures(rack, thresholds)).sort(byContention);
    const means = racks.flatMap((rack) => rack.contention?.mean ?? []);
    const high = racks.filter((rack) => rack.highlyContended);
    const describe = (members: FleetRack[]): FleetSummary["classes"]["others"] => {
      const bursts = new BurstTotals();
      for (const { rack } of members) bursts.merge((this.#racks.get(rack) as RackTotals).bursts);
      return { racks: members.length, topWorkloadShare: topShares(members), bursts: bursts.figures() };
    };
    const { topWorkloadShare, bursts } = describe(racks);
    const unsampled = [...this.#newest].flatMap(([rack, { hosts }]) => (hosts === 0 ? rack : [])).sort(compareNames);
    return {
      schemaVersion: 1,
      simulated: this.#simulated,
      captures: this.#captures,
      from: this.#captures > 0 ? formatTime(this.#fromUs) : null,
      to: this.#captures > 0 ? formatTime(this.#toUs) : null,
      contention: quantilesOf(means),
      contentionHistogram: CONTENTION_BOUNDS.map((below, i) => ({
        below,
        racks: means.filter((mean) => mean >= (CONTENTION_BOUNDS[i - 1] ?? 0) && mean < (below ?? Infinity)).length,
      })),
      highlyContended: {
        racks: high.length,
        share: ratio(high.length, means.length),
        portShare: thresholds.highContentionShare,
        p90: thresholds.highContentionP90,
      },
      topWorkloadShare,
      bursts,
      lostPackets: sumMeasured(racks.map(({ lostPackets = null }) => lostPackets)),
      burstsPerSecond: histogramQuantiles(this.#burstsPerSecond),
      classes: {
        highlyContended: describe(high),
        others: describe(racks.filter((rack) => rack.highlyContended === false)),
      },
      racks: racks.slice(0, most),
      lossiestRacks: racks
        .filter((rack) => rack.bursts.lossyShare || rack.lostPackets)
        .sort(
          (a, b) =>
            (b.bursts.lossyShare ?? 0) - (a.bursts.lossyShare ?? 0) || (b.lostPackets ?? 0) - (a.lostPackets ?? 0),
        )
        .slice(0, most)
        .map(({ rack }) => rack),
      workloads: this.#rankedWorkloads()
        .slice(0, most)
        .map(([workload, { captures, blamed, bursts }]) => ({ workload, captures, blamed, bursts: bursts.figures() })),
      failedCaptures: this.#failed,
      unsampledRacks: { count: unsampled.length, names: unsampled.slice(0, most) },
      capturesLeftOut: this.#leftOut,
    };
  }

  #rankedWorkloads(): [string, WorkloadTotals][] {
    return [...this.#workloads].sort(
      ([a, { bursts: x }], [b, { bursts: y }]) =>
        Number(a === OTHER) - Number(b === OTHER) ||
        y.counts.lossy - x.counts.lossy ||
        y.counts.contended - x.counts.contended ||
        y.counts.bytes - x.counts.bytes ||
        compareNames(a, b),
    );
  }

  /** The lesser half goes into `other`, which leaves room for a newcomer to prove itself. */
  #foldWorkloads(): void {
    const ranked = this.#rankedWorkloads();
    const other = noWorkload();
    for (const [, totals] of ranked.splice(FLEET_LIMITS.workloads / 2)) {
      other.captures += totals.captures;
      other.blamed += totals.blamed;
      other.bursts.merge(totals.bursts);
    }
    this.#workloads = new Map([...ranked, [OTHER, other]]);
  }
}

function noWorkload(): WorkloadTotals {
  return { captures: 0, blamed: 0, bursts: new BurstTotals() };
}

function topShares(racks: FleetRack[]): Quantiles {
  return quantilesOf(racks.flatMap((rack) => rack.topWorkload?.hostShare ?? []));
}

function byContention(a: FleetRack, b: FleetRack): number {
  return (b.contention?.mean ?? -1) - (a.contention?.mean ?? -1) || compareNames(a.rack, b.rack);
}
