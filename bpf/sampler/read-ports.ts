import { findLink, type Link } from "../links.ts";
import type { BpfObject } from "../object.ts";
import { readPerCpu } from "../per-cpu.ts";
import type { PortReading } from "../types.ts";
import { BUCKET, PACKET_TCP } from "./layout.ts";

/** Adds up the CPUs' buckets. */
export function readPorts(object: BpfObject, links: Link[], buckets: number): PortReading[] {
  const entries = buckets * links.length;
  const merged = new Uint32Array(entries * BUCKET.words);
  readPerCpu({ map: object.map("buckets"), entries, words: BUCKET.words }, (entry, values, at) => {
    for (let word = 0, to = entry * BUCKET.words; word < BUCKET.words; word++, to++) {
      const sum = merged[to] ?? 0;
      const value = values[at + word] ?? 0;
      merged[to] = word < BUCKET.counters.length ? sum + value : sum | value;
    }
  });

  return links.map((link, port) => {
    const column = (word: number): Uint32Array =>
      new Uint32Array(buckets).map((_, bucket) => merged[(bucket * links.length + port) * BUCKET.words + word] ?? 0);
    const counter = (name: (typeof BUCKET.counters)[number]): Uint32Array => column(BUCKET.counters.indexOf(name));
    const sketch = Array.from({ length: BUCKET.flowWords }, (_, word) => column(BUCKET.flows + word));
    return {
      interface: link.name,
      vanished: findLink(link.name)?.ifindex !== link.ifindex,
      sawIngressTcp: column(BUCKET.ingressFlags).some((flags) => flags & PACKET_TCP),
      ingressBytes: counter("ingressBytes"),
      egressBytes: counter("egressBytes"),
      ingressEcnBytes: counter("ingressEcnBytes"),
      ingressRetransmitBytes: counter("ingressRetransmitBytes"),
      egressRetransmitBytes: counter("egressRetransmitBytes"),
      ingressCrossSiteBytes: counter("ingressCrossSiteBytes"),
      egressCrossSiteBytes: counter("egressCrossSiteBytes"),
      flowBits: new Uint8Array(buckets).map((_, at) =>
        sketch.reduce((bits, words) => bits + setBits(words[at] ?? 0), 0),
      ),
    };
  });
}

function setBits(word: number): number {
  let count = 0;
  for (let rest = word; rest !== 0; rest &= rest - 1) count++;
  return count;
}
