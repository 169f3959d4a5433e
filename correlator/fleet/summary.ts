// The fleet's figures, from the sums that the read model makes of its captures.
import { compareNames, OTHER } from "../../base/names.ts";
import { formatTime } from "../../base/units.ts";
import type { Thresholds } from "../../events/reports/analysis-settings.ts";
import { FLEET_LIMITS, type FleetRack, type FleetSummary } from "../../events/reports/fleet.ts";
import { sumBy, sumMeasured } from "../arrays.ts";
import { type BurstSums, burstFigures, ratio } from "./burst-totals.ts";
import { quantilesOf } from "./histogram.ts";

const CONTENTION_BOUNDS = [0.25, 0.5, 1, 2, 4, 8, 16, null];

interface OneCapture {
  captureId: string;
  startUs: number;
  hosts: number;
  watchedHosts: number;
  reason: string | null;
  linksDown: number;
  untimedPorts: number;
  topWorkload: string | null;
  topWorkloadShare: number | null;
}

/** But for `picked` and `worst`, it is of the captures that were not picked for their trouble. */
export interface RackSums
  extends Record<"fromUs" | "lostPackets" | "mean" | "p90" | "max" | "portShare", number | null> {
  rack: string;
  captures: number;
  failed: number;
  picked: number;
  simulated: boolean;
  lossExact: boolean;
  newest?: OneCapture;
  /** The newest that watched a host, and the newest that names a workload. */
  watched?: OneCapture;
  withWorkload?: OneCapture;
  worst?: OneCapture;
}

/** Of a rack or of a workload. The other name is empty. */
export interface Tally extends BurstSums {
  rack: string;
  workload: string;
  captures: number;
  blamed: number;
}

export type TrendPoint = Omit<FleetRack["trend"][number], "start"> & { startUs: number };

/** `ofRack` where this is the rack's most blamed workload, and `ofWorkload` where it is the workload's worst rack. */
export type Blame = NonNullable<FleetRack["blamed"]> & { ofRack: boolean; ofWorkload: boolean };

export interface FleetSums {
  racks: RackSums[];
  trends: Map<string, TrendPoint[]>;
  tallies: Tally[];
  blames: Blame[];
}

