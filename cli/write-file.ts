import { rename, rm, stat, writeFile } from "node:fs/promises";
import { messageOf, RackscopeError } from "../events/errors.ts";

const CHUNK_LENGTH = 256 * 1024;

/** Writes --out. A file that is there stays whole until the new one is. */
export async function writeOut(path: string, content: string | Uint8Array | Iterable<string>): Promise<void> {
  // A device or a pipe, such as /dev/stdout, must not be replaced.
  const inPlace = (await stat(path).catch(() => undefined))?.isFile() === false || path.startsWith("/dev/");
  const draft = inPlace ? path : `${path}.${process.pid}.partial`;
  try {
    await writeFile(draft, typeof content === "string" || content instanceof Uint8Array ? content : chunks(content));
    if (!inPlace) await rename(draft, path);
  } catch (error) {
    if (!inPlace) await rm(draft, { force: true }).catch(() => {});
    if (error instanceof RackscopeError) throw error;
    throw new RackscopeError(
      "cannot-write",
      `Cannot write ${path} (${messageOf(error).split(",")[0]}).`,
      "Check --out.",
    );
  }
}

function* chunks(lines: Iterable<string>): Generator<string> {
  let chunk = "";
  for (const line of lines) {
    chunk += line;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = "";
  }
  yield chunk;
}
