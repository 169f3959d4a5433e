import { LIMITS } from "../../base/limits.ts";

/** A series that is mostly zero. `buckets` ascends with no repeats, and `values[i]` belongs to `buckets[i]`. */
export interface Sparse {
  buckets: Uint32Array;
  values: Uint32Array;
}

const MAX_CELL = 0xffff_ffff;
const EMPTY: Sparse = { buckets: new Uint32Array(), values: new Uint32Array() };

/** All zero between calls. */
const scratch = new Float64Array(LIMITS.maxBuckets);

/** From `[bucket, value]` pairs in any order. Pairs of one bucket add up, and only sums above 0 and before `end` are kept. */
export function sparseOf(
  pairs: Iterable<readonly [bucket: number, value: number]> = [],
  end: number = LIMITS.maxBuckets,
): Sparse {
  return sparseOfFlat([...pairs].flat(), end);
}

/** The same, from buckets and values in turn. */
export function sparseOfFlat(pairs: readonly number[], end: number): Sparse {
  let [from, to] = [end, 0];
  for (let at = 0; at < pairs.length; at += 2) {
    const bucket = pairs[at] as number;
    if (!(bucket >= 0 && bucket < end)) continue;
    (scratch[bucket] as number) += pairs[at + 1] as number;
    from = Math.min(from, bucket);
    to = Math.max(to, bucket + 1);
  }
  const sparse = toSparse(scratch, from, to);
  scratch.fill(0, from, to);
  return sparse;
}

export function* sparseEntries({ buckets, values }: Sparse): Generator<[bucket: number, value: number]> {
  for (let i = 0; i < buckets.length; i++) yield [buckets[i] as number, values[i] as number];
}

export function toSparse(dense: ArrayLike<number>, from = 0, to: number = dense.length): Sparse {
  let count = 0;
  for (let bucket = from; bucket < to; bucket++) if ((dense[bucket] as number) > 0) count++;
  if (count === 0) return EMPTY;
  const [buckets, values] = [new Uint32Array(count), new Uint32Array(count)];
  for (let bucket = from, at = 0; at < count; bucket++) {
    if (!((dense[bucket] as number) > 0)) continue;
    buckets[at] = bucket;
    values[at++] = Math.min(dense[bucket] as number, MAX_CELL);
  }
  return { buckets, values };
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
