import { join, parse } from "node:path";
import { messageOf } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { Id } from "../../base/names.ts";
import { readSampleHead, SAMPLE_SET_EXTENSION } from "../../events/samples/codec.ts";
import { formatOf } from "../../events/samples/envelope.ts";
import { isNewerFormat } from "../../events/versions.ts";
import type { Spool } from "../deps.ts";
import { PARTIAL_EXTENSION } from "../host/files.ts";
import { type Disk, systemDisk } from "./disk.ts";

export interface SpoolLimits {
  sets: number;
  bytes: number;
  /** For the sets that the disk would not take. */
  memoryBytes: number;
}

export interface SpoolFormat {
  extensions: RegExp;
  extensionOf(bytes: Uint8Array): string;
  /** Throws where the bytes are damaged, or of a newer format. */
  check(bytes: Uint8Array): unknown;
}

/** Release 0.1 erases an `.rss` file that it cannot read. Later formats are `.rss2` and so on, which it leaves alone. */
const SAMPLE_SETS: SpoolFormat = {
  extensions: /^\.rss\d*$/,
  extensionOf: (bytes) => SAMPLE_SET_EXTENSION + (formatOf(bytes) > 1 ? formatOf(bytes) : ""),
  check: readSampleHead,
};
const SPOOL_LIMITS: SpoolLimits = { sets: 4096, bytes: 256_000_000, memoryBytes: 8_000_000 };
/** An empty file that marks a capture as sampled, so that a restart and a clock step cannot bring it back. */
const REMOVED_EXTENSION = ".done";
const REMOVED_KEPT = 32;

/** A file for each sample set. Where the disk fails, sets are held in memory, so that they are still delivered. */
export function openSpool(
  folder: string,
  log: Logger,
  limits: SpoolLimits = SPOOL_LIMITS,
  format: SpoolFormat = SAMPLE_SETS,
  disk: Disk = systemDisk,
): Spool {
  const held = new Map<string, { size: number; extension: string; inMemory?: Uint8Array; newer?: true }>();
  const removed = new Set<string>();
  const pathOf = (captureId: string, extension: string): string => join(folder, captureId + extension);

  /** The spool's books are in memory, so a failing disk only costs what a restart would recover. */
  function attempt(action: () => void): void {
    try {
      action();
    } catch (error) {
      log.debug({ error: messageOf(error) }, "could not tidy the spool");
    }
  }

  function total(inMemoryOnly: boolean): number {
    let bytes = 0;
    for (const { size, inMemory } of held.values()) if (inMemory || !inMemoryOnly) bytes += size;
    return bytes;
  }

  function trim(): void {
    for (const [captureId, { inMemory }] of held) {
      const overall = held.size > limits.sets || total(false) > limits.bytes;
      if (!overall && total(true) <= limits.memoryBytes) break;
      if (overall || inMemory) remove(captureId);
    }
  }

  function remove(captureId: string): void {
    const { extension = "" } = held.get(captureId) ?? {};
    held.delete(captureId);
    if (removed.has(captureId)) return;
    removed.add(captureId);
    attempt(() => disk.empty(pathOf(captureId, extension), pathOf(captureId, REMOVED_EXTENSION)));
    for (const oldest of removed) {
      if (removed.size <= REMOVED_KEPT) break;
      removed.delete(oldest);
      attempt(() => disk.remove(pathOf(oldest, REMOVED_EXTENSION)));
    }
  }

  // Ids sort by time.
  for (const file of disk.list(folder).sort()) {
    const { name, ext } = parse(file);
    if (ext === PARTIAL_EXTENSION) attempt(() => disk.remove(join(folder, file)));
    if (!Id.safeParse(name).success) continue;
    if (ext === REMOVED_EXTENSION) removed.add(name);
    if (!format.extensions.test(ext)) continue;
    // One that cannot be reached now is still to be sent.
    held.set(name, { size: 0, extension: ext });
    attempt(() => held.set(name, { size: disk.size(pathOf(name, ext)), extension: ext }));
  }
  // A clock that was set back gives a ledger period the id of an earlier one.
  for (const id of held.keys()) removed.delete(id);

  return {
    async put(captureId, bytes) {
      const entry = { size: bytes.length, extension: format.extensionOf(bytes) };
      removed.delete(captureId);
      try {
        await disk.write(pathOf(captureId, entry.extension), bytes);
        held.set(captureId, entry);
      } catch (error) {
        const remedy = "Free some space, or give --state-dir a folder that the agent can write.";
        log.warn({ captureId, error: messageOf(error), remedy }, "cannot spool to disk; holding it in memory");
        held.set(captureId, { ...entry, inMemory: bytes });
      }
      trim();
    },
    get(captureId) {
      const entry = held.get(captureId);
      if (!entry || entry.inMemory) return entry?.inMemory ?? null;
      const bytes = disk.read(pathOf(captureId, entry.extension));
      try {
        if (!bytes) throw new Error("The file is gone");
        format.check(bytes);
      } catch (error) {
        if (!isNewerFormat(error)) {
          log.warn({ captureId, error: messageOf(error) }, "cannot read a spooled file");
          return null;
        }
        // Only the coordinator has to understand it.
        if (!entry.newer)
          log.warn({ captureId, error: error.message }, "a newer release spooled this; sending it as it is");
        entry.newer = true;
      }
      return bytes;
    },
    remove,
    wasRemoved: (captureId) => removed.has(captureId),
    ids: () => [...held.keys()],
    bytes: () => total(false),
  };
}