/** `most` caps each of the lists of racks and workloads. The figures always cover all of them. */
export function fleetSummary(sums: FleetSums, thresholds: Thresholds, most = Infinity): FleetSummary {
  const byName = sums.racks.toSorted((a, b) => compareNames(a.rack, b.rack));
  const all = byName.slice(0, FLEET_LIMITS.racks);
  const sampled = all.filter(({ captures }) => captures > 0);
  const tallyOf = new Map(sums.tallies.map((tally) => [tally.rack, tally]));
  const blameOf = new Map(
    sums.blames.flatMap(({ ofRack, ofWorkload: _, ...one }) => (ofRack ? [[one.rack, one]] : [])),
  );
  const burstsOf = (some: { rack: string }[]): ReturnType<typeof burstFigures> =>
    burstFigures(some.flatMap(({ rack }) => tallyOf.get(rack) ?? []));
  const racks = sampled
    .map((rack) => ({
      ...rackFigures(rack, thresholds),
      blamed: blameOf.get(rack.rack) ?? null,
      bursts: burstsOf([rack]).bursts,
    }))
    .sort((a, b) => (b.contention?.mean ?? -1) - (a.contention?.mean ?? -1));
  const means = racks.flatMap((rack) => rack.contention?.mean ?? []);
  const high = racks.filter((rack) => rack.highlyContended);
  const topShares = (some: typeof racks): FleetSummary["topWorkloadShare"] =>
    quantilesOf(some.flatMap((rack) => rack.topWorkload?.hostShare ?? []));
  const describe = (some: typeof racks): FleetSummary["classes"]["others"] => ({
    racks: some.length,
    topWorkloadShare: topShares(some),
    bursts: burstsOf(some).bursts,
  });
  const { bursts, onPorts } = burstsOf(racks);
  const unsampled = all.flatMap(({ rack, newest }) =>
    newest?.watchedHosts === 0 ? { rack, captureId: newest.captureId, reason: newest.reason ?? "" } : [],
  );
  const named = unsampled.slice(0, most);
  const time = (pick: typeof Math.min, timesUs: number[]): string | null =>
    timesUs.length > 0 ? formatTime(pick(...timesUs)) : null;
  return {
    schemaVersion: 1,
    simulated: all.some(({ simulated }) => simulated),
    captures: sumBy(all, ({ captures }) => captures),
    from: time(
      Math.min,
      sampled.flatMap(({ fromUs }) => fromUs ?? []),
    ),
    to: time(
      Math.max,
      sampled.flatMap(({ watched }) => watched?.startUs ?? []),
    ),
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
    topWorkloadShare: topShares(racks),
    bursts,
    lostPackets: sumMeasured(racks.map(({ lostPackets = null }) => lostPackets)),
    burstsPerSecond: onPorts,
    classes: {
      highlyContended: describe(high),
      others: describe(racks.filter((rack) => rack.highlyContended === false)),
    },
    racks: racks.slice(0, most).map((rack) => ({
      ...rack,
      trend: (sums.trends.get(rack.rack) ?? []).map(({ startUs, captures, contention, lossyShare }) => ({
        start: formatTime(startUs),
        captures,
        contention,
        lossyShare,
      })),
    })),
    lossiestRacks: racks
      .filter((rack) => rack.bursts.lossyShare || rack.lostPackets)
      .sort(
        (a, b) =>
          (b.bursts.lossyShare ?? 0) - (a.bursts.lossyShare ?? 0) || (b.lostPackets ?? 0) - (a.lostPackets ?? 0),
      )
      .slice(0, most)
      .map(({ rack }) => rack),
    workloads: workloadFigures(sums, most),
    pickedCaptures: sumBy(all, ({ picked }) => picked),
    failedCaptures: sumBy(all, ({ failed }) => failed),
    unsampledRacks: { count: unsampled.length, names: named.map(({ rack }) => rack), racks: named },
    capturesLeftOut: sumBy(byName.slice(FLEET_LIMITS.racks), ({ captures, failed }) => captures + failed),
  };
}

function rackFigures(sums: RackSums, thresholds: Thresholds): Omit<FleetRack, "bursts" | "trend"> {
  const { rack, captures, mean, p90, max, portShare, lostPackets, lossExact, watched, worst } = sums;
  const { topWorkload: workload = null, topWorkloadShare: hostShare = null } = sums.withWorkload ?? {};
  const known = mean !== null && p90 !== null && max !== null && portShare !== null;
  return {
    rack,
    captures,
    newestCaptureId: watched?.captureId,
    hosts: watched?.watchedHosts ?? 0,
    expectedHosts: watched?.hosts,
    linksDown: watched?.linksDown,
    untimedPorts: watched?.untimedPorts,
    worstCaptureId: worst?.captureId,
    contention: known ? { mean, p90, max, portShare } : null,
    highlyContended: known ? portShare >= thresholds.highContentionShare && p90 >= thresholds.highContentionP90 : null,
    topWorkload: workload !== null && hostShare !== null ? { workload, hostShare } : null,
    lostPackets,
    lossExact,
  };
}

function workloadFigures({ tallies, blames }: FleetSums, most: number): FleetSummary["workloads"] {
  const evidence = new Map(
    blames.flatMap(({ workload, rack, captureId, kind, ofWorkload }) =>
      ofWorkload ? [[workload, { rack, captureId, kind }]] : [],
    ),
  );
  return tallies
    .filter(({ rack }) => rack === "")
    .sort(
      (a, b) =>
        Number(a.workload === OTHER) - Number(b.workload === OTHER) ||
        Number(b.blamed > 0) - Number(a.blamed > 0) ||
        b.lossy - a.lossy ||
        b.contended - a.contended ||
        b.bytes - a.bytes ||
        compareNames(a.workload, b.workload),
    )
    .slice(0, most)
    .map((tally) => ({
      workload: tally.workload,
      captures: tally.captures,
      blamed: tally.blamed,
      evidence: evidence.get(tally.workload) ?? null,
      bursts: burstFigures([tally]).bursts,
    }));
}
