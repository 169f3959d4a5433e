// Whatever is stored or published carries a version. Each version keeps its reader for ever, and each reader gives
// today's type. A version that only adds optional fields or new kinds can share today's schema. Before any other
// change, copy the schema for the old version, and end the copy in a `.transform` that upcasts it.
import { z } from "zod";
import { RackscopeError } from "../base/errors.ts";
import { checkJson, parseJson } from "../base/json.ts";

const NEWER = "newer-format";

/** `what` starts a sentence: "The sample set". */
export function newerFormat(what: string, found: number, known: number): RackscopeError {
  return new RackscopeError(
    NEWER,
    `${what} is in format ${found}, and this rackscope reads up to format ${known}.`,
    "Upgrade rackscope.",
  );
}

/** What failed so is whole, and must be kept. */
export function isNewerFormat(error: unknown): error is RackscopeError {
  return error instanceof RackscopeError && error.code === NEWER;
}

/** `version` finds the version in a document of any version. `readers` start with that of version 1. */
export function versionedReader<T>(
  what: string,
  version: z.ZodType<number>,
  readers: readonly z.ZodType<T>[],
): (bytes: Uint8Array) => T {
  const positive = version.pipe(z.int().positive());
  return (bytes) => {
    const document = parseJson(bytes);
    const found = checkJson(positive, document);
    const reader = readers[found - 1];
    if (!reader) throw newerFormat(what, found, readers.length);
    return checkJson(reader, document);
  };
}

export const VersionField = z.object({ version: z.number() }).transform(({ version }) => version);
