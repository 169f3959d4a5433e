// An RDMA port in a sample set. Its traffic passes no hook, so all that is known of it is a few counters, read over and over.
import { z } from "zod";
import { Name, Text } from "../../base/names.ts";
import { RDMA_LIMITS, type RdmaCounter } from "./rdma-counters.ts";

/** A task that held queue pairs on the port. The counters cannot say whether it used them. */
export const RdmaCandidate = z.object({
  task: Text,
  workload: Text,
  user: Text.nullable(),
  queuePairs: z.int().min(1),
});
export type RdmaCandidate = z.infer<typeof RdmaCandidate>;

export const RdmaHead = z.object({
  /** The device and its port's number, as `rdma link` gives them: mlx5_0/1. */
  device: Name,
  linkBitsPerSecond: z.number().min(1).max(1e14).nullable(),
  /** The sampled interfaces that share its link. */
  interfaces: z.array(Name).max(16),
  /** How much of its traffic is in those interfaces' bytes too: `all` in software, and `some` with IP over InfiniBand. */
  overlap: z.enum(["none", "some", "all"]),
  /** Most queue pairs first. Null where they could not be listed. */
  candidates: z.array(RdmaCandidate).max(RDMA_LIMITS.candidates).nullable(),
  /** A limit cut `candidates` short. */
  moreCandidates: z.literal(true).optional(),
});
export type RdmaHead = z.infer<typeof RdmaHead>;

/**
 * A counter's growth from each reading to the next: `values[i]` is from `edgesUs[i]` to `edgesUs[i + 1]`, and null where
 * it is unknown. The edges count from the window's start. Nothing is interpolated, so the outer two may lie outside it.
 */
export const Spans = z.object({ edgesUs: z.array(z.int()), values: z.array(z.number().nonnegative().nullable()) });
export type Spans = z.infer<typeof Spans>;

/** A counter that the device lacks is absent. */
export type RdmaSamples = RdmaHead & { counters: Partial<Record<RdmaCounter, Spans>> };

const WORD = 2 ** 32;
const UNKNOWN = WORD - 1;

/** The first edge, and then the lengths, the values' low words and their high words. 400 Gbit/s fills one word in 86 ms. */
export function packSpans({ edgesUs, values }: Spans): Uint32Array {
  const count = values.length;
  const cells = new Uint32Array(1 + 3 * count);
  cells[0] = edgesUs[0] ?? 0;
  for (const [i, value] of values.entries()) {
    cells[1 + i] = (edgesUs[i + 1] as number) - (edgesUs[i] as number);
    cells[1 + count + i] = value ?? 0;
    cells[1 + 2 * count + i] = value === null ? UNKNOWN : value / WORD;
  }
  return cells;
}

export function unpackSpans(cells: Uint32Array): Spans {
  const count = (cells.length - 1) / 3;
  if (!Number.isInteger(count)) throw new RangeError("an RDMA counter is cut short");
  const spans: Spans = { edgesUs: [(cells[0] as number) | 0], values: [] };
  for (let i = 0; i < count; i++) {
    const part = (index: number): number => cells[1 + index * count + i] as number;
    const [lengthUs, low, high] = [part(0), part(1), part(2)];
    if (lengthUs === 0) throw new RangeError("an RDMA counter is out of order");
    spans.edgesUs.push((spans.edgesUs[i] as number) + lengthUs);
    spans.values.push(high === UNKNOWN ? null : high * WORD + low);
  }
  return spans;
}

export function spanCount(ports: RdmaSamples[] = []): number {
  return ports.flatMap(({ counters }) => Object.values(counters)).reduce((sum, { values }) => sum + values.length, 0);
}
