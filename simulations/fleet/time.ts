import type { Cancel } from "../../base/clock.ts";

interface Timer {
  atMs: number;
  run: (() => void) | null;
}

/** Virtual time, which jumps from one timer to the next. Timers that are due together run in the order of their making. */
export class VirtualTime {
  nowMs = 0;
  /** Soonest last. There are few enough that an insertion sort beats a heap. */
  readonly #timers: Timer[] = [];

  after(delayMs: number, run: () => void): Cancel {
    const timer: Timer = { atMs: this.nowMs + Math.max(delayMs, 0), run };
    let index = this.#timers.length;
    while (index > 0 && (this.#timers[index - 1] as Timer).atMs <= timer.atMs) index--;
    this.#timers.splice(index, 0, timer);
    return () => {
      timer.run = null;
    };
  }

  /** Runs for `forMs`, or until `done`. */
  async run(forMs: number, done: () => boolean = () => false): Promise<void> {
    const endMs = this.nowMs + forMs;
    await settle();
    while (!done()) {
      const timer = this.#timers.at(-1);
      if (!timer || timer.atMs > endMs) {
        this.nowMs = endMs;
        return;
      }
      this.#timers.pop();
      if (!timer.run) continue;
      this.nowMs = timer.atMs;
      timer.run();
      await settle();
    }
  }
}

/** Resolves once every promise that can go on has: Node runs a tick queued by a microtask only after all of those. */
async function settle(): Promise<void> {
  await undefined;
  await new Promise((resolve) => process.nextTick(resolve));
}
