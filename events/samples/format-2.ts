// The head is deflated JSON, and its `arrays` describe those that follow, in order. A reader skips an array whose
// owner, name or layout it does not know, so a new series needs no new format.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { z } from "zod";
import { decodeJson, encodeJson, quick } from "../../base/json.ts";
import { checkLength, MAX_CELLS, type SampleFormat } from "./envelope.ts";
import { packSpans, type RdmaSamples, unpackSpans } from "./rdma.ts";
import { isRdmaCounter } from "./rdma-counters.ts";
import { CONVERSATION_ARRAYS, type Conversation, type PortSamples, SampleHead, type SampleSet } from "./sample-set.ts";
import { ALL_SERIES, isSeries } from "./series.ts";
import { type Sparse, sparseOf, toDense, toSparse } from "./sparse.ts";

const MAX_HEAD_BYTES = 4_000_000;

const ArrayHead = z.object({
  /** The head's list that holds its owner, and the owner's place there. */
  of: z.string(),
  at: z.int().nonnegative(),
  name: z.string(),
  /**
   * `dense` has a cell for every `step` buckets. `sparse` has the distance to each bucket that is not 0 from the one
   * before, and then their values. `spans` is off the grid: see `packSpans`.
   */
  layout: z.string(),
  step: z.int().positive().optional(),
  cells: z.int().nonnegative(),
});
type ArrayHead = z.infer<typeof ArrayHead>;

const Head = SampleHead.extend({
  arrays: z
    .array(ArrayHead)
    .refine((arrays) => arrays.reduce((sum, { cells }) => sum + cells, 0) <= MAX_CELLS, "are too long"),
});

/** The rest is dropped unchecked, since checking it would be most of the work. */
const PortsHead = z.preprocess((head: z.input<typeof Head>) => {
  const arrays = head.arrays.slice(0, head.arrays.findLastIndex(({ of }) => of === "ports" || of === "rdma") + 1);
  return { ...head, tasks: null, conversations: undefined, arrays };
}, Head);

export const FORMAT_2: SampleFormat = {
  write(set) {
    const heads: ArrayHead[] = [];
    const arrays: Uint32Array[] = [];
    const add = (head: Omit<ArrayHead, "cells">, cells: Uint32Array): void => {
      heads.push({ ...head, cells: cells.length });
      arrays.push(cells);
    };
    const dense = (of: string, at: number, name: string, cells: Uint32Array, step?: number): void =>
      add({ of, at, name, layout: "dense", step }, checkLength(cells, Math.ceil(set.buckets / (step ?? 1))));
    for (const [at, { series, coarse }] of set.ports.entries()) {
      for (const name of ALL_SERIES) {
        if (series[name]) dense("ports", at, name, series[name]);
        else if (coarse?.[name]) dense("ports", at, name, coarse[name].values, coarse[name].step);
      }
    }
    for (const [at, { counters }] of (set.rdma ?? []).entries()) {
      for (const [name, spans] of Object.entries(counters))
        add({ of: "rdma", at, name, layout: "spans" }, packSpans(spans));
    }
    for (const [at, task] of (set.tasks ?? []).entries()) {
      if (task.ingress.length > 0) dense("tasks", at, "ingress", task.ingress);
    }
    for (const [at, conversation] of (set.conversations ?? []).entries()) {
      for (const name of CONVERSATION_ARRAYS) {
        const array = conversation[name];
        if (array?.buckets.length) add({ of: "conversations", at, name, layout: "sparse" }, packSparse(array));
      }
    }
    return { head: deflateRawSync(encodeJson({ ...quick(SampleHead).parse(set), arrays: heads })), arrays };
  },

  read(bytes, portsOnly) {
    const json = inflateRawSync(bytes, { maxOutputLength: MAX_HEAD_BYTES });
    const { arrays: heads, ...head } = decodeJson(portsOnly ? PortsHead : Head, json);
    return { head, lengths: heads.map(({ cells }) => cells), finish: (arrays) => assemble(head, heads, arrays) };
  },
};

function assemble(
  { conversations, rdma: rdmaHeads, ...head }: SampleHead,
  heads: ArrayHead[],
  arrays: Uint32Array[],
): SampleSet {
  const { buckets } = head;
  const ports = head.ports.map((port): PortSamples => ({ ...port, series: {} }));
  const ingress = new Map<number, Uint32Array>();
  const talks = conversations?.map((one): Conversation => ({ ...one, ingress: sparseOf(), lost: sparseOf() }));
  const rdma = rdmaHeads?.map((port): RdmaSamples => ({ ...port, counters: {} }));
  for (const [index, { of, at, name, layout, step = 1 }] of heads.entries()) {
    const cells = arrays[index] as Uint32Array;
    if (of === "rdma" && layout === "spans" && rdma?.[at] && isRdmaCounter(name))
      rdma[at].counters[name] = unpackSpans(cells);
    if (layout !== "dense" && layout !== "sparse") continue;
    const length = Math.ceil(buckets / step);
    const dense = (): Uint32Array =>
      layout === "dense" ? checkLength(cells, length) : toDense(unpackSparse(cells, length), length);
    const [port, talk] = [ports[at], talks?.[at]];
    const known = CONVERSATION_ARRAYS.find((one) => one === name);
    if (of === "ports" && port && isSeries(name)) {
      if (step === 1) port.series[name] = dense();
      else port.coarse = { ...port.coarse, [name]: { step, values: dense() } };
    } else if (step > 1) continue;
    else if (of === "tasks" && name === "ingress" && head.tasks?.[at]) ingress.set(at, dense());
    else if (of === "conversations" && talk && known) {
      talk[known] = layout === "sparse" ? unpackSparse(cells, buckets) : toSparse(dense());
    }
  }
  const tasks = head.tasks?.map((task, at) => ({ ...task, ingress: ingress.get(at) ?? new Uint32Array(buckets) }));
  return { ...head, ports, tasks: tasks ?? null, ...(talks && { conversations: talks }), ...(rdma && { rdma }) };
}

function packSparse({ buckets, values }: Sparse): Uint32Array {
  const cells = new Uint32Array(buckets.length * 2);
  cells.set(buckets.map((bucket, i) => bucket - (buckets[i - 1] ?? 0)));
  cells.set(values, buckets.length);
  return cells;
}

function unpackSparse(cells: Uint32Array, length: number): Sparse {
  const count = cells.length / 2;
  let bucket = 0;
  const buckets = cells.subarray(0, count).map((distance, i) => {
    bucket += distance;
    if (bucket >= length || (i > 0 && distance === 0)) throw new RangeError("a sparse array is out of order");
    return bucket;
  });
  return { buckets, values: checkLength(cells.subarray(count), count) };
}
