// The one way in which a stream is followed. Whatever goes wrong with a consumer, the cure is to open it again.
import { setTimeout as delay } from "node:timers/promises";
import { type Consumer, type ConsumerMessages, JetStreamApiError, type JsMsg } from "@nats-io/jetstream";

const REOPEN_MS = 250;
const STALL_MS = 2000;

export interface Reader {
  open(): Promise<Consumer>;
  handle(message: JsMsg): void | Promise<void>;
  /** Whether the stream holds a message that is due. */
  isBehind?(): Promise<boolean>;
  onOpen?(): void;
  onLost?(error: unknown): void;
}

/** Resolves once `signal` has aborted. */
export async function keepConsuming(reader: Reader, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await consume(reader, signal).catch((error: unknown) => signal.aborted || reader.onLost?.(error));
    await delay(REOPEN_MS, undefined, { signal, ref: false }).catch(() => {});
  }
}

async function consume(reader: Reader, signal: AbortSignal): Promise<never> {
  const messages = await (await reader.open()).consume({ max_messages: 128, expires: 5000, idle_heartbeat: 1000 });
  const stop = (): void => messages.stop();
  // Odd while a message is being handled.
  let steps = 0;
  let stepsBefore = -1;
  // Where this client was on a server that died, the library stops listening for heartbeats, and never starts again.
  // So a stream that is ahead of an idle reader counts as a hang.
  const watchdog = setInterval(async () => {
    const [seen, idle] = [steps, steps === stepsBefore && steps % 2 === 0];
    stepsBefore = steps;
    if (!idle || !(await reader.isBehind?.().catch(() => false))) return;
    await delay(REOPEN_MS, undefined, { ref: false });
    if (steps === seen) stop();
  }, STALL_MS).unref();
  signal.addEventListener("abort", stop);
  try {
    signal.throwIfAborted();
    reader.onOpen?.();
    stopOnSilence(messages).catch(() => {});
    for await (const message of messages) {
      signal.throwIfAborted();
      steps++;
      await reader.handle(message);
      steps++;
    }
    throw new Error("it fell silent");
  } finally {
    signal.removeEventListener("abort", stop);
    clearInterval(watchdog);
    stop();
  }
}

/** A consumer hangs when the server that hosts it dies, and only says that heartbeats are missing. */
async function stopOnSilence(messages: ConsumerMessages): Promise<void> {
  for await (const { type } of messages.status()) {
    if (/heartbeats_missed|_not_found|_deleted/.test(type)) messages.stop();
  }
}

export function hasCode(error: unknown, code: number): boolean {
  return error instanceof JetStreamApiError && error.code === code;
}
