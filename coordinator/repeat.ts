import type { Cancel } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import type { Services } from "./services.ts";

/** Runs `step` again and again, with a pause before each run. Of a row of failures, only the first is logged. */
export function repeat(
  { clock, log }: Pick<Services, "clock" | "log">,
  what: string,
  pauseMs: () => number,
  step: (signal: AbortSignal) => Promise<void>,
): Cancel {
  const abort = new AbortController();
  const { signal } = abort;
  let failing = false;
  let cancel = clock.after(pauseMs(), run);

  async function run(): Promise<void> {
    try {
      await step(signal);
      failing = false;
    } catch (error) {
      if (!failing && !signal.aborted) log.warn({ error: messageOf(error) }, `cannot ${what}; retrying`);
      failing = true;
    }
    if (!signal.aborted) cancel = clock.after(pauseMs(), run);
  }

  return () => {
    abort.abort();
    cancel();
  };
}
