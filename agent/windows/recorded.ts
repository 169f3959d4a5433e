import type { Cancel } from "../../base/clock.ts";
import { READ_AFTER_US } from "../../events/agent/recorder.ts";
import { endUs } from "../../events/samples/window.ts";
import { type AgentDeps, correctedNowUs, type Recorder } from "../deps.ts";
import { type Booking, RECHECK_MS, type Source } from "./queue.ts";

/** Reads windows from the recorder as they end. It reads one at a time, which bounds the memory. */
export class RecordedWindows implements Source {
  private waiting: Booking[] = [];
  private reading = false;
  private cancel: Cancel = () => {};
  private readonly deps: AgentDeps;
  private readonly recorder: Recorder;

  constructor(deps: AgentDeps, recorder: Recorder) {
    this.deps = deps;
    this.recorder = recorder;
  }

  bookings(): Booking[] {
    return [...this.waiting];
  }

  add(booking: Booking): void {
    this.waiting.push(booking);
    this.advance();
  }

  remove(captureId: string): void {
    this.clear((booking) => booking.captureId !== captureId);
  }

  clear(spared: (booking: Booking) => boolean): Booking[] {
    const dropped = this.waiting.filter((booking) => !spared(booking));
    this.waiting = this.waiting.filter((booking) => !dropped.includes(booking));
    this.advance();
    return dropped;
  }

  private advance(): void {
    this.cancel();
    const [next] = this.waiting.sort((a, b) => endUs(a.window) - endUs(b.window));
    if (!next || this.reading) return;
    const waitMs = (endUs(next.window) + READ_AFTER_US - correctedNowUs(this.deps)) / 1000;
    if (waitMs > 0) this.cancel = this.deps.clock.after(Math.min(Math.ceil(waitMs), RECHECK_MS), () => this.advance());
    else void this.read(next);
  }

  private async read(booking: Booking): Promise<void> {
    this.reading = true;
    booking.onOpen?.();
    const report = await this.recorder.read(booking.captureId, booking.window, booking.peers).then(
      (set) => () => booking.onSampled(set),
      (error: unknown) => () => booking.onFailed(error),
    );
    this.reading = false;
    const wanted = this.waiting.includes(booking);
    this.remove(booking.captureId);
    if (wanted) report();
  }
}
