import { addon } from "../addon.ts";
import { findLink, type Link } from "../links.ts";
import type { PortReading } from "../types.ts";
import { constant, fieldsOf, offsetOf, sizeOf } from "./layout.ts";

/** Consecutive places in an array whose first `slots` places are a ring. */
export interface Slots {
  first: number;
  count: number;
  slots: number;
}

/** A `struct bucket` that a CPU had not handed over. */
export interface HeldCell {
  port: number;
  bucket: number;
  counts: Uint32Array;
}

/** Reads and clears values of `words` 32-bit words. The ring starts at the value `base`. */
export function takeSlots(map: number, base: number, words: number, { first, count, slots }: Slots): Uint32Array {
  const all = new Uint32Array(count * words);
  const beforeWrap = Math.min(count, slots - first) * words;
  for (const [part, slot] of [
    [all.subarray(0, beforeWrap), first],
    [all.subarray(beforeWrap), 0],
  ] as const) {
    if (part.length === 0) continue;
    addon().readMemory(map, part, (base + slot) * words * 4);
    addon().writeMemory(map, new Uint32Array(part.length), (base + slot) * words * 4);
  }
  return all;
}

export function takePort(map: number, link: Link, port: number, slots: Slots, held: HeldCell[]): PortReading {
  const words = sizeOf("bucket") / 4;
  const wordOf = (field: string): number => offsetOf("bucket", field) / 4;
  const [flags, flows] = [wordOf("ingress_flags"), wordOf("flows")];
  const all = takeSlots(map, port * constant("MAX_BUCKETS"), words, slots);
  for (const { bucket, counts } of held.filter((cell) => cell.port === port)) {
    const sums = all.subarray(bucket * words, (bucket + 1) * words);
    for (const [word, sum] of sums.entries()) {
      const value = counts[word] as number;
      sums[word] = word < flags ? sum + value : sum | value;
    }
  }

  const column = (word: number): Uint32Array => {
    const values = new Uint32Array(slots.count);
    for (let bucket = 0; bucket < values.length; bucket++) values[bucket] = all[bucket * words + word] as number;
    return values;
  };
  const flowBits = new Uint8Array(slots.count);
  let seen = 0;
  for (let bucket = 0; bucket < flowBits.length; bucket++) {
    seen |= all[bucket * words + flags] as number;
    for (let word = flows; word < words; word++)
      (flowBits[bucket] as number) += setBits(all[bucket * words + word] as number);
  }
  const counters = fieldsOf("bucket").filter((field) => wordOf(field) < flags);
  const camel = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return {
    interface: link.name,
    vanished: findLink(link.name)?.ifindex !== link.ifindex,
    sawIngressTcp: (seen & constant("PACKET_TCP")) !== 0,
    series: Object.fromEntries(counters.map((field) => [camel(field), column(wordOf(field))])),
    flowBits,
  };
}

function setBits(word: number): number {
  let count = 0;
  for (let rest = word; rest !== 0; rest &= rest - 1) count++;
  return count;
}
