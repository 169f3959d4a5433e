import { formatIp } from "../../base/ip.ts";
import { addon } from "../addon.ts";
import type { Tap } from "../types.ts";
import { constant, offsetOf, sizeOf } from "./layout.ts";

/** Sockets' cookies count up from 1, so taps' count down. */
const FIRST_COOKIE = 0xffff_ffffn;
const THREAD_NAME_BYTES = 15;

/** Tells the programs whose each tap is. */
export class TapTable {
  readonly #map: number;
  #cookie = FIRST_COOKIE;

  constructor(map: number) {
    this.#map = map;
  }

  /** Each call makes a new owner, so no flow of the last one passes to it. */
  write({ ifindex, isMacvtap, holder }: Tap): void {
    const record = Buffer.alloc(sizeOf("tap"));
    record.writeBigUInt64LE(this.#cookie--, at("socket.cookie"));
    // Like a raw socket, it is not to be looked for in /proc/net.
    record.writeUInt32LE(1, at("socket.is_raw"));
    record.writeUInt8(Number(isMacvtap), at("is_macvtap"));
    if (holder) {
      record.writeUInt8(1, at("has_holder"));
      record.writeBigUInt64LE(holder.cgroupId, at("socket.cgroup_id"));
      record.writeBigUInt64LE(BigInt(holder.startedMs) * 1_000_000n, at("socket.note.created_ns"));
      record.writeUInt32LE(holder.uid, at("socket.note.creator.uid"));
      record.writeUInt32LE(holder.pid, at("socket.note.creator.pid"));
      record.write(holder.thread, at("socket.note.creator.name"), THREAD_NAME_BYTES);
    }
    addon().writeBatch(this.#map, Uint32Array.of(ifindex), record);
  }

  delete(ifindex: number): void {
    addon().deleteBatch(this.#map, Uint32Array.of(ifindex));
  }

  /** Those that each guest has sent from, by its tap's ifindex. */
  addresses(): Map<number, string[]> {
    const [most, recordBytes, addressBytes] = [constant("MAX_TAPS"), sizeOf("tap"), sizeOf("address")];
    const [ifindexes, records] = [new Uint32Array(most), Buffer.allocUnsafe(most * recordBytes)];
    const { count } = addon().readBatch(this.#map, ifindexes, records, new Uint32Array(1), 0);
    const addressesOf = (tap: number): string[] =>
      Array.from({ length: constant("TAP_ADDRESSES") }, (_, slot) => {
        const from = tap * recordBytes + at("addresses") + slot * addressBytes;
        return records.subarray(from, from + addressBytes);
      }).flatMap((address) => (address.some(Boolean) ? [formatIp(address)] : []));
    return new Map([...ifindexes.subarray(0, count)].map((ifindex, tap) => [ifindex, addressesOf(tap).sort()]));
  }
}

function at(field: string): number {
  return offsetOf("tap", field);
}
