import { sum } from "./arrays.ts";
import type { Run } from "./bursts.ts";

/** Receive offload alone can push a bucket over line rate by one 64 KB packet, and part of another. */
const OFFLOAD_BYTES = 100_000;
/** A bucket below this share of line rate is silent. */
const SILENT_SHARE = 0.002;

export interface Stall {
  /** Where the silence starts, where the spike starts, and where that ends. */
  silence: number;
  spike: number;
  end: number;
}

/** Steady traffic, then silence, then more at once than the wire can carry: it waited in the host, not the switch. */
export function findStalls(ingress: Uint32Array, lineBytes: number, runs: Run[], minBuckets: number): Stall[] {
  const silent = (i: number): boolean => (ingress[i] as number) <= lineBytes * SILENT_SHARE;
  const stalls: Stall[] = [];
  for (const run of runs) {
    for (let spike = Math.max(1, run.start); spike < run.end; spike++) {
      if (silent(spike) || !silent(spike - 1)) continue;
      // The host may wake late in a bucket, so the excess can start in the next.
      let end = spike + 1;
      while (end < run.end && (ingress[end] as number) > lineBytes) end++;
      const excess =
        sum(ingress, spike, end) - (end - spike - 1) * lineBytes - Math.min(lineBytes, ingress[spike] as number);
      if (excess < Math.max(OFFLOAD_BYTES, lineBytes / 2)) continue;
      let silence = spike - 1;
      while (silence > 0 && silent(silence - 1)) silence--;
      const length = spike - silence;
      // More than the wire could have held back means that the link is faster than it was said to be.
      if (length >= minBuckets && excess <= (length + 1) * lineBytes && wasSteady(silent, silence, length))
        stalls.push({ silence, spike, end });
    }
  }
  return stalls;
}

/** A port that is often silent for as long was merely idle. */
function wasSteady(silent: (bucket: number) => boolean, silence: number, length: number): boolean {
  let gap = 0;
  for (let i = Math.max(0, silence - 2 * length); i < silence; i++) {
    gap = silent(i) ? gap + 1 : 0;
    if (gap >= length / 2) return false;
  }
  return silence > 0;
}
