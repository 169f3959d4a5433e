// Requests and answers over a Bus. An answer is gzipped JSON in as many messages as it needs, since a report with
// its series can be larger than one. Each starts with two u16: its index, and how many there are.
import { promisify } from "node:util";
import { gunzip, gunzipSync, gzip, gzipSync } from "node:zlib";
import { z } from "zod";
import { messageOf, RackscopeError, UsageError } from "../errors.ts";
import { decodeJson, encodeJson } from "../json.ts";
import { LIMITS } from "../limits.ts";
import type { Cancel } from "../runtime/clock.ts";
import { type Bus, NoAnswerError } from "./ports.ts";

export type Operations = Record<string, { request: z.ZodType; answer: z.ZodType }>;

/** A Uint8Array stands for an answer that is already JSON, as a worker thread makes it. */
type Result<Schema extends z.ZodType> = z.input<Schema> | Uint8Array;

export type Handlers<O extends Operations> = {
  [K in keyof O]: (request: z.output<O[K]["request"]>) => Promise<Result<O[K]["answer"]>> | Result<O[K]["answer"]>;
};

const PART_BYTES = 512 * 1024;
const MAX_ANSWER_BYTES = 256 * 1024 * 1024;
const MAX_IN_FLIGHT = 512;
/** Below this, a trip to the thread pool costs more than it saves. */
const INLINE_BYTES = 64 * 1024;

const Request = z.object({ op: z.string().max(64), request: z.unknown() });
const Failure = z.object({ error: z.object({ code: z.string(), message: z.string(), remedy: z.string() }) });
const ANSWER_HEAD = Buffer.from('{"answer":');

/** One attempt, with the answer left as JSON. Rejects with NoAnswerError, or the RackscopeError of the handler. */
export async function callJson(
  bus: Bus,
  subject: string,
  op: string,
  request: unknown,
  timeoutMs: number,
): Promise<Uint8Array> {
  const parts = new Map<number, Uint8Array>();
  await bus.request(subject, encodeJson({ op, request }), timeoutMs, (data) => {
    const head = new DataView(data.buffer, data.byteOffset, data.length);
    if (data.length < 4) return false;
    parts.set(head.getUint16(0, true), data.subarray(4));
    return parts.size >= head.getUint16(2, true);
  });
  const json = await unpack(Buffer.concat([...parts].sort(([a], [b]) => a - b).map(([, part]) => part)));
  if (ANSWER_HEAD.equals(json.subarray(0, ANSWER_HEAD.length))) return json.subarray(ANSWER_HEAD.length, -1);
  const { error } = decodeJson(Failure, json);
  if (error.code === "usage") throw new UsageError(error.message, error.remedy);
  throw new RackscopeError(error.code, error.message, error.remedy);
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

  async function handle(data: Uint8Array): Promise<unknown> {
    if (data.length > LIMITS.requestBytes) {
      throw new RackscopeError("malformed", "The request is over 64 KiB.", "Send a smaller one.");
    }
    if (inFlight > MAX_IN_FLIGHT) {
      throw new RackscopeError("busy", `${MAX_IN_FLIGHT} requests are already waiting.`, "Try again shortly.");
    }
    const { op, request } = decodeJson(Request, data);
    const operation = Object.hasOwn(operations, op) ? operations[op] : undefined;
    if (!operation) throw new RackscopeError("malformed", `There is no operation "${op}".`, "Upgrade the daemon.");
    const handler = handlers[op] as (request: unknown) => unknown;
    return handler(decodeJson(operation.request, encodeJson(request ?? {})));
  }

  function describe(error: unknown): z.input<typeof Failure> {
    const known = error instanceof RackscopeError;
    if (!known || error.code === "malformed") onFault(error);
    const [code, remedy] = known ? [error.code, error.remedy] : ["internal", "Try again, and see the daemon's log."];
    return { error: { code, message: messageOf(error), remedy } };
  }

  return bus.subscribe(subject, (message) => {
    inFlight++;
    handle(message.data)
      .then(wrap)
      .catch((error) => encodeJson(describe(error)))
      .then(pack)
      .then((packed) => {
        const count = Math.ceil(packed.length / PART_BYTES);
        for (let index = 0; index < count; index++) {
          const head = Buffer.alloc(4);
          head.writeUInt16LE(index, 0);
          head.writeUInt16LE(count, 2);
          message.respond(Buffer.concat([head, packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES)]));
        }
      })
      .catch(onFault)
      .finally(() => inFlight--);
  });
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
