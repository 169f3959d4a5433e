import { randomBytes } from "node:crypto";
import { ipBytes, parseNetwork } from "../base/ip.ts";
import { addon, hasErrno } from "./addon.ts";
import { KernelError } from "./types.ts";

/** Half of a PREFIX_TABLE in include/prefixes.h, as each may split a block. One more parts IPv4 from IPv6. */
const MAX_PREFIXES = 32_767;
const IPV4_MAPPED_BITS = 96;
const KIND_PREFIX = 0;
const IPV4_BLOCK = { kind: 1, bits: IPV4_MAPPED_BITS + 24 };
const IPV6_BLOCK = { kind: 2, bits: 64 };

/** `value` is from 0 to 65,534. An address that matches no prefix reads as 0. */
export interface PrefixEntry {
  prefix: string;
  value: number;
}

/** Keeps a PREFIX_TABLE equal to a list of prefixes. */
export class PrefixTable {
  readonly #map: number;
  /** The keys, in hex, that may be in the table: a write can fail half way, as under a memory limit. */
  #written: string[] = [];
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
    const all = [{ prefix: "0.0.0.0/0", value: 0 }, ...entries];
    const wanted = new Map(all.flatMap(({ prefix, value }) => keysOf(prefix).map((key) => [key, value])));
    this.#source = undefined;
    for (const key of this.#written) if (!wanted.has(key)) this.#remove(key);
    this.#written = [...wanted.keys()];
    addon().writeBatch(this.#map, Buffer.from(this.#written.join(""), "hex"), Uint16Array.from(wanted.values()));
    this.#source = source;
    this.#generation = randomBytes(8).readBigUInt64LE() | 1n;
    return this.#generation;
  }

  #remove(key: string): void {
    try {
      addon().deleteBatch(this.#map, Buffer.from(key, "hex"));
    } catch (error) {
      if (!hasErrno(error, "ENOENT")) throw error;
    }
  }
}

/** The prefix's own key, and that of any block that it splits. A bare address is a prefix of full length. */
function keysOf(prefix: string): string[] {
  const network = parseNetwork(prefix);
  if (!network) {
    const message = `${JSON.stringify(prefix)} is not an IP prefix.`;
    throw new KernelError("bad-prefix", message, "Write it like 10.1.0.0/16 or fd00:1::/32.");
  }
  const isIpv4 = network.ip.kind() === "ipv4";
  const [bits, block] = isIpv4 ? [network.length + IPV4_MAPPED_BITS, IPV4_BLOCK] : [network.length, IPV6_BLOCK];
  const number = BigInt(`0x${ipBytes(network.ip).toString("hex")}`);
  const own = keyOf(KIND_PREFIX, number, bits);
  return bits > block.bits ? [own, keyOf(block.kind, number, block.bits)] : [own];
}

/** A struct prefix, in hex, with the bits past its length cleared. */
function keyOf(kind: number, address: bigint, bits: number): string {
  const spare = BigInt(128 - bits);
  const head = Buffer.from(Uint32Array.of(32 + bits, kind).buffer).toString("hex");
  return head + ((address >> spare) << spare).toString(16).padStart(32, "0");
}
