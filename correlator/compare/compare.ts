// Whether B is better than A. The verdict goes by packets lost a second. It is withheld where chance, a host that was not
// sampled, or a change in traffic could account for the difference.
import { compareNames } from "../../base/names.ts";
import { isNamed } from "../../base/task-names.ts";
import { formatDuration } from "../../base/units.ts";
import { counted, listed, percent, SIMULATED } from "../../base/wording.ts";
import {
  type Change,
  COMPARISON_LIMITS,
  type Comparison,
  type Rates,
  type Side,
} from "../../events/reports/comparison.ts";
import { sumBy } from "../arrays.ts";
import { changeOf, MIN_STRETCHES } from "./change.ts";
import type { Tally } from "./tally.ts";

const VERDICTS = { lower: "better", higher: "worse", same: "same", unclear: "unclear" } as const;
/** The share of one side's loss, or of its ports, that the other side may have been unable to see. */
const MAX_UNSEEN_SHARE = 0.1;
/** Traffic, and loss for each byte, have changed where the lesser is below this share of the greater. */
const STEADY_SHARE = 0.8;

interface Named {
  name: "A" | "B";
  tally: Tally;
  side: Side;
}

export function compare(ofA: Tally, ofB: Tally): Comparison {
  const a: Named = { name: "A", tally: ofA, side: ofA.side() };
  const b: Named = { name: "B", tally: ofB, side: ofB.side() };
  const { loss, headline } = judgeLoss(a, b);
  const workloads = workloadsOf(ofA, ofB);
  return {
    schemaVersion: 1,
    verdict: VERDICTS[loss],
    headline,
    caveats: caveatsOf(a, b, workloads),
    loss,
    contention: contentionChange(ofA, ofB),
    a: a.side,
    b: b.side,
    workloads,
  };
}

function judgeLoss(a: Named, b: Named): { loss: Change; headline: string } {
  const unclear = (why: string): { loss: Change; headline: string } => ({
    loss: "unclear",
    headline: `Too little to tell: ${why}.`,
  });
  const lack = [a, b].map(lackOf).find(Boolean);
  if (lack) return unclear(lack);
  const loss = changeOf(a.tally.stretches.loss, b.tally.stretches.loss);
  const rates = `B ${lossRate(b.side)}, and A ${lossRate(a.side)}`;
  const hidden = (loss !== "higher" && hiddenLoss(a, b)) || (loss !== "lower" && hiddenLoss(b, a));
  if (hidden) return unclear(hidden);
  if (loss === "unclear") {
    const more = a.side.captureId ? "Take longer captures, or compare time ranges" : "Compare longer ranges";
    return unclear(`${rates}, but loss comes too seldom or too unevenly to rule out chance. ${more}`);
  }
  const where = a.side.partialCaptures + b.side.partialCaptures > 0 ? " on the hosts that were sampled" : "";
  if (loss === "same") {
    const within = a.side.lostPacketsPerSecond ? " Any real difference is less than twofold." : "";
    return { loss, headline: `No different${where}: ${rates}.${within}${trafficOf(a.side, b.side)}` };
  }
  const [low, high] = loss === "lower" ? [b.side, a.side] : [a.side, b.side];
  if ((low.lostPacketsPerGigabyte ?? 0) >= STEADY_SHARE * (high.lostPacketsPerGigabyte ?? 0))
    return unclear(`${rates}, but traffic changed as much, so each byte fared no ${VERDICTS[loss]}`);
  return { loss, headline: `B is ${VERDICTS[loss]}${where}: ${rates}.${trafficOf(a.side, b.side)}` };
}

function lackOf({ name, tally, side }: Named): string | undefined {
  const stretches = tally.stretches.loss.length;
  if (side.captures === 0) return side.captureId ? `${name} sampled no host` : `${name} has no capture to compare`;
  if (stretches === 0) return `${name} did not count lost packets`;
  if (stretches >= MIN_STRETCHES) return undefined;
  return side.captureId
    ? `${name} is too short, or its samples are gone, so it does not show how its loss varies`
    : `${name} has ${counted(stretches, "capture")} that counted loss, and it takes ${MIN_STRETCHES}`;
}

/** A host whose agent has died loses nothing that anybody counts. */
function hiddenLoss(seen: Named, blind: Named): string | undefined {
  if (seen.side.rack !== blind.side.rack) return undefined;
  const hosts = [...seen.tally.hosts].filter(([, { lostPackets }]) => lostPackets > 0);
  // Only what this side missed more often than the other.
  const missed = (host: string): number => Math.max(0, blind.tally.unseen(host) - seen.tally.unseen(host));
  const hidden = sumBy(hosts, ([host, { lostPackets }]) => lostPackets * missed(host));
  if (hidden <= MAX_UNSEEN_SHARE * sumBy(hosts, ([, { lostPackets }]) => lostPackets)) return undefined;
  const names = hosts.flatMap(([host]) => (missed(host) > 0 ? host : [])).sort(compareNames);
  const when = blind.side.captureId ? blind.name : `some or all of ${blind.name}`;
  return `${listed(names)} lost packets in ${seen.name}, and could not be watched in ${when}`;
}

