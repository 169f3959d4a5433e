// Only this folder talks to NATS. A connection wraps NATS's client as a `Bus` of plain subjects and bytes, which is all
// that the rest of the code sees, so the fleet simulator can stand in for it. rpc.ts and ask.ts build requests on the bus,
// and streams.ts gives JetStream's streams the same treatment.
import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import {
  type ConnectionOptions,
  connect,
  type NatsConnection,
  PermissionViolationError,
} from "@nats-io/transport-node";
import { RackscopeError, UsageError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { type Bus, NoAnswerError } from "./bus.ts";
import { connectFailure, notPermitted, whose } from "./refusals.ts";
import { type Credentials, readCredentials, type SecurityOptions, securitySettings } from "./security.ts";

export const DEFAULT_SERVER = "nats://127.0.0.1:4222";
/** A server that is hung or cut off keeps its connection, and the client's own pings take a minute to notice. */
const SILENT_MS = 2500;

export interface ServerOptions extends SecurityOptions {
  /** One URL, or several with commas between them. */
  server?: string;
  /** An agent's host name: its answers then arrive under that host's own subjects. */
  inboxHost?: string;
}

export interface Connection {
  bus: Bus;
  /** For this folder alone. */
  nats: NatsConnection;
  credentials: Credentials | undefined;
  clustered: boolean;
  /** For each stream whose last append was refused for lack of room, when. For this folder alone. */
  fullAtMs: Map<string, number>;
  /** False while it is reconnecting. */
  connected(): boolean;
  /** Resolves once the server has all that was sent, and rejects if it has refused a subscription. */
  flush(): Promise<void>;
  close(): Promise<void>;
}

/** What the bus and the watcher of the connection's status share. */
interface Link {
  nats: NatsConnection;
  credentials: Credentials | undefined;
  connected: boolean;
  /** NATS refuses a message by its subject alone, so each request in flight listens for its own. */
  requests: Set<(subject: string, refusal: Error) => void>;
  refusedSubscription?: Error;
}

/** Fails if no server answers now. Once connected, it reconnects for ever. */
export async function openConnection(options: ServerOptions, name: string, log?: Logger): Promise<Connection> {
  const urls = parseServers(options.server ?? DEFAULT_SERVER);
  const credentials = options.creds ? readCredentials(options.creds) : undefined;
  if (credentials && options.inboxHost) checkHost(credentials, options.inboxHost);
  const settings: ConnectionOptions = {
    servers: urls.map((url) => `${url.hostname}:${url.port || 4222}`),
    name,
    timeout: 5000,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 500,
    reconnectJitter: 500,
    pingInterval: 20_000,
    ignoreAuthErrorAbort: true,
    // Otherwise each request pays for a stack trace.
    noAsyncTraces: true,
    ...securitySettings(options, credentials, urls),
    ...(options.inboxHost ? { inboxPrefix: SUBJECTS.agentInbox(options.inboxHost) } : {}),
  };
  const server = urls.map((url) => `${url.protocol}//${url.host}`).join(",");
  const nats = await connect(settings).catch((error: unknown) => {
    throw connectFailure(error, server, credentials);
  });
  const link: Link = { nats, credentials, connected: true, requests: new Set() };
  void watchStatus(link, server, log);
  return {
    bus: natsBus(link, settings.inboxPrefix),
    nats,
    credentials,
    clustered: Boolean(nats.info?.cluster),
    fullAtMs: new Map(),
    connected: () => link.connected && !nats.isClosed(),
    async flush() {
      await nats.flush();
      if (link.refusedSubscription) throw link.refusedSubscription;
    },
    close: () => close(nats),
  };
}

/** Reads `host`, `host:4222`, `nats://host` or `tls://user:password@host:4222`, with commas between them. */
export function parseServers(list: string): URL[] {
  const items = list.split(/[\s,]+/).filter(Boolean);
  return (items.length > 0 ? items : [list]).map((item) => {
    const text = item.includes("://") ? item : `nats://${item}`;
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url?.hostname && ["nats:", "tls:"].includes(url.protocol)) return url;
    const shown = item.replace(/[^/]*@/, "");
    throw new UsageError(`"${shown}" is not a NATS server's address.`, "Give one such as nats://10.0.0.1:4222.");
  });
}

