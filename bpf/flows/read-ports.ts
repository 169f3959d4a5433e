import { addon } from "../addon.ts";
import { findLink, type Link } from "../links.ts";
import type { BpfObject } from "../object.ts";
import { readPerCpu } from "../per-cpu.ts";
import type { PortReading } from "../types.ts";
import { constant, fieldsOf, offsetOf, sizeOf } from "./layout.ts";

/** A port's buckets, with those that the CPUs still hold. */
export function readPort(object: BpfObject, link: Link, port: number, buckets: number): PortReading {
  const words = sizeOf("bucket") / 4;
  const wordOf = (field: string): number => offsetOf("bucket", field) / 4;
  const [flags, flows, place] = [wordOf("ingress_flags"), wordOf("flows"), offsetOf("port_cell", "bucket") / 4];
  const all = new Uint32Array(buckets * words);
  addon().readMemory(object.map("buckets"), all, port * constant("MAX_BUCKETS") * words * 4);
  const add = (_: number, values: Uint32Array, at: number): void => {
    const bucket = all.subarray((values[at + place] as number) * words).subarray(0, words);
    for (const [word, sum] of bucket.entries()) {
      const value = values[at + word] as number;
      bucket[word] = word < flags ? sum + value : sum | value;
    }
  };
  readPerCpu({ map: object.map("port_cells"), entries: port + 1, words: sizeOf("port_cell") / 4 }, add, port);

  const column = (word: number): Uint32Array =>
    new Uint32Array(buckets).map((_, bucket) => all[bucket * words + word] as number);
  const counters = fieldsOf("bucket").filter((field) => wordOf(field) < flags);
  const camel = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  const sketch = Array.from({ length: words - flows }, (_, word) => column(flows + word));
  const tcp = constant("PACKET_TCP");
  return {
    interface: link.name,
    vanished: findLink(link.name)?.ifindex !== link.ifindex,
    sawIngressTcp: column(flags).some((seen) => seen & tcp),
    series: Object.fromEntries(counters.map((field) => [camel(field), column(wordOf(field))])),
    flowBits: new Uint8Array(buckets).map((_, at) => sketch.reduce((bits, words) => bits + setBits(words[at] ?? 0), 0)),
  };
}

function setBits(word: number): number {
  let count = 0;
  for (let rest = word; rest !== 0; rest &= rest - 1) count++;
  return count;
}
