// Reads each source as often as it has something new to say and time allows, and notes how much each counter grew.
import { entry, sumBy } from "../../correlator/arrays.ts";
import type { RdmaCounter } from "../../events/samples/rdma-counters.ts";
import type { Source } from "./sources.ts";

export interface Pace {
  /** The least time between two readings of a counter. */
  stepUs: number;
  /** The most of the time that reading may take. Slow firmware makes the steps longer. */
  share: number;
}

/** A counter's growth since its last reading, up to a time on CLOCK_MONOTONIC. Null where that is unknown. */
export type Growth = [device: string, counter: RdmaCounter, atUs: number, amount: number | null];

/** A device's own timer may be a little late. */
const HELD_MARGIN = 1.1;
/** A source that is held is read this often, to see when it changes. */
const HELD_REST_US = 50_000;

interface Polled {
  device: string;
  source: Source;
  /** When the last reading ended, and what one usually takes. */
  readUs: number;
  costUs: number;
  /** The time of the last reading that was used. */
  usedUs: number;
}

interface Last {
  atUs: number;
  value: bigint | null;
}

export class Poller {
  private polled: Polled[] = [];
  private readonly last = new Map<string, Map<RdmaCounter, Last>>();
  private growths: Growth[] = [];
  private readonly nowUs: () => number;

  constructor(nowUs: () => number) {
    this.nowUs = nowUs;
  }

  /** A device that was there before goes on from its last reading. */
  setSources(sources: Map<string, Source[]>): void {
    for (const device of this.last.keys()) if (!sources.has(device)) this.last.delete(device);
    // Finding a source reads it, and so fills its cache.
    const readUs = this.nowUs();
    this.polled = [...sources].flatMap(([device, own]) =>
      own.map((source) => ({ device, source, readUs, costUs: 0, usedUs: 0 })),
    );
  }

  /** Reads the sources that are due, and says when the next is. `byUs` asks for a reading of each at or after that time. */
  poll({ stepUs, share }: Pace, byUs = 0): number {
    const restOf = ({ source }: Polled): number =>
      Math.max(stepUs, source.restUs, isHeld(source) && source.cacheUs === 0 ? HELD_REST_US : 0);
    const slowing = Math.max(1, sumBy(this.polled, (one) => one.costUs / restOf(one)) / share);
    const dueOf = (one: Polled): number => {
      const fresh = one.readUs + one.source.cacheUs;
      if (one.costUs === 0 || one.usedUs < byUs) return fresh;
      return Math.max(fresh, one.readUs - one.costUs + restOf(one) * slowing);
    };
    for (const one of this.polled) if (dueOf(one) <= this.nowUs()) this.read(one);
    return Math.min(...this.polled.map(dueOf));
  }

  /** Whether each source has been read since that time. */
  reached(timeUs: number): boolean {
    return this.polled.every(({ usedUs }) => usedUs >= timeUs);
  }

  take(): Growth[] {
    const { growths } = this;
    this.growths = [];
    return growths;
  }

  private read(one: Polled): void {
    const beforeUs = this.nowUs();
    const reading = one.source.read();
    const afterUs = this.nowUs();
    const tookUs = Math.max(1, afterUs - beforeUs);
    // A thread that lost its core in mid-reading cannot say when the values were true. The next reading covers both steps.
    const untimed = one.costUs > 0 && tookUs > 4 * one.costUs && tookUs > (beforeUs - one.readUs) / 4;
    one.costUs = one.costUs === 0 ? tookUs : one.costUs + (Math.min(tookUs, 4 * one.costUs) - one.costUs) / 4;
    if (untimed) {
      if (one.source.cacheUs > 0) one.readUs = afterUs;
      return;
    }
    one.readUs = afterUs;
    one.usedUs = Math.round((beforeUs + afterUs) / 2);
    for (const [counter, value] of Object.entries(reading) as [RdmaCounter, bigint | null][])
      this.note(one, counter, one.usedUs, value);
  }

  private note({ device, source }: Polled, counter: RdmaCounter, readUs: number, value: bigint | null): void {
    const counters = entry(this.last, device, () => new Map<RdmaCounter, Last>());
    const before = counters.get(counter);
    // A held value is new only when it is seen to change. Otherwise it may be as old as the device ever holds one.
    const heldUs = (source.heldUs[counter] ?? 0) * HELD_MARGIN;
    const atUs = !before || before.value === value ? Math.round(readUs - heldUs) : readUs;
    if (before && atUs <= before.atUs) return;
    // One that went back was reset.
    const known = before && before.value !== null && value !== null && value >= before.value;
    counters.set(counter, { atUs, value });
    this.growths.push([device, counter, atUs, known ? Number(value - (before.value as bigint)) : null]);
  }
}

function isHeld({ heldUs }: Source): boolean {
  return Object.keys(heldUs).length > 0;
}
