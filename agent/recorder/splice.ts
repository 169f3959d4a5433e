// Cuts and joins stretches.
import { RECORDER_INTERVAL_US } from "../../events/agent/recorder.ts";
import {
  CONVERSATION_ARRAYS,
  type Conversation,
  type NicCounters,
  type PortSamples,
  type SampleSet,
} from "../../events/samples/sample-set.ts";
import { ALL_SERIES, specOf } from "../../events/samples/series.ts";
import { addSparse, type Sparse, sliceSparse, sumSparse } from "../../events/samples/sparse.ts";
import { spliceRdma } from "../rdma/spans.ts";
import { withinLimits } from "../samples.ts";
import type { Part, Place } from "./places.ts";
import { worstClock } from "./timeline.ts";

/** These are left out of a stretch in which no TCP arrived, and then stand for zeros. */
const LOSS_SERIES = ["lostPackets", "lostAcknowledgements"];

export interface Stretch extends Place {
  set: SampleSet;
}

type Bounds = Omit<Part<Place>, "place">;

/** A part of a stretch. Its conversations are already in the window's buckets, and the rest of its set is whole. */
export interface Piece extends Bounds {
  set: SampleSet;
}

/**
 * At a longer interval it shares no memory with the stretch. A busy host's minute unpacks to hundreds of megabytes, so
 * each file must be let go before the next is read.
 */
export function pieceOf(whole: SampleSet, { from, to, shift }: Bounds, intervalUs: number): Piece {
  const bounds = { from, to, shift };
  const ports = whole.ports.map((port) => {
    const series = Object.entries(port.series).map(([name, values]) => [name, values?.slice()]);
    return { ...port, series: Object.fromEntries(series) };
  });
  const tasks = whole.tasks?.map((task) => ({ ...task, ingress: new Uint32Array() })) ?? null;
  const conversations = whole.conversations?.flatMap((one) => cut(one, bounds, intervalUs / RECORDER_INTERVAL_US));
  return { ...bounds, set: { ...whole, ports, tasks, conversations } };
}

/** The pieces end to end, as one stretch whose buckets are `intervalUs` long. */
export function splice(pieces: Piece[], startUs: number, intervalUs: number): SampleSet {
  const step = intervalUs / RECORDER_INTERVAL_US;
  const sets = pieces.map(({ set }) => set);
  const buckets = pieces.reduce((ticks, { from, to }) => ticks + to - from, 0) / step;
  const { captureId, host, rack, origin, ports, addresses } = sets.at(-1) as SampleSet;
  const conversations = sets.flatMap((set) => set.conversations ?? []);
  const head = {
    ...{ captureId, host, rack, origin, addresses, startUs, intervalUs, buckets },
    clock: worstClock(sets.map(({ clock }) => clock)),
    ports: ports.map((port) => joinPort(port, pieces, step, buckets)),
    ...spliceRdma(pieces),
    ...(sets.every((set) => set.repeatsCounted) && { repeatsCounted: true as const }),
  };
  return withinLimits(
    head,
    sets.every((set) => set.tasks) ? sets.flatMap((set) => set.tasks ?? []) : null,
    conversations,
  );
}

function cut(whole: Conversation, { from, to, shift }: Bounds, step: number): Conversation[] {
  const one = { ...whole } as Required<Conversation>;
  for (const name of CONVERSATION_ARRAYS) one[name] = moved(sliceSparse(whole[name], from, to), shift, step);
  if (CONVERSATION_ARRAYS.every((name) => one[name].buckets.length === 0)) return [];
  return [{ ...one, egressBytes: sumSparse(one.egress), resentBytes: sumSparse(one.resent) }];
}

function moved(sparse: Sparse, shift: number, step: number): Sparse {
  if (sparse.buckets.length === 0) return sparse;
  const shifted = { ...sparse, buckets: sparse.buckets.map((bucket) => (bucket + shift) / step) };
  return step === 1 ? shifted : addSparse([shifted]);
}

function joinPort(last: PortSamples, pieces: Piece[], step: number, buckets: number): PortSamples {
  const all = pieces.map(({ set }) => set.ports.find((port) => port.interface === last.interface));
  const failed = all.find((port) => port?.failure);
  if (failed) return failed;
  const series: PortSamples["series"] = {};
  for (const name of ALL_SERIES) {
    const has = (port: PortSamples | undefined): boolean => port?.series[name] !== undefined;
    if (!(LOSS_SERIES.includes(name) ? all.some(has) : all.every(has))) continue;
    const joined = new Uint32Array(buckets);
    const sums = specOf(name).merge === "sum";
    for (const [index, { from, to, shift }] of pieces.entries()) {
      const values = all[index]?.series[name];
      if (!values) continue;
      if (step === 1) joined.set(values.subarray(from, to), from + shift);
      for (let tick = from; step > 1 && tick < to; tick++) {
        const bucket = Math.floor((tick + shift) / step);
        const [before, value] = [joined[bucket] as number, values[tick] as number];
        joined[bucket] = sums ? before + value : Math.max(before, value);
      }
    }
    series[name] = joined;
  }
  const losses = all.flatMap((port) => port?.loss ?? []);
  const evidence = [...new Set(losses.flatMap((loss) => loss.evidence))].sort();
  const counted = (name: keyof NicCounters): number | null =>
    all.reduce<number | null>((sum, port) => {
      const count = port?.nic?.[name] ?? null;
      return sum === null || count === null ? null : sum + count;
    }, 0);
  return {
    ...last,
    series,
    sawTcp: all.some((port) => port?.sawTcp),
    nic: { dropped: counted("dropped"), missed: counted("missed"), crcErrors: counted("crcErrors") },
    ...(all.some((port) => port?.linkDown) && { linkDown: true }),
    ...(losses.length > 0 && { loss: { exact: losses.every(({ exact }) => exact), evidence } }),
  };
}
