import type { Cancel, Clock } from "../../base/clock.ts";
import type { VirtualTime } from "./time.ts";

/** Virtual time 0. */
export const EPOCH_US = Date.UTC(2026, 0, 1) * 1000;

/** `silent` is a black hole, where the server still counts the process as a subscriber; `closed` is a lost connection. */
export type Link = "up" | "silent" | "closed";

/** A simulated process. All that wakes it passes through `wake`, so it can be frozen or killed between any two events. */
export class Process {
  readonly name: string;
  readonly clock: Clock;
  link: Link = "up";
  /** How far its clock is ahead of true time. */
  skewUs = 0;
  alive = true;
  #held: (() => void)[] | null = null;
  readonly #time: VirtualTime;

  constructor(time: VirtualTime, name: string) {
    this.#time = time;
    this.name = name;
    this.clock = {
      nowUs: () => EPOCH_US + Math.round(time.nowMs * 1000 + this.skewUs),
      monotonicMs: () => time.nowMs,
      after: (delayMs, run) => this.#after(delayMs, run),
    };
  }

  wake(run: () => void): void {
    if (this.#held) this.#held.push(() => this.wake(run));
    else if (this.alive) run();
  }

  /** SIGSTOP, and later SIGCONT. */
  freeze(forMs: number): void {
    if (this.#held) return;
    const held: (() => void)[] = [];
    this.#held = held;
    this.#time.after(forMs, () => {
      this.#held = null;
      for (const run of held) this.#time.after(0, run);
    });
  }

  kill(): void {
    this.alive = false;
  }

  #after(delayMs: number, run: () => void): Cancel {
    // A timer that fell due in a freeze can still be cancelled by what runs before it.
    let wanted = true;
    const cancel = this.#time.after(delayMs, () => this.wake(() => wanted && run()));
    return () => {
      wanted = false;
      cancel();
    };
  }
}
