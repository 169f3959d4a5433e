import { LIMITS } from "../../base/limits.ts";

/** A series that is mostly zero. `buckets` ascends with no repeats, and `values[i]` belongs to `buckets[i]`. */
export interface Sparse {
  buckets: Uint32Array;
  values: Uint32Array;
}

const MAX_CELL = 0xffff_ffff;
const EMPTY: Sparse = { buckets: new Uint32Array(), values: new Uint32Array() };

/** From `[bucket, value]` pairs in any order. Pairs of one bucket add up, and only sums above 0 and before `end` are kept. */
export function sparseOf(
  pairs: Iterable<readonly [bucket: number, value: number]> = [],
  end: number = LIMITS.maxBuckets,
): Sparse {
  let sums: Float64Array | undefined;
  for (const [bucket, value] of pairs) {
    sums ??= new Float64Array(end);
    if (bucket < end) (sums[bucket] as number) += value;
  }
  return toSparse(sums ?? []);
}

export function* sparseEntries({ buckets, values }: Sparse): Generator<[bucket: number, value: number]> {
  for (let i = 0; i < buckets.length; i++) yield [buckets[i] as number, values[i] as number];
}

export function toSparse(dense: ArrayLike<number>): Sparse {
  const used: number[] = [];
  for (let i = 0; i < dense.length; i++) if ((dense[i] as number) > 0) used.push(i);
  if (used.length === 0) return EMPTY;
  const buckets = Uint32Array.from(used);
  return { buckets, values: buckets.map((bucket) => Math.min(dense[bucket] as number, MAX_CELL)) };
}

export function toDense(sparse: Sparse, length: number): Uint32Array {
  const dense = new Uint32Array(length);
  for (const [bucket, value] of sparseEntries(sparse)) dense[bucket] = value;
  return dense;
}

export function addSparse(parts: readonly Sparse[]): Sparse {
  const sums = new Float64Array(parts.reduce((end, { buckets }) => Math.max(end, (buckets.at(-1) ?? -1) + 1), 0));
  for (const { buckets, values } of parts) {
    for (let i = 0; i < buckets.length; i++) (sums[buckets[i] as number] as number) += values[i] as number;
  }
  return toSparse(sums);
}

/** The sum of buckets `from` up to, but not including, `to`. */
export function sumSparse({ buckets, values }: Sparse, from = 0, to = Number.POSITIVE_INFINITY): number {
  let total = 0;
  for (let i = placeOf(buckets, from); i < buckets.length && (buckets[i] as number) < to; i++)
    total += values[i] as number;
  return total;
}

/** Buckets `from` up to, but not including, `to`. It shares the memory of the whole. */
export function sliceSparse(whole: Sparse | undefined, from: number, to: number): Sparse {
  if (!whole?.buckets.length) return EMPTY;
  const [first, end] = [placeOf(whole.buckets, from), placeOf(whole.buckets, to)];
  return { buckets: whole.buckets.subarray(first, end), values: whole.values.subarray(first, end) };
}

/** The first place whose bucket is `bucket` or later. */
function placeOf(buckets: Uint32Array, bucket: number): number {
  let low = 0;
  for (let high = buckets.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((buckets[middle] as number) < bucket) low = middle + 1;
    else high = middle;
  }
  return low;
}
