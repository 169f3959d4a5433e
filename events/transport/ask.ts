import type { z } from "zod";
import { RackscopeError } from "../errors.ts";
import { type Clock, sleep } from "../runtime/clock.ts";
import { type Bus, NoAnswerError } from "./ports.ts";
import { call, callJson, type Operations } from "./rpc.ts";

/** Longer than a standby needs to take over. */
const FAILOVER_MS = 6000;
const ATTEMPT_MS = 5000;
const RETRY_MS = 150;
const PASSING = ["not-leader", "not-ready", "busy"];

export interface Ask<O extends Operations> {
  <K extends keyof O & string>(
    op: K,
    request: z.input<O[K]["request"]>,
    patienceMs?: number,
  ): Promise<z.output<O[K]["answer"]>>;
  /** The answer as JSON, for whoever only passes it on. */
  json<K extends keyof O & string>(op: K, request: z.input<O[K]["request"]>, patienceMs?: number): Promise<Uint8Array>;
}

/** Calls the leading coordinator, through a change of leader. So every operation must be safe to repeat. */
export function asker<O extends Operations>(bus: Bus, clock: Clock, subject: string, operations: O): Ask<O> {
  async function persist<T>(attempt: (timeoutMs: number) => Promise<T>, patienceMs = FAILOVER_MS): Promise<T> {
    const giveUpMs = clock.monotonicMs() + patienceMs;
    for (let attemptMs = ATTEMPT_MS; ; ) {
      try {
        return await attempt(attemptMs);
      } catch (error) {
        const silent = error instanceof NoAnswerError;
        if (!silent && !(error instanceof RackscopeError && PASSING.includes(error.code))) throw error;
        // The leader may be slow, not gone.
        if (silent && error.kind === "timeout") attemptMs *= 3;
        if (clock.monotonicMs() >= giveUpMs) throw silent ? noCoordinator() : error;
        await sleep(clock, RETRY_MS);
      }
    }
  }
  const json: Ask<O>["json"] = (op, request, patienceMs) =>
    persist((timeoutMs) => callJson(bus, subject, op, request, timeoutMs), patienceMs);
  const parsed = <K extends keyof O & string>(
    op: K,
    request: z.input<O[K]["request"]>,
    patienceMs?: number,
  ): Promise<z.output<O[K]["answer"]>> =>
    persist((timeoutMs) => call(bus, subject, operations, op, request, timeoutMs), patienceMs);
  return Object.assign(parsed, { json });
}

function noCoordinator(): RackscopeError {
  return new RackscopeError(
    "no-coordinator",
    "No coordinator answers on this NATS server.",
    "Start one with `rackscope coordinator`, or check its log.",
  );
}
