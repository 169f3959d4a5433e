// Mirrors state.h and slots.h.
import { KERNEL_SERVICES } from "../types.ts";
import type { LedgerOwner } from "./types.ts";

export const SITES = 512;
export const SLOTS = 2048;
export const OWNER_BYTES = 208;
const CGROUP_LEVELS = 16;

/** Byte offsets in `state`. */
export const STATE = { sitesGeneration: 0, peersGeneration: 8, rootCgroupId: 16, link: 24, epoch: 32, nextSlot: 64 };

/** Reads a struct owner. */
export function decodeOwner(record: Buffer): { site: number; owner: LedgerOwner } {
  const site = record.readUInt32LE(48);
  const service = KERNEL_SERVICES[record.readUInt32LE(52) - 1];
  if (service) return { site, owner: { kind: "kernel", service } };

  const cgroupId = record.readBigUInt64LE(32);
  const cookie = record.readBigUInt64LE(40);
  const ancestorIds: bigint[] = [];
  for (let level = 0; level < CGROUP_LEVELS; level++) {
    const id = record.readBigUInt64LE(80 + level * 8);
    if (id === 0n || id === cgroupId) break;
    ancestorIds.unshift(id);
  }
  const socket = {
    cookie,
    peerWord: record.readUInt32LE(64),
    localPort: record.readUInt16LE(68),
    remotePort: record.readUInt16LE(70),
    protocol: record.readUInt32LE(72),
    weight: record.readUInt32LE(76),
  };
  const owner: LedgerOwner = {
    kind: "socket",
    cgroupId,
    ancestorIds,
    uid: record.readUInt32LE(0),
    pid: record.readUInt32LE(4),
    thread: record.toString("utf8", 8, 24).split("\0", 1)[0] ?? "",
    netns: Number(record.readBigUInt64LE(24)),
    createdMs: Number(record.readBigUInt64LE(56) / 1_000_000n),
    socket: cookie === 0n ? null : socket,
  };
  return { site, owner };
}
