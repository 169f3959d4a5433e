import type { Clock } from "../../base/clock.ts";

/** A call this slow means that NATS was away. */
const OUTAGE_MS = 1000;
/** Long enough for agents to reconnect, and to be asked again for what they sent meanwhile. */
const RECOVERY_MS = 2500;

/** Just after NATS has been away, a silent agent proves nothing. So no deadline passes, and no sweep takes a rack. */
export class Outages {
  readonly #clock: Clock;
  #calmAtMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get calm(): boolean {
    return this.#clock.monotonicMs() >= this.#calmAtMs;
  }

  suspect(): void {
    this.#calmAtMs = this.#clock.monotonicMs() + RECOVERY_MS;
  }

  noteCall(tookMs: number): void {
    if (tookMs > OUTAGE_MS) this.suspect();
  }
}
