import { setTimeout as delay } from "node:timers/promises";
import type { Cancel } from "../base/clock.ts";
import { jittered } from "../base/clock.ts";
import { RackscopeError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { type Bus, NoAnswerError } from "./bus.ts";
import type { Connection } from "./connection.ts";

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;
const REMINDER_MS = 60_000;

export interface PatientBus {
  /** Until there is a connection, what is published is lost and subscriptions wait. */
  bus: Bus;
  /** Resolves once connected or closed. Rejects where waiting cannot help, as with unreadable credentials. */
  connect(): Promise<void>;
  close(): Promise<void>;
}

/** Lets an agent run, and keep its own history, while NATS is away at start. */
export function patientBus(open: () => Promise<Connection>, log: Logger): PatientBus {
  const waiting = new Set<(bus: Bus) => void>();
  const closed = new AbortController();
  let connection: Connection | undefined;

  const bus: Bus = {
    publish: (subject, data) => connection?.bus.publish(subject, data),
    request: (...args) => connection?.bus.request(...args) ?? Promise.reject(new NoAnswerError("no-responders")),
    subscribe(subject, handle) {
      let cancel: Cancel = () => waiting.delete(start);
      const start = (real: Bus): void => {
        cancel = real.subscribe(subject, handle);
      };
      if (connection) start(connection.bus);
      else waiting.add(start);
      return () => cancel();
    },
  };

  async function connect(): Promise<void> {
    let remindMs = 0;
    for (let retryMs = FIRST_RETRY_MS; !closed.signal.aborted; retryMs = Math.min(retryMs * 2, LAST_RETRY_MS)) {
      try {
        connection = await open();
        if (closed.signal.aborted) return await connection.close();
        for (const start of waiting) start(connection.bus);
        return log.info({}, "connected to NATS");
      } catch (error) {
        if (!(error instanceof RackscopeError && error.code === "no-server")) throw error;
        if (performance.now() >= remindMs) {
          log.warn({ error: error.message, remedy: error.remedy }, "waiting for NATS");
          remindMs = performance.now() + REMINDER_MS;
        }
        await delay(jittered(retryMs, Math.random), undefined, { signal: closed.signal }).catch(() => {});
      }
    }
  }

  return {
    bus,
    connect,
    async close() {
      closed.abort();
      await connection?.close();
    },
  };
}
