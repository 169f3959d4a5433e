import type { Cancel } from "../../base/clock.ts";
import { RackscopeError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { endUs, type Window } from "../../events/samples/window.ts";
import { type AgentDeps, correctedNowUs } from "../deps.ts";

/** Opening early lets the process stall without losing the window. */
const OPEN_AHEAD_MS = 1000;
/** The clock may step during a long wait. */
export const RECHECK_MS = 5000;

export interface Booking {
  captureId: string;
  window: Window;
  /** The host's own run, which gives way to any rack window that needs the sampler. */
  local: boolean;
  /** Only a sender's side is wanted, towards these addresses. */
  peers?: string[];
  onOpen?(): void;
  /** It lost the sampler. A rack window is opened again later; a local run is over. */
  onYield(): void;
  onSampled(set: SampleSet): void;
  onFailed(error: unknown): void;
}

/** Where windows wait for their sample sets. */
export interface Source {
  bookings(): Booking[];
  add(booking: Booking): void;
  remove(captureId: string): void;
  /** Removes all bookings but the spared, and gives them. */
  clear(spared: (booking: Booking) => boolean): Booking[];
}

/** Lends the one sampler to windows in the order of their starts. */
export class WindowQueue implements Source {
  private waiting: Booking[] = [];
  private open: { booking: Booking; abort: AbortController } | null = null;
  private cancel: Cancel = () => {};
  private readonly deps: AgentDeps;

  constructor(deps: AgentDeps) {
    this.deps = deps;
  }

  bookings(): Booking[] {
    return this.open ? [this.open.booking, ...this.waiting] : [...this.waiting];
  }

  overlapping(window: Window): Booking | undefined {
    return this.bookings().find(
      (other) => !other.local && other.window.startUs < endUs(window) && window.startUs < endUs(other.window),
    );
  }

  add(booking: Booking): void {
    this.waiting.push(booking);
    this.advance();
  }

  remove(captureId: string): void {
    this.waiting = this.waiting.filter((booking) => booking.captureId !== captureId);
    if (this.open?.booking.captureId === captureId) this.release();
    this.advance();
  }

  clear(spared: (booking: Booking) => boolean): Booking[] {
    const dropped = this.bookings().filter((booking) => !spared(booking));
    this.waiting = this.waiting.filter((booking) => !dropped.includes(booking));
    if (this.open && dropped.includes(this.open.booking)) this.release();
    this.advance();
    return dropped;
  }

  private release(): void {
    this.open?.abort.abort();
    this.open = null;
  }

  private advance(): void {
    this.cancel();
    const [next] = this.waiting.sort((a, b) => a.window.startUs - b.window.startUs);
    if (!next) return;
    const nowUs = correctedNowUs(this.deps);
    if (next.window.startUs > nowUs + LIMITS.maxLeadUs) {
      const cause = "This host's clock has gone back since it took the window.";
      for (const booking of this.waiting.splice(0))
        booking.onFailed(new RackscopeError("too-early", cause, "Capture again."));
      return;
    }
    const waitMs = (next.window.startUs - nowUs) / 1000 - OPEN_AHEAD_MS;
    if (waitMs >= 1) {
      this.cancel = this.deps.clock.after(Math.min(waitMs, RECHECK_MS), () => this.advance());
      return;
    }
    const holder = this.open?.booking;
    if (holder) {
      const overtaken = next.window.startUs < holder.window.startUs && nowUs < next.window.startUs;
      if (!holder.local && !overtaken) return;
      this.release();
      if (!holder.local) this.waiting.push(holder);
      holder.onYield();
    }
    this.waiting.shift();
    void this.run(next);
  }

  private async run(booking: Booking): Promise<void> {
    const abort = new AbortController();
    this.open = { booking, abort };
    booking.onOpen?.();
    const report = await this.deps.sampler.sample(booking.captureId, booking.window, abort.signal).then(
      (set) => () => booking.onSampled(set),
      (error: unknown) => () => booking.onFailed(error),
    );
    if (abort.signal.aborted) return;
    this.open = null;
    // The next window is opened before this one is encoded, because only the first is urgent.
    this.advance();
    report();
  }
}
