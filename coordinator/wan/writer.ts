// The one writer of the record stream, which must store each entry once however often it is sent.
//
// Nearly every period or reading starts after all that was stored before, and is new for certain: each batch carries
// that horizon, so a new leader learns it from the last batch alone. Such entries never wait for the read model. Only a
// late one, or telemetry, is first looked up there. Appends are fenced like the log's, and when another coordinator has
// written, all that this writer knew is dropped.
import { type Clock, sleep } from "../../base/clock.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { bytesOf, MAX_AHEAD_US } from "../../events/wan/period.ts";
import { fencedAppend } from "../../transport/fenced-append.ts";
import type { Stream } from "../../transport/store.ts";
import { batchHead, type Entries, packBatch, rollupHead, type Skipped } from "./records.ts";

/** Of JSON. Even one that gzip cannot shrink fits a message, and so does its roll-up. */
const BATCH_BYTES = 600_000;
const MAX_QUEUED_BYTES = 32 * 1024 * 1024;
/** Few large batches cost far less than many small ones. */
const GATHER_MS = 100;
const WARN_EVERY_MS = 30_000;
/** For each host, so that a repeat after a lost confirmation needs no look-up either. */
const KEYS_KEPT = 16;
/** Hosts and links. */
const MAX_OWNERS = 250_000;

export interface WriterDeps {
  records: Stream;
  rollups: Stream;
  /** Says which of the entries repeat each other, or what the streams held when it was called. */
  findStored(entries: Entries): Promise<Skipped>;
  clock: Clock;
  log: Logger;
}

interface Waiting {
  entries: Entries;
  bytes: number;
  resolve(skipped: Skipped): void;
  reject(error: unknown): void;
}

/** What a writer knows, for as long as nobody else writes. */
interface Tail {
  seq: number;
  atUs: number;
  horizonUs: number;
  /** No entry that others stored ends after this. */
  inheritedUs: number;
  /** What this writer has taken on from each host or link. */
  owners: Map<string, { endUs: number; keys: string[] }>;
  /** Settles once all that was taken on is stored. */
  stored: Promise<void>;
}

export class WanWriter {
  readonly #deps: WriterDeps;
  readonly #arrivals: Batcher;
  readonly #doubtful: Batcher;
  #tail: Tail | undefined;
  #queuedBytes = 0;
  #stopped = false;
  #warnedAtMs = Number.NEGATIVE_INFINITY;

  constructor(deps: WriterDeps) {
    this.#deps = deps;
    this.#arrivals = new Batcher(deps.clock, (batch) => this.#sort(batch));
    this.#doubtful = new Batcher(deps.clock, (batch) => this.#lookUp(batch));
  }

  /** Resolves once all are in the stream, from now or before. After a rejection it is safe to record them again. */
  async record(some: Partial<Entries>): Promise<Skipped> {
    const entries = { periods: [], claims: [], readings: [], ...some };
    const bytes = Buffer.byteLength(JSON.stringify(entries));
    if (this.#queuedBytes + bytes > MAX_QUEUED_BYTES) throw busy();
    this.#queuedBytes += bytes;
    try {
      return await new Promise((resolve, reject) => this.#arrivals.add({ entries, bytes, resolve, reject }));
    } catch (error) {
      this.#warn(error);
      throw new RackscopeError("not-ready", `Not stored (${messageOf(error)}).`, "Send it again.");
    } finally {
      this.#queuedBytes -= bytes;
    }
  }

  stop(): void {
    this.#stopped = true;
  }

  /** Stores what is certain, and passes the rest on. */
  async #sort(batch: Waiting[]): Promise<void> {
    this.#tail ??= await this.#readTail();
    const tail = this.#tail;
    const skipped: Skipped = new Map();
    const certain: Waiting[] = [];
    for (const waiting of batch) {
      const spans = spansOf(waiting.entries);
      const isRepeat = ([owner, , key]: Owned): boolean => tail.owners.get(owner)?.keys.includes(key) ?? false;
      const isNew = ([owner, { startUs }]: Owned): boolean =>
        startUs >= (tail.owners.get(owner)?.endUs ?? tail.inheritedUs);
      if (waiting.entries.claims.length === 0 && spans.every((one) => isRepeat(one) || isNew(one))) {
        for (const one of spans) {
          if (isRepeat(one)) skipped.set(one[1], "duplicate");
          else takeOn(tail, one);
        }
        certain.push(waiting);
        continue;
      }
      // So that a repeat of it is in doubt too, and waits its turn behind it.
      for (const one of spans) reach(tail, one);
      // Those that wait for a broken read model must leave room for those that need none.
      if (this.#doubtful.bytes + waiting.bytes > MAX_QUEUED_BYTES / 2) waiting.reject(busy());
      else this.#doubtful.add(waiting);
    }
    await this.#store(tail, certain, skipped);
  }

  async #lookUp(batch: Waiting[]): Promise<void> {
    const tail = this.#tail;
    if (!tail) throw new Error("another coordinator wrote to the stream");
    const entries = merged(batch);
    // They may have been sorted under an earlier tail.
    for (const one of spansOf(entries)) reach(tail, one);
    await tail.stored;
    await this.#store(tail, batch, await this.#deps.findStored(entries));
  }

  async #store(tail: Tail, batch: Waiting[], skipped: Skipped): Promise<void> {
    const { periods, claims, readings } = merged(batch);
    const isNew = (entry: object): boolean => !skipped.has(entry);
    const fresh = { periods: periods.filter(isNew), claims: claims.filter(isNew), readings: readings.filter(isNew) };
    if (Object.values(fresh).some(({ length }) => length > 0)) {
      tail.stored = tail.stored.then(() => this.#append(tail, fresh));
    }
    await tail.stored;
    for (const { resolve } of batch) resolve(skipped);
  }

  async #append(tail: Tail, entries: Entries): Promise<void> {
    const { records, clock } = this.#deps;
    const clockUs = clock.nowUs();
    tail.atUs = Math.max(clockUs, tail.atUs + 1);
    tail.horizonUs = spansOf(entries).reduce((most, [, { endUs }]) => Math.max(most, endUs), tail.horizonUs);
    const data = packBatch(entries, tail.atUs, { clockUs, horizonUs: tail.horizonUs });
    const warn = (error: unknown): void => this.#warn(error);
    try {
      await fencedAppend(records, SUBJECTS.wanRecords, data, {
        afterSeq: tail.seq,
        clock,
        warn,
        stopped: () => this.#stopped,
      });
      tail.seq++;
    } catch (error) {
      this.#tail = undefined;
      throw error;
    }
  }

