import { readdirSync, readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import { compareNames } from "../../base/names.ts";
import { formatBytes } from "../../base/units.ts";
import { decodeSampleSet } from "../../events/samples/codec.ts";
import { isSampleSet } from "../../events/samples/envelope.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { type MetaRecord, readMetaRecord } from "../../formats/meta-record.ts";

const MAX_FILE_BYTES = 32_000_000;
const MAX_FILES = 1_000_000;

export type Skip = (path: string, error: RackscopeError) => void;
export type Input = { path: string; set: SampleSet } | { path: string; record: MetaRecord };

/** The files at and below `paths`, each once and in name order. A folder's hidden entries are left out. */
export function listFiles(paths: string[], skip: Skip): string[] {
  const seen = new Set<string>();
  const files: string[] = [];
  const visit = (path: string, stats: Stats): void => {
    const real = realpathSync.native(path);
    if (seen.has(real)) return;
    seen.add(real);
    if (stats.isFile()) files.push(path);
    else if (!stats.isDirectory())
      throw new RackscopeError("not-a-file", "This is not a file.", "Save it to a file first.");
    else {
      for (const name of readdirSync(path).filter((name) => !name.startsWith("."))) {
        const child = join(path, name);
        if (files.length > MAX_FILES) return;
        attempt(child, skip, () => visit(child, statSync(child)));
      }
    }
  };
  for (const path of paths) attempt(path, refuse, () => visit(path, statSync(path)));
  if (files.length > MAX_FILES) {
    throw new RackscopeError("too-many-files", "There are over a million files.", "Give fewer folders at a time.");
  }
  return files.sort(compareNames);
}

/** A file's format is told from its content. Undefined where it was skipped. */
export function readInput(path: string, skip: Skip): Input | undefined {
  return attempt(path, skip, (): Input => {
    const { size } = statSync(path);
    if (size === 0)
      throw new RackscopeError("empty-file", "The file is empty.", "Copy it again, or take a new sample.");
    if (size > MAX_FILE_BYTES) {
      const message = `At ${formatBytes(size)}, this is too large for a sample set or a record.`;
      throw new RackscopeError("too-large", message, "Unpack an archive first, and give its folder.");
    }
    const bytes = readFileSync(path);
    return isSampleSet(bytes) ? { path, set: decodeSampleSet(bytes) } : { path, record: readMetaRecord(bytes) };
  });
}

export function refuse(path: string, error: RackscopeError): never {
  throw new RackscopeError(error.code, `${path}: ${error.message}`, error.remedy);
}

function attempt<T>(path: string, skip: Skip, action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    skip(path, explained(error));
    return undefined;
  }
}

function explained(error: unknown): RackscopeError {
  if (error instanceof RackscopeError) return error;
  const { code, syscall } = error as NodeJS.ErrnoException;
  if (!syscall) throw error;
  if (code === "ENOENT")
    return new RackscopeError("no-such-file", "There is no such file or folder.", "Check the path.");
  return new RackscopeError(
    "unreadable",
    `It cannot be read (${messageOf(error)}).`,
    "Check the path and its permissions.",
  );
}
