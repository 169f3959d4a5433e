import { realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { messageOf, RackscopeError } from "../base/errors.ts";

const CHUNK_LENGTH = 256 * 1024;

/** Writes --out. A file that is there stays whole until the new one is, and keeps its mode and any link to it. */
export async function writeOut(path: string, content: string | Uint8Array | Iterable<string>): Promise<void> {
  const old = await stat(path).catch(() => undefined);
  // A device or a pipe, such as /dev/stdout, must not be replaced.
  const inPlace = old?.isFile() === false || path.startsWith("/dev/");
  const target = await realpath(path).catch(() => path);
  const draft = inPlace ? path : `${target}.${process.pid}.partial`;
  try {
    const data = typeof content === "string" || content instanceof Uint8Array ? content : chunks(content);
    await writeFile(draft, data, { mode: old?.mode });
    if (!inPlace) await rename(draft, target);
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