/** Otherwise an agent under the wrong name would run, and never be heard. */
function checkHost(credentials: Credentials, host: string): void {
  const { allow } = credentials.claims.nats.pub;
  const mayBeOwn = (subject: string): boolean =>
    subject === SUBJECTS.fromAgent(host) ||
    subject === SUBJECTS.allAgents ||
    /^(>|rackscope\.(>|\*|agent\.>))/.test(subject);
  if (allow.length === 0 || allow.some(mayBeOwn)) return;
  throw new RackscopeError(
    "not-permitted",
    `An agent named ${host} cannot use ${whose(credentials)}.`,
    "Give --host the name that they were issued for, or run `rackscope credentials issue agent` for this one.",
  );
}

function natsBus(link: Link, inboxPrefix = "_INBOX"): Bus {
  const { nats, credentials } = link;
  /** Of the ping that has no answer yet. */
  let pingedMs: number | undefined;
  const forgetPing = (): void => {
    pingedMs = undefined;
  };
  return {
    isDown() {
      if (!link.connected) return true;
      if (pingedMs === undefined) void nats.flush().then(forgetPing, forgetPing);
      pingedMs ??= performance.now();
      return performance.now() - pingedMs > SILENT_MS;
    },
    publish(subject, data) {
      unlessClosed(() => nats.publish(subject, data));
    },
    subscribe(subject, handle) {
      const subscription = nats.subscribe(subject, {
        callback(error, message) {
          if (error instanceof PermissionViolationError) link.refusedSubscription = notPermitted(error, credentials);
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
          link.requests.delete(onRefusal);
          subscription.unsubscribe();
          if (error) reject(error);
          else resolve();
        };
        const onRefusal = (refused: string, refusal: Error): void => {
          if (refused === subject) finish(refusal);
        };
        link.requests.add(onRefusal);
        // Not the library's inboxes, which count up: one that has been seen would give away the next.
        const inbox = `${inboxPrefix}.${randomBytes(12).toString("base64url")}`;
        const subscription = nats.subscribe(inbox, {
          callback(error, message) {
            if (error) finish(error instanceof PermissionViolationError ? notPermitted(error, credentials) : error);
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

async function watchStatus(link: Link, server: string, log?: Logger): Promise<void> {
  let lastLogged = "";
  for await (const status of link.nats.status()) {
    if (status.type === "disconnect") {
      if (link.connected) log?.warn({ server: status.server }, "lost NATS; reconnecting");
      link.connected = false;
    } else if (status.type === "reconnect") {
      [link.connected, lastLogged] = [true, ""];
      log?.info({ server: status.server }, "reconnected to NATS");
    } else if (status.type === "error") {
      const { error } = status;
      const denied = error instanceof PermissionViolationError;
      const refusal = denied ? notPermitted(error, link.credentials) : connectFailure(error, server, link.credentials);
      if (denied) for (const onRefusal of link.requests) onRefusal(error.subject, refusal);
      // Revoked credentials are refused again at every attempt to reconnect.
      if (error.message === lastLogged) continue;
      lastLogged = error.message;
      if (refusal.code === "no-server") log?.error({ error: error.message }, "NATS refused an operation");
      else log?.error({ code: refusal.code, remedy: refusal.remedy }, refusal.message);
    }
  }
}

async function close(nats: NatsConnection): Promise<void> {
  // A flush never ends while the server is away.
  await Promise.race([nats.flush().catch(() => {}), delay(1000, undefined, { ref: false })]);
  await nats.close();
}
