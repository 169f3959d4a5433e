// Follows one interface's samples, and learns how often its counters refresh.
//
// Many routers serve a cached value, some for minutes. An unchanged value then says nothing, and a changed one holds a
// whole refresh's bytes. So a reading runs from one change to the next, and a link counts as idle only when its
// counters have stood still for clearly longer than they take to refresh.
import {
  type CounterSample,
  counterStep,
  MAX_READING_US,
  MAX_REFRESH_US,
  type Reading,
  sameCounts,
  TICK_US,
} from "./counters.ts";

const MIN_IDLE_US = 30_000_000;
const INTERVALS_KEPT = 5;
/** Near a refresh it polls this much more often, to tell when it came. */
const PROBES_A_POLL = 5;
const MIN_PROBE_US = 1_000_000;
/** A request and its retry. */
const ANSWER_US = 3_000_000;

/** What the next leader needs to go on. */
export type Baseline = CounterSample & { intervalsUs?: number[] };

export class CounterTracker {
  /** Why time was last left out, until there is a reading again. */
  gap: string | null = null;
  readonly #pollUs: number;
  /** Where the next reading starts. */
  #base: CounterSample;
  /** The base's values were fresh when it was taken. */
  #fresh: boolean;
  /** A reading from a base that may have been stale. It counts if the counters prove quick. */
  #held: Reading | undefined;
  #last: CounterSample;
  /** Since when the counters have stood still, and whether that began with a change between two polls. */
  #still: { sinceUs: number; seen: boolean };
  #intervalsUs: number[];

  constructor(pollUs: number, first: Baseline, stored: boolean) {
    const { intervalsUs = [], ...sample } = first;
    this.#pollUs = pollUs;
    this.#base = this.#last = sample;
    this.#fresh = stored;
    this.#still = { sinceUs: sample.atUs, seen: false };
    this.#intervalsUs = intervalsUs;
  }

  get baseline(): Baseline {
    return { ...this.#base, intervalsUs: this.#intervalsUs };
  }

  /** How old the last reading may be while all is well. */
  get patienceUs(): number {
    return this.#idleAfterUs + this.#lagUs + 2 * this.#pollUs + ANSWER_US;
  }

  /** The wait for the next poll, where it should come before its turn. */
  get probeInUs(): number | undefined {
    const stillUs = this.#last.atUs - this.#still.sinceUs;
    const probeUs = Math.max(this.#pollUs / PROBES_A_POLL, MIN_PROBE_US);
    const due =
      this.#refreshUs === undefined ? stillUs > 0 : this.#lagUs > 0 && stillUs + this.#pollUs + probeUs >= this.#lagUs;
    return due && stillUs < this.#idleAfterUs ? probeUs : undefined;
  }

  /** The readings that this sample completes. */
  take(sample: CounterSample): Reading[] {
    const step = counterStep(this.#base, sample, this.#pollUs);
    if (step.kind === "early") return [];
    const last = this.#last;
    this.#last = sample;
    if (step.kind === "gap") {
      [this.gap, this.#held, this.#base, this.#fresh] = [step.why, undefined, sample, this.#quick];
      this.#still = { sinceUs: sample.atUs, seen: false };
      return [];
    }
    const watched = sample.atUs - last.atUs <= 1.5 * this.#pollUs + ANSWER_US;
    const changed = !sameCounts(last, sample);
    if (changed) this.#learn(sample.atUs, watched);
    else if (!watched) this.#still.seen = false;
    const idle = !sample.behind && sample.atUs - this.#still.sinceUs >= this.#idleAfterUs;
    // After an outage a slow router's value has no known age, so the reading waits for the next change.
    if (changed ? !watched && this.#lagUs > 0 : !idle) return [];

    // Bytes of the last refresh may still be on their way to the counters.
    const lagUs = changed ? 0 : this.#lagUs;
    const reading = { ...step.reading, endUs: sample.atUs - lagUs };
    if (reading.endUs <= reading.startUs) return [];
    const readings = this.#held && this.#quick ? [this.#held] : [];
    const counts = this.#fresh || this.#quick || !changed;
    if (counts) readings.push(...this.#inPieces(reading));
    // Over less than a poll, even a quick router's stale start could double the rate.
    const whole = reading.endUs - reading.startUs >= 0.9 * this.#pollUs;
    this.#held = !counts && whole ? reading : undefined;
    this.#base = { ...sample, atUs: reading.endUs, uptimeTicks: (sample.uptimeTicks - lagUs / TICK_US) >>> 0 };
    this.#fresh = changed ? watched : this.#refreshUs !== undefined;
    if (readings.length > 0) this.gap = null;
    return readings;
  }

  #learn(atUs: number, seen: boolean): void {
    const intervalUs = atUs - this.#still.sinceUs;
    if (seen && this.#still.seen && intervalUs <= Math.max(MAX_REFRESH_US, 1.5 * this.#pollUs)) {
      this.#intervalsUs = [...this.#intervalsUs, intervalUs].slice(-INTERVALS_KEPT);
    }
    this.#still = { sinceUs: atUs, seen };
  }

  /** So that a slow router's readings count in part of a range, unlike one that spans an outage. */
  #inPieces(reading: Reading): Reading[] {
    const lengthUs = reading.endUs - reading.startUs;
    const even = lengthUs <= (reading.inBytes + reading.outBytes === 0 ? this.patienceUs : 2 * this.#lagUs);
    const count = even ? Math.ceil(lengthUs / Math.max(MAX_READING_US, 2 * this.#pollUs)) : 1;
    const upTo = (amount: number, piece: number): number => Math.round((amount * piece) / count);
    return Array.from({ length: count }, (_, piece) => ({
      ...reading,
      startUs: reading.startUs + upTo(lengthUs, piece),
      endUs: reading.startUs + upTo(lengthUs, piece + 1),
      inBytes: upTo(reading.inBytes, piece + 1) - upTo(reading.inBytes, piece),
      outBytes: upTo(reading.outBytes, piece + 1) - upTo(reading.outBytes, piece),
    }));
  }

  /** The median, since a quiet link's counters also change seldom. */
  get #refreshUs(): number | undefined {
    return this.#intervalsUs.toSorted((a, b) => a - b)[(this.#intervalsUs.length - 1) >> 1];
  }

  /** The counters are known to change from one poll to the next. */
  get #quick(): boolean {
    return (this.#refreshUs ?? Number.POSITIVE_INFINITY) <= 1.5 * this.#pollUs;
  }

  /** How stale a value is known to get, where that matters. */
  get #lagUs(): number {
    return this.#quick ? 0 : (this.#refreshUs ?? 0);
  }

  get #idleAfterUs(): number {
    return Math.min(Math.max(2 * (this.#refreshUs ?? MAX_REFRESH_US), MIN_IDLE_US), MAX_REFRESH_US);
  }
}
