import { z } from "zod";
import { messageOf, RackscopeError } from "./errors.ts";

export function encodeJson(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify(value));
}

/** Throws a `malformed` RackscopeError that says what is wrong. */
export function decodeJson<T>(schema: z.ZodType<T>, bytes: Uint8Array): T {
  try {
    return schema.parse(JSON.parse(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString()));
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const what = issue ? `${issue.path.join(".") || "the message"}: ${issue.message}` : messageOf(error);
    throw new RackscopeError(
      "malformed",
      `Malformed message (${what.slice(0, 300)}).`,
      "Check what sent it, and that it is not newer than this rackscope.",
    );
  }
}
