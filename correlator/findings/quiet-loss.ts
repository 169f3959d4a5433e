import { UNATTRIBUTED } from "../../base/names.ts";
import { counted, listed, percent } from "../../base/wording.ts";
import { isUnseen } from "../../events/reports/rdma-unseen.ts";
import { sum, sumBy, sumMeasured } from "../arrays.ts";
import { FULL_FRAME_BYTES, type LossSpan, losers, lostBytesOf } from "../loss.ts";
import type { Rack, RackHost, RackPort } from "../rack.ts";
import { describeRdma } from "../rdma.ts";
import { hasFanIn, type Weighed } from "./harm.ts";
import { hostsOf, type Owned } from "./owners.ts";

/** Losses within one slot are one event. */
const SLOT_US = 10_000;
const MIN_EVENTS = 5;
/** What a burst lost at its tail shows only after a timeout, perhaps more than once, and may then be dated outside it. */
const LATE_EVENTS_PER_BURST = 3;
/** A NIC drops the odd frame of an unknown protocol. Its counters agree where they reach this share of the events. */
const MIN_NIC_SHARE = 0.25;
/** Loss in bursts is the NIC's too, where the frames that it missed or found corrupt are this share of all its loss. */
const MIN_NIC_BYTES_SHARE = 0.5;

/** A port's loss outside its bursts and their repair windows. */
export interface QuietLoss {
  port: RackPort;
  /** The workload that lost the most on it or, where that is unknown, that received the most. */
  workload: string;
  /** The buckets that its figures cover. */
  spans: LossSpan[];
  /** The first bucket of each event. */
  buckets: number[];
  lostBytes: number;
  /** Of what the port received while quiet. */
  share: number;
  utilisation: number;
  /** The NIC accounts for the loss in bursts as well, so the figures cover the whole window. */
  withBursts: boolean;
  nicAgrees: boolean;
  /** Too much and too frequent to be TCP's own noise, or late repairs of the port's bursts. */
  faulty: boolean;
}

export function quietLossOf(rack: Rack, host: RackHost, port: RackPort, owned: Owned[]): QuietLoss | undefined {
  const series = lostBytesOf(port.samples);
  const allBytes = series ? sum(series) : 0;
  if (!series || allBytes === 0) return undefined;
  const quiet = lossOf(rack, host, port, series, owned, false);
  const { missed, crcErrors } = port.samples.nic ?? {};
  const nicBytes = ((missed ?? 0) + (crcErrors ?? 0)) * FULL_FRAME_BYTES;
  if (quiet?.faulty || nicBytes < allBytes * MIN_NIC_BYTES_SHARE) return quiet;
  // A port that is never quiet can have a bad cable too, and no workload is to blame for that.
  const whole = lossOf(rack, host, port, series, [], true);
  return whole?.faulty && whole.nicAgrees ? whole : quiet;
}

function lossOf(
  rack: Rack,
  host: RackHost,
  port: RackPort,
  series: Uint32Array,
  owned: Owned[],
  withBursts: boolean,
): QuietLoss | undefined {
  const { thresholds } = rack.scope.settings;
  const slotBuckets = Math.ceil(SLOT_US / rack.scope.window.intervalUs);
  const buckets: number[] = [];
  const spans: LossSpan[] = [];
  let [lostBytes, quietBytes, quietBuckets, from] = [0, 0, 0, 0];
  for (const { start, end } of [...(withBursts ? [] : port.runs), { start: series.length, end: 0 }]) {
    for (let i = from; i < start; i++) {
      if (series[i] === 0) continue;
      lostBytes += series[i] as number;
      if (i >= (buckets.at(-1) ?? -Infinity) + slotBuckets) buckets.push(i);
    }
    if (from < start) spans.push({ conversations: port.conversations, start: from, end: start });
    quietBytes += sum(port.ingress, from, start);
    quietBuckets += Math.max(0, start - from);
    from = end + rack.repairBuckets;
  }
  if (buckets.length === 0) return undefined;
  const { dropped, missed, crcErrors } = port.samples.nic ?? {};
  const least = Math.max(3, buckets.length * MIN_NIC_SHARE);
  const nicAgrees = (dropped ?? 0) + (missed ?? 0) + (crcErrors ?? 0) >= least;
  const share = Math.min(1, lostBytes / Math.max(1, quietBytes));

  const overran = (one: Owned): boolean =>
    one.port === port &&
    one.burst.peakBytes >= 0.9 * port.lineBytes &&
    (one.burst.lossy ||
      (one.burst.ecnBytes ?? 0) > 0 ||
      (one.burst.maxContention ?? 0) >= 2 ||
      hasFanIn(one, thresholds));
  const crcAgrees = (crcErrors ?? 0) >= least;
  const late = crcAgrees ? 0 : owned.filter(overran).length * LATE_EVENTS_PER_BURST;
  const slots = quietBuckets / slotBuckets;
  const faulty =
    buckets.length >= MIN_EVENTS + Math.min(late, slots / 2) &&
    (crcAgrees || share >= thresholds.quietLossShare / (nicAgrees ? 10 : 1));
  const [top] = host.tasks.toSorted((a, b) => b.ingressBytes - a.ingressBytes);
  const utilisation = quietBytes / (quietBuckets * port.lineBytes);
  return {
    port,
    workload: losers(spans, rack.workloadOf)[0]?.[0] ?? top?.workload ?? UNATTRIBUTED,
    spans,
    buckets,
    lostBytes,
    share,
    utilisation,
    withBursts,
    nicAgrees,
    faulty,
  };
}

