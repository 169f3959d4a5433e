// The structs and sizes of the headers in this folder.
import type { Link } from "../links.ts";
import type { KernelWindow } from "../types.ts";

export const MAX_PORTS = 16;
export const DEFAULT_BUCKETS = 2000;
export const MAX_BUCKETS = 10_000;
const RECIPROCAL_SHIFT = 50n;

/** struct bucket, in 32-bit words. */
export const BUCKET = {
  words: 12,
  counters: [
    "ingressBytes",
    "ingressRetransmitBytes",
    "ingressCrossSiteBytes",
    "egressBytes",
    "egressRetransmitBytes",
    "egressCrossSiteBytes",
    "ingressEcnBytes",
  ],
  ingressFlags: 7,
  flows: 8,
  flowWords: 4,
} as const;
export const PACKET_TCP = 4;

export const SLOTS = 256;
/** struct tally, in 32-bit words. */
export const TALLY = { words: 4, bucket: 0, ingressBytes: 1, egressLow: 2, egressHigh: 3 } as const;
/** struct owner, in 64-bit words. */
export const OWNER = { words: 18, cgroupId: 0, uid: 1, lineage: 2 } as const;

export interface WindowState {
  links: Link[];
  peersGeneration: bigint;
  crossSiteGeneration: bigint;
  rootCgroupId: bigint;
}

/** struct window. */
export function encodeWindow({ startNs, intervalUs, buckets }: KernelWindow, state: WindowState): Buffer {
  const intervalNs = BigInt(intervalUs) * 1000n;
  const bytes = Buffer.alloc(56 + 8 * MAX_PORTS);
  bytes.writeBigInt64LE(startNs, 0);
  bytes.writeBigUInt64LE(intervalNs * BigInt(buckets), 8);
  bytes.writeBigUInt64LE(((1n << RECIPROCAL_SHIFT) + intervalNs - 1n) / intervalNs, 16);
  bytes.writeBigUInt64LE(state.peersGeneration, 24);
  bytes.writeBigUInt64LE(state.crossSiteGeneration, 32);
  bytes.writeBigUInt64LE(state.rootCgroupId, 40);
  bytes.writeUInt32LE(Math.max(...state.links.map((link) => link.mtuBytes)), 48);
  state.links.forEach((link, port) => {
    bytes.writeUInt32LE(link.ifindex, 56 + 8 * port);
    bytes.writeUInt32LE(link.headerBytes, 60 + 8 * port);
  });
  return bytes;
}