function lossRate({ lostPacketsPerSecond, lossExact }: Side): string {
  if (!lostPacketsPerSecond) return lossExact ? "lost no packets" : "was not seen to lose packets";
  const rate = lostPacketsPerSecond.toLocaleString("en-US", { maximumSignificantDigits: 3 });
  return `lost ${lossExact ? "" : "at least "}${rate} packet${rate === "1" ? "" : "s"} a second`;
}

function trafficOf({ ingressBytesPerSecond: a }: Side, { ingressBytesPerSecond: b }: Side): string {
  if (Math.min(a, b) >= STEADY_SHARE * Math.max(a, b)) return "";
  return b < a ? ` B carried ${percent(b / a)} of A's traffic.` : ` A carried ${percent(a / b)} of B's traffic.`;
}

function contentionChange(a: Tally, b: Tally): Change {
  const ports = [a.meanTimedPorts(), b.meanTimedPorts()];
  const isFair = Math.min(...ports) >= (1 - MAX_UNSEEN_SHARE) * Math.max(...ports);
  return isFair && sameBuckets(a, b) ? changeOf(a.stretches.contention, b.stretches.contention) : "unclear";
}

/** Longer buckets hide short bursts. */
function sameBuckets(a: Tally, b: Tally): boolean {
  return new Set([...a.intervalsUs, ...b.intervalsUs]).size <= 1;
}

function workloadsOf(a: Tally, b: Tally): Comparison["workloads"] {
  const ratesIn = (tally: Tally, workload: string): Rates | null => {
    const sums = tally.workloads.get(workload);
    return sums ? tally.ratesOf(sums) : null;
  };
  const rows = [...new Set([...a.workloads.keys(), ...b.workloads.keys()])].map((workload) => {
    return { workload, a: ratesIn(a, workload), b: ratesIn(b, workload) };
  });
  const weights = ["lostPacketsPerSecond", "burstBytesPerSecond", "ingressBytesPerSecond"] as const;
  type Row = (typeof rows)[number];
  const most = (row: Row, key: (typeof weights)[number]): number => Math.max(row.a?.[key] ?? 0, row.b?.[key] ?? 0);
  const heavierFirst = (x: Row, y: Row): number =>
    weights.reduce((order, key) => order || most(y, key) - most(x, key), 0) || compareNames(x.workload, y.workload);
  return rows.sort(heavierFirst).slice(0, COMPARISON_LIMITS.workloads);
}

function caveatsOf(a: Named, b: Named, workloads: Comparison["workloads"]): string[] {
  const isWhole = a.side.captures > 0 && b.side.captures > 0;
  const gone = workloads.filter((row) => row.a?.lostPacketsPerSecond && !row.b && isNamed(row.workload));
  const intervals = [...new Set([...a.tally.intervalsUs, ...b.tally.intervalsUs])].sort((x, y) => x - y);
  return [
    (a.tally.simulated || b.tally.simulated) && SIMULATED,
    a.side.rack !== b.side.rack && `These are different racks: A is of ${a.side.rack}, and B of ${b.side.rack}.`,
    isWhole &&
      gone.length > 0 &&
      `${listed(gone.map(({ workload }) => workload))} lost packets in A, and had no traffic in B.`,
    !sameBuckets(a.tally, b.tally) &&
      `Buckets of ${listed(intervals.map(formatDuration))} show different bursts, so only loss and traffic compare.`,
    ...[a, b].flatMap(sideCaveats),
    a.side.captureId !== null &&
      "Two captures speak only for their own windows. Time ranges show whether a change lasts.",
  ].filter((caveat) => caveat !== false);
}

function sideCaveats({ name, tally, side }: Named): (string | false)[] {
  const { picked, failed, beyondLimit } = tally.leftOut;
  if (side.captureId !== null) {
    return [
      side.partialCaptures > 0 && `${name} did not sample every host.`,
      tally.picked > 0 && `${name}'s moment was picked for what happened in it, so it may be worse than is usual.`,
    ];
  }
  return [
    side.partialCaptures > 0 &&
      `${side.partialCaptures} of ${name}'s ${counted(side.captures, "capture")} did not sample every host.`,
    picked > 0 && `${name} leaves out ${counted(picked, "triggered or past capture")}, as those are no fair sample.`,
    failed > 0 && `${name} leaves out ${counted(failed, "capture")} that sampled no host.`,
    beyondLimit > 0 && `${name} has ${counted(beyondLimit, "more capture")}. Those used are spread evenly over it.`,
  ];
}
