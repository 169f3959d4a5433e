// What the switch's own counters add. They cover more than the window, so a discard is laid on the window's bursts only
// where the port sent next to nothing else in that span, or the host missed as many packets itself.
import { isNamed } from "../../base/task-names.ts";
import { formatDuration, parseTimeUs } from "../../base/units.ts";
import { counted, listed, peerName, percent } from "../../base/wording.ts";
import { isContended } from "../../events/reports/report.ts";
import type { SwitchCounters } from "../../events/reports/switch-counts.ts";
import { groupBy, sum, sumBy, sumMeasured } from "../arrays.ts";
import { FULL_FRAME_BYTES } from "../loss.ts";
import { MAX_PEERS, mergePeers } from "../peers.ts";
import type { Rack, RackPort } from "../rack.ts";
import { HEAVY_LOSS_SHARE, NOT_MEASURED, type Weighed } from "./harm.ts";
import { hostsOf, type Owned, withTasks } from "./owners.ts";

/** Any port discards or garbles a frame now and then. */
const MIN_FRAMES = 5;
/** What the port sent outside the window, as a share of the window's bursts, where that is next to nothing. */
const MAX_OUTSIDE_SHARE = 0.05;
/** The host's own count confirms the switch's where it reaches this share of it. */
const MIN_SEEN_SHARE = 0.5;
/** Of a port's burst bytes, for its discards to be laid on one workload. */
const MIN_OWN_SHARE = 0.9;
const OVERFLOWS = ["self-contention", "unattributed-contention", "noisy-neighbour", "incast"];
const FAULTS = ["nic-loss", "path-loss"];

/** A port that the switch has counted. */
interface Counted {
  port: RackPort;
  counts: SwitchCounters;
  bursts: Owned[];
  discards: number;
  /** The packets that the host itself missed in its bursts. */
  seen: number;
  /** The discards are known to be the window's. */
  isTied: boolean;
}

/** Adds the switch's counts to the findings on its ports, and a finding for the counts that none of them explains. */
export function withSwitchWord(rack: Rack, findings: Weighed[], owned: Owned[]): Weighed[] {
  const all = rack.ports.flatMap((port) => countedOn(port, owned) ?? []);
  const [explained, repaired] = [new Set<Counted>(), new Set<Counted>()];
  const amended = findings.map((finding) => {
    const on = all.filter(({ port }) => isAbout(finding, port));
    if (on.length > 0 && FAULTS.includes(finding.kind)) {
      for (const one of on) repaired.add(one);
      return amendFault(finding, on);
    }
    if (!on.some(({ counts }) => counts.outDiscards !== null) || !OVERFLOWS.includes(finding.kind)) return finding;
    const own = on.filter((one) => finding.strength === "confirmed" || (one.isTied && isMostlyOf(finding, one)));
    const confirmed = confirm(rack, finding, own);
    // What cannot confirm a contention is still its most likely harm, and is no second finding.
    for (const one of on) if (own.includes(one) || !one.isTied) explained.add(one);
    return withDiscards(confirmed, on);
  });
  const overflowed = all.filter((one) => one.discards >= MIN_FRAMES && one.bursts.length > 0 && !explained.has(one));
  const alike = groupBy(overflowed, (one) => JSON.stringify([one.isTied, receiverOf(one)]));
  return [
    ...amended,
    ...[...alike.values()].map((some) => switchDrops(rack, some)),
    ...all.filter((one) => isDamaged(one) && !repaired.has(one)).map(portErrors),
  ];
}

function countedOn(port: RackPort, owned: Owned[]): Counted | undefined {
  const counts = port.switchSide?.counts;
  if (!counts) return undefined;
  const bursts = owned.filter((one) => one.port === port);
  const discards = counts.outDiscards ?? 0;
  const outsideBytes = (counts.outBytes ?? Number.POSITIVE_INFINITY) - (port.totals.ingressBytes ?? 0);
  const seen = sumBy(bursts, ({ burst }) => burst.lostPackets ?? 0);
  const isTied =
    discards >= MIN_FRAMES &&
    bursts.length > 0 &&
    (outsideBytes <= MAX_OUTSIDE_SHARE * bytesOf(bursts) || seen >= MIN_SEEN_SHARE * discards);
  return { port, counts, bursts, discards, seen, isTied };
}

function isAbout({ hosts, evidence }: Weighed, { set, samples }: RackPort): boolean {
  const { interface: name = samples.interface, switch: on = samples.switch } = evidence;
  return hosts.includes(set.host) && name === samples.interface && on === samples.switch;
}

