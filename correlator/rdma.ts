// From an RDMA port's readings to its figures. They are too coarse, and too loosely timed, to be cut into bursts.
import { compareNames } from "../base/names.ts";
import { type RdmaPort, RdmaSummary } from "../events/reports/rdma.ts";
import { isUnseen } from "../events/reports/rdma-unseen.ts";
import type { Report } from "../events/reports/report.ts";
import type { RdmaSamples, Spans } from "../events/samples/rdma.ts";
import type { SampleSet } from "../events/samples/sample-set.ts";
import { lengthUs } from "../events/samples/window.ts";
import { sum, sumBy } from "./arrays.ts";
import type { Rack } from "./rack.ts";

/** Shares of line rate. Either makes a port busy. */
const BUSY = { peak: 0.1, mean: 0.01 };
/** Where line rate is unknown. */
const ASSUMED_BITS_PER_SECOND = 1e9;
/** Where bytes are not counted. */
const BUSY_PACKETS_PER_SECOND = 100;
/** A port is quiet only where this much of the window was read. */
const MIN_READ_SHARE = 0.9;
/** Only RDMA traffic moves these. */
const SIGNS = [
  "markedPackets",
  "notificationsSent",
  "notificationsHandled",
  "outOfSequence",
  "sequenceErrors",
] as const;

type Counter = RdmaPort["counters"][string];

/** With their series. */
export function describeRdma(set: SampleSet): RdmaPort[] {
  return (set.rdma ?? []).map((port) => describe(port, set)).sort((a, b) => compareNames(a.device, b.device));
}

/** A report's field. Those that the other figures miss come first, so that a list that is cut keeps them. */
export function listRdma({ hosts }: Pick<Rack, "hosts">, withSeries: boolean): Pick<Report, "rdma"> {
  const rdma = hosts
    .flatMap(({ set }) => describeRdma(set))
    .sort((a, b) => Number(isUnseen(b)) - Number(isUnseen(a)))
    .map((port) => (withSeries ? port : RdmaSummary.parse(port)));
  return rdma.length > 0 ? { rdma } : {};
}

function describe({ counters: readings, ...head }: RdmaSamples, set: SampleSet): RdmaPort {
  const windowUs = lengthUs(set);
  const counters: RdmaPort["counters"] = {};
  for (const [name, series] of Object.entries(readings)) {
    const counter = counterOf(series, windowUs);
    if (counter.measuredUs > 0) counters[name] = counter;
  }
  const beside = set.ports.filter((port) => head.interfaces.includes(port.interface) && !port.failure);
  const overlap = beside.length > 0 ? head.overlap : "none";
  const lineBytesPerUs = (head.linkBitsPerSecond ?? ASSUMED_BITS_PER_SECOND) / 8e6;

  const [ingress, egress] = (["ingress", "egress"] as const).map((way) => {
    const [bytes, packets] = [counters[`${way}Bytes`], counters[`${way}Packets`]];
    const counter = bytes ?? packets;
    const wasRead = counter !== undefined && readUs(counter.series as Spans, windowUs) >= windowUs * MIN_READ_SHARE;
    const judge = (amount: number, busyPerUs: number): Pick<Way, "busy" | "quiet"> => ({
      busy: counter !== undefined && amount / counter.measuredUs >= busyPerUs,
      // Readings may reach far beyond the window, and all that they counted may lie within it.
      quiet: wasRead && (amount * MIN_READ_SHARE) / windowUs < busyPerUs,
    });
    if (!bytes) {
      const extra = overlap === "all" ? 0 : null;
      return { ...judge(packets?.total ?? 0, BUSY_PACKETS_PER_SECOND / 1e6), peak: null, extra };
    }
    const series = bytes.series as Spans;
    const hooked = beside.map((port) => port.series[`${way}Bytes`] ?? new Uint32Array());
    const extra = { none: bytes.total, some: Math.max(0, bytes.total - sumBy(hooked, sum)), all: 0 }[overlap];
    const mixed = overlap === "some";
    const { busy, quiet } = judge(mixed ? extra : bytes.total, BUSY.mean * lineBytesPerUs);
    const ownPeak = peakPerUs(mixed ? without(series, hooked, set) : series);
    const peak = Math.min(1, peakPerUs(series) / lineBytesPerUs);
    return { busy: busy || ownPeak >= BUSY.peak * lineBytesPerUs, quiet, peak, extra };
  }) as [Way, Way];

  const busy = ingress.busy || egress.busy || SIGNS.some((name) => counters[name]?.total);
  const peaks = head.linkBitsPerSecond ? [ingress, egress].flatMap(({ peak }) => peak ?? []) : [];
  return {
    host: set.host,
    ...head,
    overlap,
    activity: busy ? "busy" : ingress.quiet && egress.quiet ? "quiet" : "unknown",
    peakShare: peaks.length > 0 ? Math.max(...peaks) : null,
    extraIngressBytes: ingress.extra,
    extraEgressBytes: egress.extra,
    counters,
  };
}

interface Way {
  busy: boolean;
  /** The readings would have shown a busy window. */
  quiet: boolean;
  peak: number | null;
  extra: number | null;
}

function counterOf(series: Spans, windowUs: number): Counter {
  const lengths = series.values.flatMap((value, i) => (value === null ? [] : spanUs(series, i))).sort((a, b) => a - b);
  return {
    total: sumBy(series.values, (value) => value ?? 0),
    measuredUs: sumBy(lengths, Number),
    whole: readUs(series, windowUs) === windowUs,
    stepUs: lengths[lengths.length >> 1] ?? 0,
    series,
  };
}

/** How much of the window has a value. */
function readUs({ edgesUs, values }: Spans, windowUs: number): number {
  const inside = (i: number): number => Math.min(Math.max(edgesUs[i] as number, 0), windowUs);
  return values.reduce<number>((all, value, i) => (value === null ? all : all + inside(i + 1) - inside(i)), 0);
}

/** Each step less the hook's bytes of that time, give or take a bucket. One that reaches outside the window is unknown. */
function without({ edgesUs, values }: Spans, hooked: Uint32Array[], { intervalUs, buckets }: SampleSet): Spans {
  const own = values.map((value, i) => {
    const [from, to] = [(edgesUs[i] as number) / intervalUs, (edgesUs[i + 1] as number) / intervalUs];
    if (value === null || from < 0 || to > buckets) return null;
    return value - sumBy(hooked, (series) => sum(series, Math.floor(from) - 1, Math.ceil(to) + 1));
  });
  return { edgesUs, values: own };
}

function peakPerUs(series: Spans): number {
  return series.values.reduce<number>((most, value, i) => Math.max(most, (value ?? 0) / spanUs(series, i)), 0);
}

function spanUs({ edgesUs }: Spans, i: number): number {
  return (edgesUs[i + 1] as number) - (edgesUs[i] as number);
}
