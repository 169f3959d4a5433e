import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import {
  type Authenticator,
  type ConnectionOptions,
  connect,
  createInbox,
  credsAuthenticator,
  type NatsConnection,
} from "@nats-io/transport-node";
import { messageOf, RackscopeError } from "../errors.ts";
import type { Logger } from "../runtime/logger.ts";
import { SUBJECTS } from "../subjects.ts";
import { type Bus, NoAnswerError } from "./ports.ts";

export const DEFAULT_SERVER = "nats://127.0.0.1:4222";

export interface ServerOptions {
  /** One URL, or several with commas between them. */
  server?: string;
  /** The path of a credentials file. */
  creds?: string;
  /** An agent's host name: its answers then arrive under that host's own subjects. */
  inboxHost?: string;
}

export interface Connection {
  bus: Bus;
  /** For this folder alone. */
  nats: NatsConnection;
  clustered: boolean;
  /** Resolves once the server has all that was sent. */
  flush(): Promise<void>;
  close(): Promise<void>;
}

/** Fails if no server answers now. Once connected, it reconnects for ever. */
export async function openConnection(options: ServerOptions, name: string, log?: Logger): Promise<Connection> {
  const server = options.server ?? DEFAULT_SERVER;
  const settings: ConnectionOptions = {
    servers: server.split(",").map((url) => url.trim()),
    name,
    timeout: 5000,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 500,
    reconnectJitter: 500,
    pingInterval: 20_000,
    ignoreAuthErrorAbort: true,
    // Otherwise each request pays for a stack trace.
    noAsyncTraces: true,
    ...(options.inboxHost ? { inboxPrefix: SUBJECTS.agentInbox(options.inboxHost) } : {}),
    ...(options.creds ? { authenticator: readCredentials(options.creds) } : {}),
  };
  const nats = await connect(settings).catch((error: unknown) => {
    throw new RackscopeError(
      "no-server",
      `Cannot connect to NATS at ${server.replace(/\/\/[^/@]*@/g, "//")} (${messageOf(error) || "refused"}).`,
      "Start one with `rackscope up`, or name yours with --server or NATS_URL.",
    );
  });
  if (log) void logStatus(nats, log);
  return {
    bus: natsBus(nats, settings.inboxPrefix),
    nats,
    clustered: Boolean(nats.info?.cluster),
    flush: () => nats.flush(),
    close: () => close(nats),
  };
}

function readCredentials(path: string): Authenticator {
  try {
    return credsAuthenticator(readFileSync(path));
  } catch (error) {
    throw new RackscopeError("bad-credentials", `Cannot read ${path} (${messageOf(error)}).`, "Check --creds.");
  }
}

function natsBus(nats: NatsConnection, inboxPrefix?: string): Bus {
  return {
    publish(subject, data) {
      unlessClosed(() => nats.publish(subject, data));
    },
    subscribe(subject, handle) {
      const subscription = nats.subscribe(subject, {
        callback(error, message) {
          if (error) return;
          const respond = (data: Uint8Array): void => unlessClosed(() => message.respond(data));
          handle({ subject: message.subject, data: message.data, respond });
        },
      });
      return () => subscription.unsubscribe();
    },
    request: (subject, data, timeoutMs, onAnswer) =>
      new Promise((resolve, reject) => {
        if (nats.isClosed()) return reject(new NoAnswerError("no-responders"));
        const finish = (error?: Error): void => {
          clearTimeout(timer);
          subscription.unsubscribe();
          if (error) reject(error);
          else resolve();
        };
        const inbox = createInbox(inboxPrefix);
        const subscription = nats.subscribe(inbox, {
          callback(error, message) {
            if (error) finish(error);
            else if (message.headers?.code === 503) finish(new NoAnswerError("no-responders"));
            else if (onAnswer(message.data)) finish();
            else timer.refresh();
          },
        });
        const timer = setTimeout(() => finish(new NoAnswerError("timeout")), timeoutMs).unref();
        unlessClosed(() => nats.publish(subject, data, { reply: inbox }));
      }),
  };
}

/** The bus promises no delivery, so a send that the client refuses is only a lost message. */
function unlessClosed(send: () => void): void {
  try {
    send();
  } catch {}
}

async function logStatus(nats: NatsConnection, log: Logger): Promise<void> {
  for await (const status of nats.status()) {
    if (status.type === "disconnect") log.warn({ server: status.server }, "lost NATS; reconnecting");
    if (status.type === "reconnect") log.info({ server: status.server }, "reconnected to NATS");
    if (status.type === "error") log.error({ error: status.error.message }, "NATS refused an operation");
  }
}

async function close(nats: NatsConnection): Promise<void> {
  // A flush never ends while the server is away.
  await Promise.race([nats.flush().catch(() => {}), delay(1000, undefined, { ref: false })]);
  await nats.close();
}
