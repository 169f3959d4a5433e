import { isRecordable } from "../../events/agent/recorder.ts";
import type { Reason } from "../../events/samples/sample-set.ts";
import { lengthUs, type Window } from "../../events/samples/window.ts";
import { type AgentDeps, correctedNowUs } from "../deps.ts";
import { DutyCycle } from "./duty-cycle.ts";
import { type Booking, type Source, WindowQueue } from "./queue.ts";
import { RecordedWindows } from "./recorded.ts";
import { NO_SIDE, refusalOf } from "./refusals.ts";

/** History stops at this share of the duty cycle, so that it never uses up the time for rack windows. */
const LOCAL_SHARE = 0.5;

type Wanted = Pick<Booking, "window" | "peers">;

/** Gives each window to the recorder where that can answer it, and otherwise to the sampler. */
export class Sources implements Source {
  private readonly queue: WindowQueue;
  private readonly recorded: RecordedWindows | undefined;
  private readonly all: Source[];
  private readonly duty: DutyCycle;
  private readonly deps: AgentDeps;
  private readonly paused: () => boolean;

  constructor(deps: AgentDeps, paused: () => boolean) {
    this.deps = deps;
    this.paused = paused;
    this.queue = new WindowQueue(deps);
    this.recorded = deps.recorder && new RecordedWindows(deps, deps.recorder);
    this.all = this.recorded ? [this.queue, this.recorded] : [this.queue];
    this.duty = new DutyCycle(deps.clock, deps.dutyCycle);
  }

  refusalOf({ rack, ...wanted }: Wanted & { rack: string }): Reason | null {
    const { window, peers } = wanted;
    const source = this.sourceOf(wanted);
    const recorded = source !== this.queue;
    if (peers && !recorded) return NO_SIDE;
    // A sender may be in any rack.
    return refusalOf(peers ? this.deps.rack : rack, window, {
      rack: this.deps.rack,
      nowUs: correctedNowUs(this.deps),
      paused: this.paused(),
      recorded,
      bookings: source.bookings().length,
      overlaps: this.queue.overlapping(window)?.captureId,
      withinDutyCycle: this.duty.allows(lengthUs(window)),
    });
  }

  /** Whether the host may take this window for its own history. */
  canSpare(window: Window): boolean {
    const free = this.queue.bookings().length === 0 && this.duty.allows(lengthUs(window), LOCAL_SHARE);
    return (free || this.sourceOf({ window }) !== this.queue) && !this.refusalOf({ rack: this.deps.rack, window });
  }

  bookings(): Booking[] {
    return this.all.flatMap((source) => source.bookings());
  }

  add(booking: Booking): void {
    const source = this.sourceOf(booking);
    if (source === this.queue) this.duty.spend(lengthUs(booking.window));
    source.add(booking);
  }

  remove(captureId: string): void {
    for (const source of this.all) source.remove(captureId);
  }

  clear(spared: (booking: Booking) => boolean): Booking[] {
    return this.all.flatMap((source) => source.clear(spared));
  }

  private sourceOf({ window, peers }: Wanted): Source {
    const state = this.deps.recorder?.state();
    if (!this.recorded || state === "off" || !isRecordable(window)) return this.queue;
    // One that has stopped can still look back.
    const looksBack = peers !== undefined || window.startUs <= correctedNowUs(this.deps);
    return state === "recording" || looksBack ? this.recorded : this.queue;
  }
}