  async #readTail(): Promise<Tail> {
    const { records, rollups, clock } = this.#deps;
    const { last: seq, head: batch } = await lastHead(records, batchHead);
    const { head: rollup } = await lastHead(rollups, rollupHead);
    // Where no batch says, only the limit on the future does.
    const horizonUs = batch?.horizonUs ?? (seq === 0 && !rollup ? 0 : clock.nowUs() + MAX_AHEAD_US);
    const atUs = Math.max(batch?.atUs ?? 0, rollup?.atUs ?? 0);
    return { seq, atUs, horizonUs, inheritedUs: horizonUs, owners: new Map(), stored: Promise.resolve() };
  }

  #warn(error: unknown): void {
    const { clock, log } = this.#deps;
    if (this.#stopped || clock.monotonicMs() - this.#warnedAtMs < WARN_EVERY_MS) return;
    this.#warnedAtMs = clock.monotonicMs();
    log.warn({ error: messageOf(error) }, "cannot store the ledger; its senders will try again");
  }
}

/** Hands what waits to `work`, a message's worth at a time, and rejects a batch whose work fails. */
class Batcher {
  bytes = 0;
  readonly #clock: Clock;
  readonly #work: (batch: Waiting[]) => Promise<void>;
  readonly #queue: Waiting[] = [];
  #draining = false;

  constructor(clock: Clock, work: (batch: Waiting[]) => Promise<void>) {
    this.#clock = clock;
    this.#work = work;
  }

  add(waiting: Waiting): void {
    this.#queue.push(waiting);
    this.bytes += waiting.bytes;
    if (!this.#draining) void this.#drain();
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    while (this.#queue.length > 0) {
      if (this.bytes < BATCH_BYTES) await sleep(this.#clock, GATHER_MS);
      let [count, bytes] = [0, 0];
      for (const next of this.#queue) {
        if (count > 0 && bytes + next.bytes > BATCH_BYTES) break;
        [count, bytes] = [count + 1, bytes + next.bytes];
      }
      this.bytes -= bytes;
      const batch = this.#queue.splice(0, count);
      await this.#work(batch).catch((error: unknown) => {
        for (const { reject } of batch) reject(error);
      });
    }
    this.#draining = false;
  }
}

/** Two of one owner's entries with the same key are the same entry. */
type Owned = [owner: string, span: { startUs: number; endUs: number }, key: string];

function spansOf({ periods, readings }: Entries): Owned[] {
  return [
    ...periods.map((period): Owned => [`host ${period.host}`, period, `${period.startUs} ${bytesOf(period)}`]),
    ...readings.map((reading): Owned => [`link ${reading.link}`, reading, `${reading.startUs}`]),
  ];
}

function reach(tail: Tail, [owner, { endUs }]: Owned): void {
  if (tail.owners.size >= MAX_OWNERS && !tail.owners.has(owner)) {
    for (const known of tail.owners.values()) tail.inheritedUs = Math.max(tail.inheritedUs, known.endUs);
    tail.owners.clear();
  }
  const known = tail.owners.get(owner) ?? { endUs: tail.inheritedUs, keys: [] };
  tail.owners.set(owner, { ...known, endUs: Math.max(known.endUs, endUs) });
}

function takeOn(tail: Tail, one: Owned): void {
  reach(tail, one);
  const keys = tail.owners.get(one[0])?.keys ?? [];
  if (keys.push(one[2]) > KEYS_KEPT) keys.shift();
}

function merged(batch: Waiting[]): Entries {
  return {
    periods: batch.flatMap(({ entries }) => entries.periods),
    claims: batch.flatMap(({ entries }) => entries.claims),
    readings: batch.flatMap(({ entries }) => entries.readings),
  };
}

/** Of the last message that can be read. */
async function lastHead<Head>(
  stream: Stream,
  headOf: (data: Uint8Array) => Head,
): Promise<{ last: number; head?: Head }> {
  const { first, last } = await stream.bounds();
  for (let seq = last; seq >= Math.max(first, 1); seq--) {
    const stored = await stream.get(seq);
    try {
      if (stored) return { last, head: headOf(stored.data) };
    } catch {
      // The read model reports it.
    }
  }
  return { last };
}

function busy(): RackscopeError {
  return new RackscopeError("busy", "Too many records are already waiting.", "Try again shortly.");
}
