import type { Cancel, Clock } from "../../base/clock.ts";
import { VirtualDisk } from "./disk.ts";
import type { VirtualTime } from "./time.ts";

/** Virtual time 0. */
export const EPOCH_US = Date.UTC(2026, 0, 1) * 1000;

/** `silent` is a black hole, where the server still counts the process as a subscriber; `closed` is a lost connection. */
export type Link = "up" | "silent" | "closed";

/** What outlives a process. */
export interface Machine {
  /** How far its clock is ahead of true time. */
  skewUs: number;
  disk: VirtualDisk;
}

/** A simulated process. All that wakes it passes through `wake`, so it can be frozen or killed between any two events. */
export class Process {
  readonly name: string;
  readonly clock: Clock;
  link: Link = "up";
  readonly machine: Machine;
  alive = true;
  #held: (() => void)[] | null = null;
  readonly #mourners: (() => void)[] = [];
  readonly #time: VirtualTime;

  constructor(time: VirtualTime, name: string, machine: Machine = { skewUs: 0, disk: new VirtualDisk() }) {
    this.machine = machine;
    this.#time = time;
    this.name = name;
    this.clock = {
      nowUs: () => EPOCH_US + Math.round(time.nowMs * 1000 + machine.skewUs),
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
    for (const mourn of this.#mourners.splice(0)) mourn();
  }

  onKill(mourn: () => void): void {
    this.#mourners.push(mourn);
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
