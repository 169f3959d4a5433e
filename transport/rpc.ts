// Requests and answers over a Bus. An answer is gzipped JSON in as many messages as it needs, since a report with
// its series can be larger than one. Each starts with two u16: its index, and how many there are. An empty
// message says that the answer is still being worked out.
import { promisify } from "node:util";
import { gunzip, gunzipSync, gzip, gzipSync } from "node:zlib";
import { z } from "zod";
import type { Cancel, Clock } from "../base/clock.ts";
import { messageOf, RackscopeError, UsageError } from "../base/errors.ts";
import { decodeJson, encodeJson } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { type Bus, type Message, NoAnswerError } from "./bus.ts";

export type Operations = Record<string, { request: z.ZodType; answer: z.ZodType }>;

/** A Uint8Array stands for an answer that is already JSON, as a worker thread makes it. */
type Result<Schema extends z.ZodType> = z.input<Schema> | Uint8Array;

export type Handlers<O extends Operations> = {
  [K in keyof O]: (request: z.output<O[K]["request"]>) => Promise<Result<O[K]["answer"]>> | Result<O[K]["answer"]>;
};

const PART_BYTES = 512 * 1024;
const MAX_ANSWER_BYTES = 256 * 1024 * 1024;
const MAX_IN_FLIGHT = 512;
/** Longer than a client takes to repeat itself, so that its newest attempt stays open for a real answer. */
const REFUSE_AFTER_MS = 1500;
/** Below this, a trip to the thread pool costs more than it saves. */
const INLINE_BYTES = 64 * 1024;

const Request = z.object({ op: z.string().max(64), request: z.unknown(), id: z.string().max(64).optional() });
const Failure = z.object({ error: z.object({ code: z.string(), message: z.string(), remedy: z.string() }) });
const ANSWER_HEAD = Buffer.from('{"answer":');
const FAILURE_HEAD = Buffer.from('{"error":');

/** Attempts with one `id` are worked on once while they overlap, and the newest gets the answer. */
export interface Repeatable {
  id: string;
  /** Hears each sign that an answer is on its way. */
  onProgress(): void;
}

/** One attempt, with the answer left as JSON. Rejects with NoAnswerError, or the RackscopeError of the handler. */
export async function callJson(
  bus: Bus,
  subject: string,
  op: string,
  request: unknown,
  timeoutMs: number,
  repeatable?: Repeatable,
): Promise<Uint8Array> {
  const parts = new Map<number, Uint8Array>();
  await bus.request(subject, encodeJson({ op, request, id: repeatable?.id }), timeoutMs, (data) => {
    if (data.length >= 4) {
      const head = new DataView(data.buffer, data.byteOffset, data.length);
      parts.set(head.getUint16(0, true), data.subarray(4));
      if (parts.size >= head.getUint16(2, true)) return true;
    }
    repeatable?.onProgress();
    return false;
  });
  const json = await unpack(Buffer.concat([...parts].sort(([a], [b]) => a - b).map(([, part]) => part)));
  if (ANSWER_HEAD.equals(json.subarray(0, ANSWER_HEAD.length))) return json.subarray(ANSWER_HEAD.length, -1);
  throw errorOf(json);
}

function errorOf(json: Uint8Array): RackscopeError {
  const { code, message, remedy } = decodeJson(Failure, json).error;
  return code === "usage" ? new UsageError(message, remedy) : new RackscopeError(code, message, remedy);
}

/** `callJson`, with the answer parsed. */
export async function call<O extends Operations, K extends keyof O & string>(
  bus: Bus,
  subject: string,
  operations: O,
  op: K,
  request: z.input<O[K]["request"]>,
  timeoutMs: number,
): Promise<z.output<O[K]["answer"]>> {
  const json = await callJson(bus, subject, op, request, timeoutMs);
  return decodeJson((operations[op] as O[K]).answer, json) as z.output<O[K]["answer"]>;
}

