// Cuts a stream of counts into periods on the UTC grid. Pure.
import { MAX_AHEAD_US, ROLLUP_US } from "../../events/wan/period.ts";

/** A reading that is this little late still belongs wholly to the period that it closes. */
const LATE_US = 50_000;
/** UTC that gains this much on the monotonic clock was stepped. */
const STEP_US = 1_000_000;
/** Periods wait for a clock that was set back, so that they do not overlap; but only as far as a time is believed. */
const MAX_SETBACK_US = MAX_AHEAD_US;
/** A longer stall is reported in periods as long as a roll-up. */
const MAX_PERIODS_A_STALL = 100;
const STEPS_KEPT = 16;

export interface Span {
  startUs: number;
  endUs: number;
}

/** The part of a reading, from share `from` to share `to`, that lies in one period; and that period, if it ends. */
export interface Slice {
  from: number;
  to: number;
  closes: Span | null;
}

export class Periods {
  private startUs: number;
  /** The latest time that a reading had. */
  private reachedUs: number;
  /** Where periods had got to before each of the last steps. The clock may return to just before one. */
  private readonly leftUs: number[];

  /** `lastEndUs` is where an earlier run's periods ended. */
  constructor(nowUs: number, lastEndUs: number) {
    this.leftUs = [lastEndUs];
    this.startUs = this.resumeAt(nowUs);
    this.reachedUs = this.startUs;
  }

  /** Places a reading that was taken at `nowUs`, `elapsedUs` after the last by the monotonic clock. */
  advance(nowUs: number, elapsedUs: number, periodUs: number): Slice[] {
    const slices: Slice[] = [];
    const beganUs = Math.round(nowUs - elapsedUs);
    if (beganUs - this.reachedUs > STEP_US || this.reachedUs - nowUs > MAX_SETBACK_US) {
      slices.push({ from: 0, to: 0, closes: this.cut() });
      if (this.leftUs.push(this.reachedUs) > STEPS_KEPT) this.leftUs.shift();
      this.startUs = this.reachedUs = this.resumeAt(beganUs);
    }
    const fromUs = this.reachedUs;
    const strideUs = nowUs - fromUs > MAX_PERIODS_A_STALL * periodUs ? ROLLUP_US : periodUs;
    let from = 0;
    for (let endUs = nextMultiple(fromUs, strideUs); endUs <= nowUs; endUs += strideUs) {
      // The agent was stalled, and all that is known is the sum: it is spread evenly.
      const to = nowUs - endUs <= LATE_US ? 1 : (endUs - fromUs) / (nowUs - fromUs);
      slices.push({ from, to, closes: { startUs: this.startUs, endUs } });
      this.startUs = endUs;
      from = to;
    }
    if (from < 1) slices.push({ from, to: 1, closes: null });
    this.reachedUs = Math.max(fromUs, nowUs);
    return slices;
  }

  /** Ends the open period at the last reading, off the grid. */
  cut(): Span {
    const span = { startUs: this.startUs, endUs: Math.max(this.reachedUs, this.startUs + 1) };
    this.startUs = this.reachedUs = span.endUs;
    return span;
  }

  private resumeAt(nowUs: number): number {
    return Math.max(nowUs, ...this.leftUs.filter((endUs) => endUs - nowUs <= MAX_SETBACK_US));
  }
}

export function nextMultiple(timeUs: number, periodUs: number): number {
  return timeUs - (timeUs % periodUs) + periodUs;
}

/** Whole, and the parts of one amount add up to it exactly. */
export function partOf(amount: number, { from, to }: Pick<Slice, "from" | "to">): number {
  return Math.round(amount * to) - Math.round(amount * from);
}
