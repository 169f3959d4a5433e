// What one drain of the kernel's ring gave, and how several become one.
import { LIMITS } from "../../base/limits.ts";
import { COUNT_NAMES, type Exchange, emptyExchange, type PortReading, type RecordedReading } from "../../bpf/types.ts";
import type { ClockReading, Port } from "../../events/samples/sample-set.ts";
import type { NicChange } from "../host/nic.ts";
import { type Place, stepBetween } from "./places.ts";
import { worstClock } from "./timeline.ts";

export interface Take extends Place {
  reading: RecordedReading;
  clock: ClockReading;
  ports: (Port & NicChange)[];
}

type Group = [Take, ...Take[]];

export function ingressOf({ reading }: Take, port: string): Uint32Array | undefined {
  return reading.ports.find((one) => one.interface === port)?.series.ingressBytes;
}

/**
 * Joins consecutive takes, and leaves them as they were. The result has one clock status and one set of NIC counters,
 * so takes join only where those say the same.
 */
export function joinAlike(takes: Take[]): Take[] {
  const groups: Group[] = [];
  for (const take of takes) {
    const group = groups.at(-1);
    const fits = group && take.tick + take.buckets - group[0].tick <= LIMITS.maxBuckets;
    if (fits && stepBetween(group[0], take) === 0 && traits(group[0]) === traits(take)) group.push(take);
    else groups.push([take]);
  }
  return groups.map(join);
}

function traits({ clock, ports, reading, tick }: Take): string {
  const counted = ports.some(({ nic }) => Object.values(nic ?? {}).some(Boolean));
  const vanished = reading.ports.map((port) => port.vanished);
  return JSON.stringify([
    clock.source,
    clock.status,
    clock.server?.id,
    ports,
    vanished,
    reading.knowsSites,
    counted && tick,
  ]);
}

function join(group: Group): Take {
  const [first] = group;
  const buckets = group.reduce((sum, take) => sum + take.buckets, 0);
  const ports = first.reading.ports.map((port, at): PortReading => {
    const parts = group.map(({ reading, tick }) => ({
      own: reading.ports[at] as PortReading,
      shift: tick - first.tick,
    }));
    const joined = <A extends Uint32Array | Uint8Array>(
      whole: A,
      of: (own: PortReading) => ArrayLike<number> | undefined,
    ): A => {
      for (const { own, shift } of parts) whole.set(of(own) ?? [], shift);
      return whole;
    };
    const series = Object.keys(port.series).map((name) => [
      name,
      joined(new Uint32Array(buckets), (own) => own.series[name]),
    ]);
    return {
      ...port,
      sawIngressTcp: parts.some(({ own }) => own.sawIngressTcp),
      series: Object.fromEntries(series),
      flowBits: joined(new Uint8Array(buckets), (own) => own.flowBits),
    };
  });
  const exchanges = new Map<string, Exchange>();
  for (const { reading, tick } of group) {
    for (const part of reading.exchanges) {
      const whole = exchanges.get(part.key) ?? emptyExchange(part);
      exchanges.set(part.key, whole);
      for (const name of COUNT_NAMES) {
        const [from, to] = [part[name], whole[name]];
        for (let at = 0; at < from.length; at += 2)
          to.push((from[at] as number) + tick - first.tick, from[at + 1] as number);
      }
    }
  }
  const reading = { ...first.reading, buckets, ports, exchanges: [...exchanges.values()] };
  return { ...first, buckets, reading, clock: worstClock(group.map(({ clock }) => clock)) };
}