/** `onFault` hears of each malformed request and each handler that broke, and the caller gets an error for it. */
export function serve<O extends Operations>(
  bus: Bus,
  subject: string,
  operations: O,
  handlers: Handlers<O>,
  onFault: (error: unknown) => void,
): Cancel {
  let inFlight = 0;
  /** Where each repeatable request in hand wants its answer. */
  const newest = new Map<string, Message>();

  async function receive(message: Message): Promise<void> {
    if (message.data.length > LIMITS.requestBytes) {
      throw new RackscopeError("malformed", "The request is over 64 KiB.", "Send a smaller one.");
    }
    const { op, request, id } = decodeJson(Request, message.data);
    if (id !== undefined) {
      const inHand = newest.has(id);
      newest.set(id, message);
      if (inHand) return message.respond(new Uint8Array());
    }
    inFlight++;
    try {
      const packed = await handle(op, request)
        .then(wrap)
        .catch((error: unknown) => failure(error, onFault))
        .then(pack);
      send((id !== undefined && newest.get(id)) || message, packed);
    } finally {
      inFlight--;
      if (id !== undefined) newest.delete(id);
    }
  }

  async function handle(op: string, request: unknown): Promise<unknown> {
    if (inFlight > MAX_IN_FLIGHT) {
      throw new RackscopeError("busy", `${MAX_IN_FLIGHT} requests are already waiting.`, "Try again shortly.");
    }
    const operation = Object.hasOwn(operations, op) ? operations[op] : undefined;
    if (!operation) throw new RackscopeError("malformed", `There is no operation "${op}".`, "Upgrade the daemon.");
    const handler = handlers[op] as (request: unknown) => unknown;
    return handler(decodeJson(operation.request, encodeJson(request ?? {})));
  }

  return bus.subscribe(subject, (message) => {
    receive(message)
      .catch(async (error: unknown) => send(message, await pack(failure(error, onFault))))
      .catch(onFault);
  });
}

/** Fails each request with `refusal`, if there is one still after whoever can serve it has had the time to. */
export function refuseLate(bus: Bus, clock: Clock, subject: string, refusal: () => RackscopeError | null): Cancel {
  return bus.subscribe(subject, (message) =>
    clock.after(REFUSE_AFTER_MS, () => {
      const error = refusal();
      if (error) send(message, gzipSync(failure(error, () => {})));
    }),
  );
}

/** For senders with any NATS client: the request is the message, and the answer or `{error}` is one of plain JSON. */
export function servePlainly(
  bus: Bus,
  subject: string,
  handle: (data: Uint8Array) => Promise<object>,
  onFault: (error: unknown) => void,
): Cancel {
  return bus.subscribe(subject, ({ data, respond }) => {
    void handle(data)
      .then(encodeJson, (error: unknown) => failure(error, onFault))
      .then(respond);
  });
}

/** One attempt at what `servePlainly` serves. */
export async function callPlainly(bus: Bus, subject: string, data: Uint8Array, timeoutMs: number): Promise<Uint8Array> {
  let json: Uint8Array = new Uint8Array();
  await bus.request(subject, data, timeoutMs, (received) => {
    json = received;
    return true;
  });
  if (FAILURE_HEAD.equals(json.subarray(0, FAILURE_HEAD.length))) throw errorOf(json);
  return json;
}

function failure(error: unknown, onFault: (error: unknown) => void): Uint8Array {
  const known = error instanceof RackscopeError;
  if (!known || error.code === "malformed") onFault(error);
  const [code, remedy] = known ? [error.code, error.remedy] : ["internal", "Try again, and see the daemon's log."];
  return encodeJson({ error: { code, message: messageOf(error), remedy } } satisfies z.input<typeof Failure>);
}

function send(to: Message, packed: Uint8Array): void {
  const count = Math.ceil(packed.length / PART_BYTES);
  for (let index = 0; index < count; index++) {
    const head = Buffer.alloc(4);
    head.writeUInt16LE(index, 0);
    head.writeUInt16LE(count, 2);
    to.respond(Buffer.concat([head, packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES)]));
  }
}

function wrap(answer: unknown): Uint8Array {
  const json = answer instanceof Uint8Array ? answer : encodeJson(answer ?? null);
  return Buffer.concat([ANSWER_HEAD, json, Buffer.from("}")]);
}

function pack(json: Uint8Array): Uint8Array | Promise<Uint8Array> {
  return json.length < INLINE_BYTES ? gzipSync(json) : promisify(gzip)(json, { level: 1 });
}

async function unpack(packed: Uint8Array): Promise<Uint8Array> {
  const options = { maxOutputLength: MAX_ANSWER_BYTES };
  try {
    return packed.length < INLINE_BYTES ? gunzipSync(packed, options) : await promisify(gunzip)(packed, options);
  } catch {
    // Parts of two answers, from an old leader and a new one: as good as no answer.
    throw new NoAnswerError("timeout");
  }
}
