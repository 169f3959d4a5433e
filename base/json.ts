import type { z } from "zod";
import { messageOf, RackscopeError } from "./errors.ts";

export function encodeJson(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify(value));
}

/** Throws a `malformed` RackscopeError that says what is wrong. */
export function decodeJson<T>(schema: z.ZodType<T>, bytes: Uint8Array): T {
  let value: unknown;
  try {
    value = JSON.parse(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString());
  } catch (error) {
    throw malformed(messageOf(error));
  }
  return checkJson(schema, value);
}

/** `decodeJson`, for what is already parsed. */
export function checkJson<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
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
