/** A burst's place and size, after the cap. `end` is its last bucket plus one. */
export interface Run {
  start: number;
  end: number;
  bytes: number;
  peakBytes: number;
}

export function lineBytesPerBucket(linkBitsPerSecond: number, intervalUs: number): number {
  return (linkBitsPerSecond * intervalUs) / 8e6;
}

/**
 * The maximal runs above half of line rate, in time order. What a bucket holds above line rate was delivered earlier
 * and seen late, so the pass runs backwards and carries it into the buckets before.
 */
export function findRuns(ingress: Uint32Array, lineBytes: number): Run[] {
  const runs: Run[] = [];
  const half = lineBytes / 2;
  for (let i = ingress.length - 1; i >= 0; i--) {
    if ((ingress[i] as number) <= half) continue;
    const end = i + 1;
    let carried = 0;
    let bytes = 0;
    let peakBytes = 0;
    for (; i >= 0; i--) {
      const offered = (ingress[i] as number) + carried;
      if (offered <= half) break;
      const capped = Math.min(offered, lineBytes);
      carried = offered - capped;
      bytes += capped;
      peakBytes = Math.max(peakBytes, capped);
    }
    runs.push({ start: i + 1, end, bytes: Math.round(bytes), peakBytes: Math.round(peakBytes) });
  }
  return runs.reverse();
}