function isMostlyOf({ culprit }: Weighed, { bursts }: Counted): boolean {
  const isOwn = ({ workload, burst }: Owned): boolean =>
    isContended(burst) && (culprit === undefined ? !isNamed(workload) : workload === culprit);
  return bytesOf(bursts.filter(isOwn)) >= MIN_OWN_SHARE * bytesOf(bursts);
}

/** The workload that had nearly all of a port's bursts, if it has a name. */
function receiverOf({ bursts }: Counted): string | undefined {
  const byWorkload = [...groupBy(bursts, ({ workload }) => workload)];
  return byWorkload.find(([name, own]) => isNamed(name) && bytesOf(own) >= MIN_OWN_SHARE * bytesOf(bursts))?.[0];
}

function confirm(rack: Rack, finding: Weighed, own: Counted[]): Weighed {
  const tied = own.filter((one) => one.isTied && isMostlyOf(finding, one));
  // What the hosts counted themselves has been graded already.
  if (tied.length === 0 || (finding.strength === "confirmed" && finding.evidence.lostPackets)) return finding;
  // A confirmed contention gives advice, and a few stray discards are no ground for that.
  if (isSlight(rack, tied)) return finding;
  return { ...finding, strength: "confirmed", ...(shareLost(tied) >= HEAVY_LOSS_SHARE && { severity: "critical" }) };
}

function withDiscards(finding: Weighed, on: Counted[]): Weighed {
  const known = on.filter(({ counts }) => counts.outDiscards !== null);
  const evidence = evidenceOf(known);
  const where = known.length > 1 ? `${known.length} of these ports` : portsOf(known);
  const ports = known.length > 1 && known.length >= finding.hosts.length ? "these ports" : where;
  const sentence = evidence.switchDiscards
    ? `The switch discarded ${counted(evidence.switchDiscards, "packet")} on ${ports}, ${spanOf(known)}.${doubtOf(known)}`
    : `The switch counted no discards on ${ports}${finding.evidence.lostPackets ? ", so the packets may have been lost before it" : ""}.`;
  const message = `${finding.message.replace(NOT_MEASURED, "The hosts could not count loss")} ${sentence}`;
  return { ...finding, message, evidence: { ...finding.evidence, ...evidence } };
}

/** Tells a bad cable from a full queue, and both from a fault that is further away. */
function amendFault(finding: Weighed, on: Counted[]): Weighed {
  const evidence = evidenceOf(on);
  const [damaged, dropping] = [on.filter(isDamaged), on.filter(discardedItsLoss)];
  const figure = (count: number | null, noun: string): string[] => (count === null ? [] : [counted(count, noun)]);
  const figures = [...figure(evidence.switchDiscards, "discard"), ...figure(evidence.switchErrors, "damaged frame")];
  const message = `${finding.message} On ${portsOf(on)} the switch counted ${listed(figures)}, ${spanOf(on)}.`;
  const isClear = figures.length === 2 && hostsOf(on).length === finding.hosts.length;
  const nextStep =
    damaged.length > 0
      ? checkCables(damaged)
      : finding.kind === "nic-loss"
        ? finding.nextStep
        : dropping.length > 0
          ? `Check the queues at ${portsOf(dropping)}, and what else fills the switch's buffer.`
          : isClear
            ? "Check the error and drop counters of the rack's uplinks, then of each link toward the senders."
            : finding.nextStep;
  return { ...finding, message, nextStep, evidence: { ...finding.evidence, ...evidence } };
}

function switchDrops(rack: Rack, some: Counted[]): Weighed {
  const [first] = some as [Counted];
  const { isTied } = first;
  const receiver = receiverOf(first);
  const bursts = some.flatMap((one) => one.bursts);
  const [evidence, hosts, share] = [evidenceOf(some), hostsOf(some), shareLost(some)];
  const discards = sumBy(some, (one) => one.discards);
  const senders = mergePeers(
    bursts.flatMap(({ burst }) => burst.senders ?? []),
    ["bytes"],
  )
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, MAX_PEERS);
  const to = receiver ? ` for ${withTasks(receiver, bursts)}` : "";
  const from = senders.length > 0 ? ` from ${listed(senders.map(peerName))}` : "";
  return {
    kind: "switch-drops",
    severity: isSlight(rack, some) ? "info" : isTied && share >= HEAVY_LOSS_SHARE ? "critical" : "warning",
    strength: isTied ? "confirmed" : "overlap",
    message: `The switch discarded ${counted(discards, "packet")} on their way to ${listed(hosts)}, ${spanOf(some)}. The window has ${counted(bursts.length, "burst")}${to}${from}.${doubtOf(some)}`,
    nextStep: isTied
      ? `Pace the senders, or give ${portsOf(some)} a deeper queue.`
      : "Capture a longer window, such as --interval 5ms --buckets 10000, so that it holds more of the switch's span.",
    hosts,
    ...(isTied && receiver && { victim: receiver }),
    ...(senders.length > 0 && { senders }),
    evidence: {
      ...evidence,
      bursts: bursts.length,
      burstBytes: bytesOf(bursts),
      lostPackets: sumMeasured(bursts.map(({ burst }) => burst.lostPackets ?? null)),
    },
    bytes: discards * FULL_FRAME_BYTES,
  };
}

