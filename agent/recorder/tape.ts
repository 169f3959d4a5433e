// What the recorder keeps. Each file is a few seconds, as a sample set, and its name says where it lies.
import { readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { RECORDER_INTERVAL_US, type RecorderSettings } from "../../events/agent/recorder.ts";
import { decodeSampleSet, encodeSampleSet } from "../../events/samples/codec.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { isNewerFormat } from "../../events/versions.ts";
import { hasRoom } from "../host/disk-room.ts";
import { listFolder } from "../host/files.ts";
import { endOf, GAPS, type Gap, type Place } from "./places.ts";
import type { Stretch } from "./splice.ts";

const MAX_FILES = 40_000;
/** A file takes whole blocks. */
const BLOCK_BYTES = 4096;
/** For what the disk has not taken. */
const MEMORY_BYTES = 8_000_000;
/** More than the host's own history leaves, so that the recorder does not stop it. */
const RESERVES = 2;
/** Age alone removes a file only this long after its time is up, so that a clock that is hours ahead erases nothing. */
const GRACE_US = 86_400_000_000;
const FILE_NAME = new RegExp(
  `^(\\d{1,16})\\.(\\d{1,5})\\.(\\w+)\\.(${Object.keys(GAPS).join("|")})\\.(\\d{1,15})\\.tape$`,
);

export type TapeLimits = Pick<RecorderSettings, "keepUs" | "sizeBytes">;

export interface Reel extends Place {
  size: number;
  /** Until the disk has them. */
  bytes?: Uint8Array;
  /** It has not been offered to the disk yet. */
  fresh?: boolean;
}

export class Tape {
  /** Oldest first. */
  reels: Reel[] = [];
  /** The disk had no room for the last one. */
  shortened = false;
  private writing: Promise<void> | undefined;
  private readonly folder: string;
  private readonly log: Logger;

  private constructor(folder: string, log: Logger) {
    this.folder = folder;
    this.log = log;
  }

  static async open(folder: string, log: Logger): Promise<Tape> {
    const tape = new Tape(folder, log);
    for (const file of listFolder(folder).sort()) {
      const [, startUs, buckets, run, after, tick] = FILE_NAME.exec(file) ?? [];
      const stats = run && (await stat(join(folder, file)).catch(() => null));
      if (!stats) continue;
      const place = {
        run,
        after: after as Gap,
        tick: Number(tick),
        startUs: Number(startUs),
        buckets: Number(buckets),
      };
      tape.reels.push({ ...place, size: sizeOnDisk(stats.size) });
    }
    return tape;
  }

  add(stretches: Stretch[], limits: TapeLimits): void {
    for (const { set, ...place } of stretches) {
      const bytes = encodeSampleSet(set);
      this.reels.push({ ...place, size: sizeOnDisk(bytes.length), bytes, fresh: true });
      this.trim(limits, endOf(place));
    }
    this.writing ??= this.write().finally(() => {
      this.writing = undefined;
    });
  }

  /** Null where it is gone or damaged, and it is then no longer among the reels. Throws where it may be sound. */
  async read(reel: Reel): Promise<SampleSet | null> {
    try {
      const set = decodeSampleSet(reel.bytes ?? (await readFile(this.pathOf(reel))));
      if (set.buckets === reel.buckets) return set;
      throw new Error("it is not as long as its name says");
    } catch (error) {
      const { syscall, code } = Object(error);
      if (isNewerFormat(error) || (syscall && code !== "ENOENT")) throw error;
      if (this.reels.includes(reel))
        this.log.warn({ path: this.pathOf(reel), error: messageOf(error) }, "dropped a damaged part of the recording");
      await this.remove([reel]);
      return null;
    }
  }

  trim({ keepUs, sizeBytes }: TapeLimits, nowUs: number): void {
    const kept = { us: 0, bytes: 0, inMemory: 0, files: 0 };
    const excess = this.reels.toReversed().filter((reel) => {
      const full = kept.us >= keepUs || kept.bytes + reel.size > sizeBytes || kept.files >= MAX_FILES;
      kept.us += reel.buckets * RECORDER_INTERVAL_US;
      kept.bytes += reel.size;
      kept.inMemory += reel.bytes?.length ?? 0;
      kept.files++;
      return full || (reel.bytes && kept.inMemory > MEMORY_BYTES) || endOf(reel) < nowUs - keepUs - GRACE_US;
    });
    void this.remove(excess);
  }

  async erase(): Promise<void> {
    await this.remove(this.reels);
  }

  /** Resolves once the disk has been offered everything. */
  async written(): Promise<void> {
    await this.writing;
  }

  private async write(): Promise<void> {
    for (let reel = this.reels.find(isFresh); reel; reel = this.reels.find(isFresh)) {
      reel.fresh = false;
      let trouble: string | undefined;
      try {
        if (!(await hasRoom(this.folder, RESERVES))) {
          trouble = "the disk is nearly full";
          if (!(await this.free(reel.size))) throw new Error(trouble);
        }
        // It is not synced: after a power cut, a file's checksum shows whether it is whole.
        if (reel.bytes) await writeFile(this.pathOf(reel), reel.bytes, { mode: 0o600 });
        reel.bytes = undefined;
      } catch (error) {
        trouble = messageOf(error);
      }
      if (reel.bytes || !this.reels.includes(reel)) await this.unlink(reel);
      const remedy = "Free some space under --state-dir. Recording and captures go on meanwhile.";
      if (trouble && !this.shortened)
        this.log.warn({ error: trouble, remedy }, "the recorder keeps less than it should");
      if (!trouble && this.shortened) this.log.info({}, "the recorder has room again");
      this.shortened = trouble !== undefined;
    }
  }

  /** Gives up the oldest files, and says whether they came to that much. */
  private async free(bytes: number): Promise<boolean> {
    let left = bytes;
    const oldest = this.reels.filter((reel) => {
      if (reel.bytes || left <= 0) return false;
      left -= reel.size;
      return true;
    });
    await this.remove(oldest);
    return left <= 0;
  }

  private async remove(reels: Reel[]): Promise<void> {
    if (reels.length === 0) return;
    const gone = new Set(reels);
    this.reels = this.reels.filter((reel) => !gone.has(reel));
    for (const reel of gone) if (!reel.bytes) await this.unlink(reel);
  }

  private async unlink(reel: Reel): Promise<void> {
    await rm(this.pathOf(reel), { force: true }).catch((error: unknown) => {
      this.log.debug({ error: messageOf(error) }, "could not remove a part of the recording");
    });
  }

  private pathOf({ startUs, buckets, run, after, tick }: Place): string {
    return join(this.folder, `${startUs}.${buckets}.${run}.${after}.${tick}.tape`);
  }
}

function isFresh(reel: Reel): boolean {
  return reel.fresh === true;
}

function sizeOnDisk(bytes: number): number {
  return Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;
}
