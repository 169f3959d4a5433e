import { randomUUID } from "node:crypto";
import type { z } from "zod";
import type { Cancel, Clock } from "../base/clock.ts";
import { RackscopeError } from "../base/errors.ts";
import { decodeJson } from "../base/json.ts";
import { type Bus, NoAnswerError } from "./bus.ts";
import { callJson, callPlainly, type Operations } from "./rpc.ts";

/** Longer than a standby needs to take over. */
const FAILOVER_MS = 6000;
/** How long a leader that says it is at work may take. */
const WORK_MS = 30_000;
/** An attempt stays open beside later ones, so that a slow answer still counts. */
const ATTEMPT_MS = 5000;
/** A hung leader is silent, and across accounts so is nats-server 2.9 when there is none. */
const REPEAT_MS = 1000;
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
  const json: Ask<O>["json"] = (op, request, patienceMs) => {
    const id = randomUUID();
    const send = (onProgress: () => void): Promise<Uint8Array> =>
      callJson(bus, subject, op, request, ATTEMPT_MS, { id, onProgress });
    return untilAnswered(bus, clock, send, patienceMs);
  };
  const parsed = async <K extends keyof O & string>(
    op: K,
    request: z.input<O[K]["request"]>,
    patienceMs?: number,
  ): Promise<z.output<O[K]["answer"]>> =>
    decodeJson((operations[op] as O[K]).answer, await json(op, request, patienceMs)) as z.output<O[K]["answer"]>;
  return Object.assign(parsed, { json });
}

/** Likewise, on a subject that takes plain JSON: see `servePlainly`. */
export async function askPlainly<T>(
  bus: Bus,
  clock: Clock,
  subject: string,
  data: Uint8Array,
  answer: z.ZodType<T>,
): Promise<T> {
  // Nothing says that an answer is on its way, so a repeat in haste would find its own first attempt's work done.
  const send = (): Promise<Uint8Array> => callPlainly(bus, subject, data, ATTEMPT_MS);
  return decodeJson(answer, await untilAnswered(bus, clock, send, FAILOVER_MS, ATTEMPT_MS));
}

function untilAnswered(
  bus: Bus,
  clock: Clock,
  send: (onProgress: () => void) => Promise<Uint8Array>,
  patienceMs = FAILOVER_MS,
  repeatMs = REPEAT_MS,
): Promise<Uint8Array> {
  return new Promise((resolve, reject) => {
    const startMs = clock.monotonicMs();
    let giveUpMs = startMs + patienceMs;
    let heardMs = Number.NEGATIVE_INFINITY;
    let refusal: RackscopeError | undefined;
    let settled = false;
    let cancel: Cancel = () => {};

    function settle(how: () => void): void {
      settled = true;
      cancel();
      how();
    }

    function againIn(delayMs: number, untilMs = 0): void {
      cancel();
      if (settled) return;
      cancel = clock.after(delayMs, () => {
        const nowMs = clock.monotonicMs();
        const isDown = bus.isDown?.();
        if (nowMs < Math.max(untilMs, giveUpMs)) attempt();
        else if (isDown) settle(() => reject(natsDown()));
        else settle(() => reject(refusal ?? (nowMs - heardMs < FAILOVER_MS ? unfinished() : noCoordinator())));
      });
    }

    function onProgress(): void {
      heardMs = clock.monotonicMs();
      giveUpMs = Math.max(giveUpMs, Math.min(heardMs + FAILOVER_MS, startMs + WORK_MS));
      againIn(repeatMs);
    }

    function onFailure(error: unknown): void {
      if (error instanceof NoAnswerError && error.kind === "timeout") return;
      if (error instanceof NoAnswerError) refusal = undefined;
      else if (error instanceof RackscopeError && PASSING.includes(error.code)) refusal = error;
      else settle(() => reject(error));
      againIn(RETRY_MS);
    }

    function attempt(): void {
      // However little the patience, the first attempt has its time.
      againIn(repeatMs, startMs + ATTEMPT_MS);
      send(onProgress).then((answer) => settle(() => resolve(answer)), onFailure);
    }

    attempt();
  });
}

function unfinished(): RackscopeError {
  return new RackscopeError(
    "not-ready",
    "The coordinator has the request, and has not finished it.",
    "Check its log, and that NATS has a quorum. The request may still take effect.",
  );
}

function natsDown(): RackscopeError {
  return new RackscopeError(
    "no-server",
    "The connection to NATS is lost, so no coordinator can be asked.",
    "Check that NATS runs and can be reached. The connection comes back by itself.",
  );
}

function noCoordinator(): RackscopeError {
  return new RackscopeError(
    "no-coordinator",
    "No coordinator answers on this NATS server.",
    "Start one with `rackscope coordinator`, or check its log.",
  );
}
