// Every copy of a packet that its sender made either arrived or was lost. So the packets that it sent again, less those
// that arrived a second time, are exactly the packets lost. This counts the receiver's half of that.
import type { Sign } from "../../bpf/types.ts";
import { byFlow } from "./flow.ts";

const HOLES_KEPT = 512;

/** Sequence numbers, from the flow's first sign. */
type Range = [from: number, to: number];

export function findDuplicates(signs: Sign[]): { sign: Sign; packets: number }[] {
  const found: { sign: Sign; packets: number }[] = [];
  for (const own of byFlow(signs)) {
    let holes: Range[] = [];
    let [last, from] = [own[0].sequence, 0];
    for (const sign of own.filter(({ payloadBytes }) => payloadBytes > 0)) {
      from += (sign.sequence - last) | 0;
      last = sign.sequence;
      if (sign.ahead > 0 && holes.push([from - sign.ahead, from]) > HOLES_KEPT) holes.shift();
      if (sign.ahead >= 0) continue;
      const to = from + Math.min(sign.payloadBytes, -sign.ahead);
      const before = bytesIn(holes);
      holes = holes.flatMap((hole) => without(hole, [from, to]));
      const oldBytes = to - from - (before - bytesIn(holes));
      const packets = Math.round((sign.segments * oldBytes) / sign.payloadBytes);
      if (packets > 0) found.push({ sign, packets });
    }
  }
  return found;
}

function without([from, to]: Range, filled: Range): Range[] {
  const rest: Range[] = [
    [from, Math.min(to, filled[0])],
    [Math.max(from, filled[1]), to],
  ];
  return rest.filter(([start, end]) => start < end);
}

function bytesIn(ranges: Range[]): number {
  return ranges.reduce((sum, [from, to]) => sum + to - from, 0);
}
