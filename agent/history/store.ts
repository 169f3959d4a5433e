import { readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { formatTime } from "../../base/units.ts";
import type { HistoryRun } from "../../events/agent/api.ts";
import { encodeSampleSet, SAMPLE_SET_EXTENSION } from "../../events/samples/codec.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { hasRoom } from "../host/disk-room.ts";
import { listFolder, PARTIAL_EXTENSION, writeAtomically } from "../host/files.ts";

const KEPT_US = 7 * 86_400 * 1_000_000;
const MAX_RUNS = 20_000;
/** The name holds all that a listing shows, so that no file is opened for one. */
const FILE_NAME = /^(\d{1,16})\.(\d+)us\.(\d+)\.(\d+)pct\.([\w-]+)\.rss$/;

interface Entry {
  file: string;
  startUs: number;
  run: HistoryRun;
  /** It was out of date when `expire` last looked. */
  doomed?: boolean;
}

/** A week of a host's own runs, each an ordinary sample-set file, within a size cap. */
export class HistoryStore {
  /** Oldest first. */
  private entries: Entry[] = [];
  private readonly folder: string;
  private readonly capBytes: number;

  private constructor(folder: string, capBytes: number) {
    this.folder = folder;
    this.capBytes = capBytes;
  }

  static async open(folder: string, capBytes: number): Promise<HistoryStore> {
    const store = new HistoryStore(folder, capBytes);
    for (const file of listFolder(folder).sort()) {
      const path = join(folder, file);
      if (file.endsWith(PARTIAL_EXTENSION)) await rm(path).catch(() => {});
      const stats = await stat(path).catch(() => null);
      if (stats) store.enter(file, stats.size);
    }
    return store;
  }

  /** Newest first, but those that are dated ahead come last, so that none passes for the latest. */
  list(sinceUs: number, nowUs: number): HistoryRun[] {
    const wanted = this.entries.filter(({ startUs }) => startUs >= sinceUs).reverse();
    return wanted.sort((a, b) => Number(a.startUs > nowUs) - Number(b.startUs > nowUs)).map(({ run }) => run);
  }

  async read(captureId: string): Promise<Buffer | null> {
    const entry = this.entries.find(({ run }) => run.captureId === captureId);
    return entry ? readFile(join(this.folder, entry.file)).catch(() => null) : null;
  }

  /** Throws where the disk has no room for more. */
  async makeRoom(): Promise<void> {
    await this.trim();
    if (!(await hasRoom(this.folder))) throw new Error("the disk is nearly full");
  }

  async add(set: SampleSet): Promise<void> {
    const bytes = encodeSampleSet(set);
    const { startUs, intervalUs, buckets, captureId } = set;
    const file = `${startUs}.${intervalUs}us.${buckets}.${peakPercent(set)}pct.${captureId}${SAMPLE_SET_EXTENSION}`;
    await writeAtomically(join(this.folder, file), bytes);
    this.enter(file, bytes.length);
    await this.trim();
  }

  /** Drops the runs that are over a week old at two calls in a row: a clock may be ahead for a while. */
  async expire(nowUs: number): Promise<void> {
    for (const entry of this.entries) {
      const outOfDate = entry.startUs < nowUs - KEPT_US;
      if (outOfDate && entry.doomed) await this.remove(entry);
      entry.doomed = outOfDate;
    }
  }

  private enter(file: string, bytes: number): void {
    const [, start, interval, buckets, peak, captureId] = FILE_NAME.exec(file) ?? [];
    if (!captureId) return;
    const startUs = Number(start);
    const grid = { intervalUs: Number(interval), buckets: Number(buckets) };
    const run = { captureId, start: formatTime(startUs), ...grid, peakIngressPercent: Number(peak), bytes };
    this.entries.push({ file, startUs, run });
  }

  /** Drops the oldest runs, until the rest are within the cap. */
  private async trim(): Promise<void> {
    let bytes = this.entries.reduce((sum, { run }) => sum + run.bytes, 0);
    for (let oldest = this.entries[0]; oldest; oldest = this.entries[0]) {
      if (bytes <= this.capBytes && this.entries.length <= MAX_RUNS) return;
      await this.remove(oldest);
      bytes -= oldest.run.bytes;
    }
  }

  private async remove(entry: Entry): Promise<void> {
    await rm(join(this.folder, entry.file), { force: true });
    this.entries = this.entries.filter((other) => other !== entry);
  }
}

function peakPercent({ ports, intervalUs }: SampleSet): number {
  const shares = ports.map(({ series, linkBitsPerSecond }) => {
    const peakBytes = series.ingressBytes?.reduce((most, bytes) => Math.max(most, bytes), 0) ?? 0;
    return (peakBytes * 8e6) / (linkBitsPerSecond * intervalUs);
  });
  return Math.round(100 * Math.max(...shares));
}
