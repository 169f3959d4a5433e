import { setTimeout as delay } from "node:timers/promises";
import { RackscopeError } from "../../base/errors.ts";

const POLL_MS = 50;

type Falsy = false | undefined | null;

/** Polls until `look` gives something, and returns that. `what` completes "gave up waiting for". */
export async function waitFor<T>(
  what: string,
  look: () => T | Falsy | Promise<T | Falsy>,
  timeoutMs = 60_000,
): Promise<T> {
  const deadlineMs = performance.now() + timeoutMs;
  for (;;) {
    const found = await look();
    if (found !== false && found !== undefined && found !== null) return found;
    if (performance.now() > deadlineMs) {
      const message = `The lab gave up waiting for ${what} after ${timeoutMs / 1000} s.`;
      throw new RackscopeError("lab-timeout", message, "Try again when the machine is less busy.");
    }
    await delay(POLL_MS);
  }
}

/** Sleeps without letting anything else in this process run. */
export function block(forMs: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, forMs);
}
