import { z } from "zod";
import { messageOf, RackscopeError } from "./errors.ts";

/** Compiling a schema costs about as much as this many parses, so a short command never does it. */
const USES_BEFORE_COMPILING = 50;
const schemas = new WeakMap<z.ZodType, { uses: number; best: z.ZodType }>();

/** The same schema, compiled to plain code once it has been used often. It gives the same values and errors. */
export function quick<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const known = schemas.get(schema);
  if (!known) schemas.set(schema, { uses: 1, best: schema });
  else if (++known.uses === USES_BEFORE_COMPILING) known.best = z.compile(schema);
  return (known?.best ?? schema) as z.ZodType<T>;
}

export function encodeJson(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify(value));
}

/** Throws a `malformed` RackscopeError that says what is wrong. */
export function decodeJson<T>(schema: z.ZodType<T>, bytes: Uint8Array): T {
  return checkJson(schema, parseJson(bytes));
}

/** `decodeJson`, with no schema. */
export function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString());
  } catch (error) {
    throw malformed(messageOf(error));
  }
}

/** `decodeJson`, for what is already parsed. */
export function checkJson<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = quick(schema).safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw malformed(`${issue?.path.join(".") || "the message"}: ${issue?.message}`);
}

function malformed(what: string): RackscopeError {
  return new RackscopeError(
    "malformed",
    `Malformed message (${what.slice(0, 300)}).`,
    "Check what sent it, and that it is not newer than this rackscope.",
  );
}