function portErrors(one: Counted): Weighed {
  const { set, samples } = one.port;
  const errors = one.counts.inErrors ?? 0;
  return {
    kind: "port-errors",
    severity: "warning",
    strength: "confirmed",
    message: `The switch received ${counted(errors, "damaged frame")} from ${set.host}, ${spanOf([one])}. That is a fault of the link, not a full queue.`,
    nextStep: checkCables([one]),
    hosts: [set.host],
    evidence: { interface: samples.interface, ...evidenceOf([one]) },
    bytes: errors * FULL_FRAME_BYTES,
  };
}

/** Errors on the way out say little: a switch that cuts through counts there what was damaged on another link. */
function isDamaged({ counts }: Counted): boolean {
  return (counts.inErrors ?? 0) >= MIN_FRAMES;
}

/** Far fewer discards than the host missed leave the cause elsewhere. */
function discardedItsLoss({ discards, port }: Counted): boolean {
  return discards >= Math.max(MIN_FRAMES, MIN_SEEN_SHARE * (port.lost ? sum(port.lost) : 0));
}

function checkCables(some: Counted[]): string {
  return `Check the cable and optics at ${portsOf(some)}, and that both ends have one MTU.`;
}

function evidenceOf(some: Counted[]): {
  switchDiscards: number | null;
  switchErrors: number | null;
  switchSpanUs: number;
  windowShare: number | null;
} {
  const isCompared = some.every(({ counts }) => counts.windowShare !== null);
  const sent = sumBy(some, ({ counts }) => counts.outBytes ?? 0);
  const times = (edge: "from" | "to"): number[] => some.map(({ counts }) => parseTimeUs(counts[edge]));
  return {
    switchDiscards: sumMeasured(some.map(({ counts }) => counts.outDiscards)),
    switchErrors: sumMeasured(some.map(({ counts }) => counts.inErrors)),
    switchSpanUs: Math.max(...times("to")) - Math.min(...times("from")),
    windowShare: isCompared ? Math.min(1, sumBy(some, ({ port }) => port.totals.ingressBytes ?? 0) / sent) : null,
  };
}

function spanOf(some: Counted[]): string {
  return `within ${formatDuration(Math.ceil(evidenceOf(some).switchSpanUs / 1e5) * 1e5)} around the window`;
}

/** How much of the switch's span the window speaks for. */
function doubtOf(some: Counted[]): string {
  const dropping = some.filter(({ discards }) => discards > 0);
  const { windowShare } = evidenceOf(dropping);
  const held = windowShare === null ? "" : ` The window holds ${percent(windowShare)} of that time's traffic.`;
  if (!dropping.every(({ isTied }) => isTied)) return `${held} The discards may have come outside it.`;
  const isShort = sumBy(some, ({ discards }) => discards) < MIN_SEEN_SHARE * sumBy(some, ({ seen }) => seen);
  return isShort ? `${held} The hosts missed far more, so packets may be lost elsewhere too.` : held;
}

function portsOf(some: Counted[]): string {
  return listed(some.map(({ port }) => `${port.switchSide?.port} of ${port.samples.switch}`));
}

/** Of what was sent to the ports in the switch's span. A discard is weighed as a full frame. */
function shareLost(some: Counted[]): number {
  const lostBytes = sumBy(some, ({ discards }) => discards * FULL_FRAME_BYTES);
  return lostBytes / (lostBytes + sumBy(some, ({ counts, port }) => counts.outBytes ?? port.totals.ingressBytes ?? 0));
}

function isSlight({ scope }: Rack, some: Counted[]): boolean {
  return shareLost(some) < scope.settings.thresholds.quietLossShare;
}

function bytesOf(bursts: Owned[]): number {
  return sumBy(bursts, ({ burst }) => burst.bytes);
}
