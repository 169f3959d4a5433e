// The two-site lab's web server and its client. It takes its orders over Node's message channel.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, get, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { finished } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "../../client/client.ts";

export interface Serve {
  type: "serve";
  uid: number;
  /** Makes it a service that says whose behalf it worked on, for the requests that say so. */
  telemetry?: { server: string; host: string; service: string };
}

export interface Download {
  /** Its path is the size in bytes. It may have `user` and `task` as parameters. */
  url: string;
  flows: number;
  /** Each flow asks at most this often. */
  everyMs: number;
}

export type Order = Serve | { type: "become"; uid: number } | { type: "fetch"; downloads: Download[]; forMs: number };

/** Resolves to its port. */
async function serve({ uid, telemetry }: Serve): Promise<number> {
  process.setuid?.(uid);
  const client = telemetry && (await connect(telemetry));
  const server = createServer(async (request, response) => {
    const start = new Date().toISOString();
    const { pathname, searchParams } = new URL(request.url ?? "", "http://lab");
    const bytes = Number(pathname.slice(1));
    const [user, task, peer] = [searchParams.get("user"), searchParams.get("task"), request.socket.remoteAddress];
    await finished(response.end(Buffer.alloc(bytes)));
    if (!client || !user || !task) return;
    const record = { id: randomUUID(), user, task, peer, bytes, start, end: new Date().toISOString() };
    await client.sendTelemetry({ ...telemetry, records: [{ ...record, direction: "sent" }] });
  });
  await once(server.listen(0), "listening");
  return (server.address() as AddressInfo).port;
}

async function download({ url, everyMs }: Download, untilMs: number): Promise<void> {
  while (Date.now() + everyMs < untilMs) {
    const turn = delay(everyMs);
    const response = await new Promise<IncomingMessage>((resolve) => get(url, resolve));
    await Promise.all([finished(response.resume()), turn]);
  }
}

async function obey(order: Order): Promise<unknown> {
  if (order.type === "serve") return serve(order);
  if (order.type === "become") return process.setuid?.(order.uid);
  const untilMs = Date.now() + order.forMs;
  const flows = order.downloads.flatMap((one) => Array.from({ length: one.flows }, () => download(one, untilMs)));
  return void (await Promise.all(flows));
}

process.on("message", async (order: Order) => process.send?.((await obey(order)) ?? true));
