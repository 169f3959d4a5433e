import { randomBytes } from "node:crypto";
import { isIP } from "node:net";
import { addon } from "./addon.ts";
import { KernelError } from "./types.ts";

/** The size of a PREFIX_TABLE in include/prefixes.h, less the entry that parts IPv4 from IPv6. */
const MAX_PREFIXES = 32_767;
const IPV4_MAPPED_BITS = 96;

/** `value` is from 0 to 65,535. An address that matches no prefix reads as 0. */
export interface PrefixEntry {
  prefix: string;
  value: number;
}

/** Keeps a PREFIX_TABLE equal to a list of prefixes. */
export class PrefixTable {
  readonly #map: number;
  /** By key, in hex. */
  #written: Map<string, number> = new Map();
  #source: string | undefined;
  #generation = 0n;

  constructor(map: number) {
    this.#map = map;
  }

  /** Returns the generation, never 0, that programs must now pass to `match_prefix`. Of equal prefixes the last wins. */
  write(entries: PrefixEntry[]): bigint {
    const source = JSON.stringify(entries);
    if (source === this.#source) return this.#generation;
    if (entries.length > MAX_PREFIXES) {
      const message = `${entries.length} prefixes are too many for the kernel's table.`;
      throw new KernelError("bad-prefix", message, `Aggregate them into at most ${MAX_PREFIXES}.`);
    }
    // IPv4 lives inside ::/0, and must not inherit its value.
    const wanted = new Map([{ prefix: "0.0.0.0/0", value: 0 }, ...entries].map((it) => [keyOf(it.prefix), it.value]));
    const gone = [...this.#written.keys()].filter((key) => !wanted.has(key));
    if (gone.length > 0) addon().deleteBatch(this.#map, Buffer.from(gone.join(""), "hex"));
    addon().writeBatch(this.#map, Buffer.from([...wanted.keys()].join(""), "hex"), Uint16Array.from(wanted.values()));
    this.#written = wanted;
    this.#source = source;
    this.#generation = randomBytes(8).readBigUInt64LE() | 1n;
    return this.#generation;
  }
}

/** A struct prefix, in hex, with the bits past its length cleared. A bare address is a prefix of full length. */
function keyOf(prefix: string): string {
  const [, address = "", length] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(prefix) ?? [];
  const family = isIP(address);
  const bits = length === undefined ? 128 : Number(length) + (family === 4 ? IPV4_MAPPED_BITS : 0);
  if (family === 0 || bits > 128) {
    const message = `${JSON.stringify(prefix)} is not an IP prefix.`;
    throw new KernelError("bad-prefix", message, "Write it like 10.1.0.0/16 or fd00:1::/32.");
  }
  const spare = BigInt(128 - bits);
  const network = (BigInt(`0x${hexOf(family === 4 ? `::ffff:${address}` : address)}`) >> spare) << spare;
  return bits.toString(16).padStart(2, "0").padEnd(8, "0") + network.toString(16).padStart(32, "0");
}

function hexOf(ipv6: string): string {
  const groupHex = (group: string): string =>
    group.includes(".") ? Buffer.from(group.split(".").map(Number)).toString("hex") : group.padStart(4, "0");
  const [head = "", tail = ""] = ipv6.split("::").map((half) => half.split(":").filter(Boolean).map(groupHex).join(""));
  return head + tail.padStart(32 - head.length, "0");
}
