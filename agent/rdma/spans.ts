// Cuts, joins and coarsens the readings of RDMA ports. No reading is ever split, so every total is one that a device gave.
import { compareNames } from "../../base/names.ts";
import { groupBy } from "../../correlator/arrays.ts";
import {
  type RdmaCandidate,
  type RdmaHead,
  type RdmaSamples,
  type Spans,
  spanCount,
} from "../../events/samples/rdma.ts";
import { RDMA_COUNTERS, RDMA_LIMITS } from "../../events/samples/rdma-counters.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";

/** A reading this far outside a window, as after a suspend, says nothing of it. */
const MAX_REACH_US = 30_000_000;

/** The spans that touch the time from `fromUs` up to `toUs`, with `zeroUs` as their time 0. */
export function cutSpans({ edgesUs, values }: Spans, fromUs: number, toUs: number, zeroUs = fromUs): Spans {
  let first = Math.max(
    0,
    edgesUs.findLastIndex((edge) => edge <= fromUs),
  );
  let end = Math.min(values.length, edgesUs.findLastIndex((edge) => edge < toUs) + 1);
  if ((edgesUs[first] as number) < fromUs - MAX_REACH_US) first++;
  if ((edgesUs[end] as number) > toUs + MAX_REACH_US) end--;
  if (first >= end) return { edgesUs: [0], values: [] };
  return { edgesUs: edgesUs.slice(first, end + 1).map((edge) => edge - zeroUs), values: values.slice(first, end) };
}

/** The RDMA ports of pieces of sample sets, end to end. `from` and `to` are buckets. */
export function spliceRdma(pieces: { set: SampleSet; from: number; to: number }[]): Pick<SampleSet, "rdma"> {
  let doneUs = 0;
  const all = pieces.flatMap(({ set, from, to }) => {
    const [fromUs, toUs] = [from * set.intervalUs, to * set.intervalUs];
    const zeroUs = fromUs - doneUs;
    doneUs += toUs - fromUs;
    return (set.rdma ?? []).map((port) => ({ port, cut: (spans: Spans) => cutSpans(spans, fromUs, toUs, zeroUs) }));
  });
  const rdma = Array.from(groupBy(all, ({ port }) => port.device).values(), (parts): RdmaSamples => {
    const counters = RDMA_COUNTERS.flatMap((name) => {
      const own = parts.flatMap(({ port, cut }) => (port.counters[name] ? cut(port.counters[name]) : []));
      return own.length > 0 ? [[name, joinSpans(own)]] : [];
    });
    const ports = parts.map(({ port }) => port);
    return {
      ...(ports.at(-1) as RdmaSamples),
      ...mergeCandidates(ports.toReversed()),
      counters: Object.fromEntries(counters),
    };
  });
  return rdma.length > 0 ? { rdma: withinSpanLimit(rdma.slice(0, RDMA_LIMITS.ports)) } : {};
}

export type Candidates = Pick<RdmaHead, "candidates" | "moreCandidates">;

/** Each task once, with the most queue pairs that it held at one time. Among equals, the first list names it. */
export function mergeCandidates(lists: Candidates[]): Candidates {
  if (lists.every(({ candidates }) => candidates === null)) return { candidates: null };
  const ranked = lists
    .flatMap(({ candidates }) => candidates ?? [])
    .sort((a, b) => b.queuePairs - a.queuePairs || compareNames(a.task, b.task));
  const all = Array.from(groupBy(ranked, ({ task }) => task).values(), ([most]) => most as RdmaCandidate);
  const more = all.length > RDMA_LIMITS.candidates || lists.some(({ moreCandidates }) => moreCandidates);
  return { candidates: all.slice(0, RDMA_LIMITS.candidates), ...(more && { moreCandidates: true }) };
}

/** Joins neighbouring spans of the longest counters until all fit a sample set. */
export function withinSpanLimit(ports: RdmaSamples[]): RdmaSamples[] {
  let fitted = ports;
  for (let most: number = RDMA_LIMITS.spans; spanCount(fitted) > RDMA_LIMITS.spans; most = Math.floor(most * 0.8)) {
    fitted = ports.map((port) => {
      const counters = Object.entries(port.counters).map(([name, spans]) => [name, coarsen(spans, most)]);
      return { ...port, counters: Object.fromEntries(counters) };
    });
  }
  return fitted;
}

function coarsen(spans: Spans, most: number): Spans {
  const { edgesUs, values } = spans;
  const step = Math.ceil(values.length / most);
  if (step <= 1) return spans;
  const joined: Spans = { edgesUs: edgesUs.slice(0, 1), values: [] };
  for (let from = 0; from < values.length; from += step) {
    const own = values.slice(from, from + step);
    joined.edgesUs.push(edgesUs[from + own.length] as number);
    joined.values.push(own.reduce((sum, value) => (sum === null || value === null ? null : sum + value)));
  }
  return joined;
}

/** A span across the border of two pieces is in both. The recorder steers its clock, so its edges may differ a little. */
function joinSpans(parts: Spans[]): Spans {
  const joined: Spans = { edgesUs: [], values: [] };
  for (const { edgesUs, values } of parts) {
    for (const [i, value] of values.entries()) {
      const [fromUs, toUs] = [edgesUs[i] as number, edgesUs[i + 1] as number];
      const endUs = joined.edgesUs.at(-1);
      if (endUs !== undefined && (fromUs + toUs) / 2 <= endUs) continue;
      const isGap = endUs !== undefined && fromUs - endUs > (toUs - fromUs) / 2;
      if (isGap) joined.values.push(null);
      if (isGap || endUs === undefined) joined.edgesUs.push(fromUs);
      joined.edgesUs.push(toUs);
      joined.values.push(value);
    }
  }
  return joined.values.length > 0 ? joined : { edgesUs: [0], values: [] };
}