/** One finding for each faulty NIC, and one for all the ports whose loss is on the way to them. */
export function describeQuietLoss(losses: QuietLoss[]): Weighed[] {
  const paths = losses.filter((loss) => !loss.nicAgrees);
  const shared = paths.filter(sharesWithRdma);
  const alone = paths.filter((loss) => !shared.includes(loss));
  return [
    ...losses.filter((loss) => loss.nicAgrees).map(nicLoss),
    ...(alone.length > 0 ? [pathLoss(alone)] : []),
    ...(shared.length > 0 ? [lossBesideRdma(shared)] : []),
  ];
}

function sharesWithRdma({ port: { set, samples } }: QuietLoss): boolean {
  return describeRdma(set).some((rdma) => isUnseen(rdma) && rdma.interfaces.includes(samples.interface));
}

/** The port only looks quiet, so the path may be sound. */
function lossBesideRdma(losses: QuietLoss[]): Weighed {
  return {
    ...pathLoss(losses),
    message: `${common(losses).message} That utilisation leaves out RDMA on the same link, which may have filled the switch's queue.`,
    nextStep:
      "Compare the loss with the RDMA port's row and its candidates, and then check the switch port's counters.",
  };
}

function nicLoss(loss: QuietLoss): Weighed {
  const { set, samples } = loss.port;
  const { dropped = null, missed = null, crcErrors = null } = samples.nic ?? {};
  const counters = [
    crcErrors ? counted(crcErrors, "CRC error") : [],
    missed ? counted(missed, "missed packet") : [],
    dropped ? counted(dropped, "drop") : [],
  ].flat();
  const shared = common([loss]);
  return {
    ...shared,
    kind: "nic-loss",
    severity: "critical",
    message: `${shared.message} Its NIC agrees, with ${listed(counters)}: the fault is the NIC's, not the switch buffer's.`,
    nextStep: crcErrors
      ? `Check or replace the cable and optics of ${samples.interface} on ${set.host}.`
      : `Check the ring size, driver and firmware of ${samples.interface} on ${set.host} (ethtool -S and -g).`,
    evidence: { ...shared.evidence, interface: samples.interface, dropped, missed, crcErrors },
  };
}

function pathLoss(losses: QuietLoss[]): Weighed {
  const shared = common(losses);
  const nicChecked = losses.every(({ port }) => sumMeasured(Object.values(port.samples.nic ?? {})) !== null);
  const nic = nicChecked
    ? "NIC counters do not account for it, so look at the path"
    : "NIC counters were not read, so it is the path or the NIC";
  return {
    ...shared,
    kind: "path-loss",
    severity: "warning",
    message: `${shared.message} ${nic}.`,
    nextStep: `Check the error and drop counters of ${losses.length > 1 ? "the rack's uplinks" : "its switch port"}, then of each link toward the senders.`,
    evidence: { ...shared.evidence, nicChecked },
  };
}

function common(losses: QuietLoss[]): Pick<Weighed, "strength" | "message" | "hosts" | "evidence" | "bytes" | "spans"> {
  const hosts = hostsOf(losses);
  const share = sumBy(losses, (loss) => loss.share) / losses.length;
  const utilisation = sumBy(losses, (loss) => loss.utilisation) / losses.length;
  const lostBytes = sumBy(losses, (loss) => loss.lostBytes);
  const when = losses.some((loss) => loss.withBursts) ? "" : "outside bursts, ";
  const packetsOf = ({ port: { lost }, spans }: QuietLoss): number =>
    sumBy(spans, ({ start, end }) => (lost ? sum(lost, start, end) : 0));
  const lostPackets = losses.every(({ port }) => port.lost) ? sumBy(losses, packetsOf) : null;
  const total = (counter: keyof RackPort["totals"]): number => sumBy(losses, ({ port }) => port.totals[counter] ?? 0);
  const amount =
    lostPackets === null
      ? `${percent(share)} of the bytes were retransmits`
      : `${counted(lostPackets, "packet")} never came, about ${percent(share)} of the traffic`;
  return {
    strength: "confirmed",
    message: `${listed(hosts)} ${hosts.length > 1 ? "lose" : "loses"} packets at ${percent(utilisation)} utilisation: ${when}${amount}.`,
    hosts,
    evidence: {
      utilisation,
      lostPackets,
      lossShare: share,
      retransmitShare: lostPackets === null ? share : total("ingressRetransmitBytes") / total("ingressBytes"),
      retransmitBytes: lostPackets === null ? lostBytes : total("ingressRetransmitBytes"),
      lossEvents: sumBy(losses, (loss) => loss.buckets.length),
    },
    bytes: lostBytes,
    spans: losses.flatMap(({ spans }) => spans),
  };
}
