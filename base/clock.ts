export type Cancel = () => void;

/** All that the daemons' logic knows of time, so that the fleet simulator can run it on virtual time. */
export interface Clock {
  /** This machine's idea of UTC, in whole microseconds. It may step. */
  nowUs(): number;
  /** Never steps. */
  monotonicMs(): number;
  after(delayMs: number, run: () => void): Cancel;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  nowUs: () => Date.now() * 1000,
  monotonicMs: () => performance.now(),
  after(delayMs, run) {
    const timer = setTimeout(run, Math.min(Math.max(delayMs, 0), MAX_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

export function sleep(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve));
}

export function every(clock: Clock, periodMs: number, run: () => void): Cancel {
  const tick = (): void => {
    cancel = clock.after(periodMs, tick);
    run();
  };
  let cancel = clock.after(periodMs, tick);
  return () => cancel();
}

/** Between 80% and 120% of `delayMs`, so that a fleet does not act in step. */
export function jittered(delayMs: number, random: () => number): number {
  return delayMs * (0.8 + 0.4 * random());
}
