// One task's process on one machine: it receives and sends as it is told. It loads nothing but Node's own modules,
// because a lab starts a dozen of these at once.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, isIPv6 } from "node:net";

export interface Endpoint {
  address: string;
  port: number;
}

export interface Receive {
  protocol?: "tcp" | "udp";
}

export interface Send {
  to: Endpoint[];
  protocol?: "tcp" | "udp";
  /** To each endpoint in each round, split over its flows. */
  bytes: number;
  /** To each endpoint. 1 by default. */
  flows?: number;
  /** TCP flows leave from these addresses in turn. */
  sources?: string[];
  /** Rounds fall on multiples of this since 1970, so senders keep step with no word between them. None by default. */
  everyMs?: number;
  /** Moves every round later. */
  offsetMs?: number;
  /** Moves each endpoint's rounds this much later than the one before. */
  staggerMs?: number;
  /** A round that is later than this is skipped. 5 by default. */
  maxLatenessMs?: number;
  /** No round comes before this time, or at or after that one, in ms since 1970. */
  fromMs?: number;
  untilMs?: number;
}

/** Payload bytes since the process started. */
export interface Totals {
  receivedBytes: number;
  sentBytes: number;
}

/** One round at once, on the flows that are open to an endpoint. */
export interface Burst {
  to: Endpoint;
  bytes: number;
}

export type Order =
  | ({ type: "receive" } & Receive)
  | ({ type: "send" } & Send)
  | ({ type: "burst" } & Burst)
  | { type: "pause" | "totals" };

type Flow = (bytes: Buffer) => void;

const DATAGRAM_BYTES = 1400;
const SOCKET_BUFFER_BYTES = 4 * 1024 * 1024;
/** A flow with this much still to send skips its round. */
const MAX_BACKLOG_BYTES = 4 * 1024 * 1024;
const MAX_LATENESS_MS = 5;

const totals: Totals = { receivedBytes: 0, sentBytes: 0 };
const timers = new Set<NodeJS.Timeout>();
const opened: { to: Endpoint; flow: Flow }[] = [];

function count(data: Buffer): void {
  totals.receivedBytes += data.length;
}

async function receive({ protocol = "tcp" }: Receive): Promise<number> {
  if (protocol === "tcp") {
    const server = createServer((socket) => socket.on("data", count).on("error", () => {})).listen(0, "::");
    await once(server, "listening");
    return (server.address() as AddressInfo).port;
  }
  const socket = createSocket({ type: "udp6", recvBufferSize: SOCKET_BUFFER_BYTES });
  await once(socket.on("message", count).bind(0), "listening");
  return socket.address().port;
}

async function tcpFlow({ address, port }: Endpoint, localAddress?: string): Promise<Flow> {
  const socket = connect({ host: address, port, localAddress, noDelay: true });
  await once(socket, "connect");
  socket.on("error", () => {});
  return (bytes) => {
    if (!socket.writable || socket.writableLength > MAX_BACKLOG_BYTES) return;
    socket.write(bytes);
    totals.sentBytes += bytes.length;
  };
}

async function udpFlow({ address, port }: Endpoint): Promise<Flow> {
  const socket = createSocket({ type: isIPv6(address) ? "udp6" : "udp4", sendBufferSize: SOCKET_BUFFER_BYTES });
  socket.connect(port, address);
  await once(socket, "connect");
  socket.on("error", () => {});
  return (bytes) => {
    for (let at = 0; at < bytes.length; at += DATAGRAM_BYTES) socket.send(bytes.subarray(at, at + DATAGRAM_BYTES));
    totals.sentBytes += bytes.length;
  };
}

async function send(order: Send): Promise<void> {
  const { to, flows = 1, sources = [], offsetMs = 0, staggerMs = 0 } = order;
  const open: typeof tcpFlow = order.protocol === "udp" ? udpFlow : tcpFlow;
  const payload = Buffer.alloc(Math.round(order.bytes / flows));
  for (const [index, together] of (staggerMs > 0 ? to.map((endpoint) => [endpoint]) : [to]).entries()) {
    // Every endpoint's first flow, then every endpoint's second, so that all their bursts start together.
    const ends = Array.from({ length: flows }, () => together).flat();
    const own = await Promise.all(
      ends.map(async (end, at) => ({ to: end, flow: await open(end, sources[at % sources.length]) })),
    );
    opened.push(...own);
    repeat({ ...order, offsetMs: offsetMs + index * staggerMs }, () => {
      for (const { flow } of own) flow(payload);
    });
  }
}

function burst({ to, bytes }: Burst): void {
  const own = opened.filter((one) => one.to.address === to.address && one.to.port === to.port);
  const payload = Buffer.alloc(Math.round(bytes / own.length));
  for (const { flow } of own) flow(payload);
}

/** A round that a stall has swallowed is skipped: catching up would make a burst of traffic that was spread out. */
function repeat(order: Send, round: () => void): void {
  const { everyMs, offsetMs = 0, fromMs = 0, untilMs = Number.POSITIVE_INFINITY } = order;
  if (!everyMs) return;
  const dueMs = Math.ceil((Math.max(fromMs, Date.now()) - offsetMs) / everyMs) * everyMs + offsetMs;
  if (dueMs >= untilMs) return;
  const timer = setTimeout(() => {
    timers.delete(timer);
    if (Date.now() - dueMs <= (order.maxLatenessMs ?? MAX_LATENESS_MS)) round();
    repeat({ ...order, fromMs: dueMs + 1 }, round);
  }, dueMs - Date.now());
  timers.add(timer);
}

function obey(order: Order): Promise<unknown> | Totals {
  if (order.type === "receive") return receive(order);
  if (order.type === "send") return send(order);
  if (order.type === "burst") burst(order);
  if (order.type === "pause") {
    timers.forEach(clearTimeout);
    timers.clear();
  }
  return totals;
}

// Only now, because the user may have no right to read this file.
const [uid] = process.argv.slice(2);
if (uid) process.setuid?.(Number(uid));

process.on("message", async (order: Order) => process.send?.((await obey(order)) ?? null));
process.on("disconnect", () => process.exit());
