// The kernel counts ticks on a clock that never steps. This gives them their times in UTC, and keeps their edges on
// UTC's milliseconds as the clock is corrected: small errors are steered away, and a large one relabels what follows.
import { RECORDER_INTERVAL_US } from "../../events/agent/recorder.ts";
import type { ClockReading } from "../../events/samples/sample-set.ts";
import { type Moment, widened, windowReading } from "../clock/reading.ts";

/** A shift makes one bucket this much longer or shorter. */
const MAX_SHIFT_US = 50;
/** Less may be the gap between reading two clocks. */
const MIN_SHIFT_US = 5;
const MAX_ERROR_US = 2000;

interface Mark {
  tick: number;
  moment: Moment;
  /** The time that tick 0 is given. */
  zeroUs: number;
  /** How far that is from its true time. */
  errorUs: number;
}

export class Timeline {
  /** Tick 0, on CLOCK_MONOTONIC. It starts as the last whole millisecond. */
  originNs: bigint;
  private marks: Mark[] = [];
  private zeroUs: number;

  constructor(moment: Moment) {
    const nowUs = utcOf(moment.clocks.monotonicNs, moment);
    this.zeroUs = nowUs - (nowUs % RECORDER_INTERVAL_US);
    this.originNs = moment.clocks.monotonicNs - BigInt(nowUs - this.zeroUs) * 1000n;
    this.mark(moment);
  }

  /** Called just before each drain. Gives the shift that the buckets from there on need. */
  mark(moment: Moment): bigint {
    const trueUs = utcOf(this.originNs, moment);
    if (Math.abs(trueUs - this.zeroUs) > MAX_ERROR_US)
      this.zeroUs = Math.round(trueUs / RECORDER_INTERVAL_US) * RECORDER_INTERVAL_US;
    const offUs = this.zeroUs - trueUs;
    const shiftUs = Math.abs(offUs) < MIN_SHIFT_US ? 0 : Math.max(-MAX_SHIFT_US, Math.min(MAX_SHIFT_US, offUs));
    const shiftNs = BigInt(shiftUs) * 1000n;
    this.originNs += shiftNs;
    const tick = Number((moment.clocks.monotonicNs - this.originNs) / BigInt(RECORDER_INTERVAL_US * 1000));
    this.marks.push({ tick, moment, zeroUs: this.zeroUs, errorUs: Math.abs(offUs - shiftUs) });
    return shiftNs;
  }

  /** Stretches must be asked for in order. */
  timeOf({ tick, buckets }: { tick: number; buckets: number }): { startUs: number; clock: ClockReading } {
    this.marks = this.marks.slice(
      Math.max(
        0,
        this.marks.findLastIndex((mark) => mark.tick <= tick),
      ),
    );
    const from = this.marks[0] as Mark;
    // A mark may lie in the tick before its drain's.
    const to = this.marks.find((mark) => mark.tick >= tick + buckets - 1) ?? (this.marks.at(-1) as Mark);
    const clock = widened(windowReading(from.moment, to.moment), from.errorUs);
    return { startUs: from.zeroUs + tick * RECORDER_INTERVAL_US, clock };
  }
}

/** What can be said of all these stretches together. */
export function worstClock(clocks: ClockReading[]): ClockReading {
  return clocks.reduce((a, b) => ({
    source: b.errorUs === null ? b.source : a.source,
    status: a.status === "synchronised" ? b.status : a.status,
    offsetUs: a.offsetUs,
    errorUs: a.errorUs === null || b.errorUs === null ? null : Math.max(a.errorUs, b.errorUs),
    server:
      a.server && a.server.id === b.server?.id
        ? { id: a.server.id, errorUs: Math.max(a.server.errorUs, b.server.errorUs) }
        : null,
  }));
}

export function utcOf(monotonicNs: bigint, { clocks, reading }: Moment): number {
  return Number((clocks.realtimeNs + monotonicNs - clocks.monotonicNs) / 1000n) + Math.round(reading.offsetUs ?? 0);
}
