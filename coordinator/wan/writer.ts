// The one writer of the record stream. It leaves out what the tables already hold, and appends on condition that the
// stream has not grown since it looked. So neither a retry nor a deposed leader can store anything twice.

import { sleep, systemClock } from "../../base/clock.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { type Claim, type Entries, packBatch } from "./records.ts";
import type { View, WanStore } from "./store.ts";

/** Of JSON. Even one that gzip cannot shrink fits a message, and so does its roll-up. */
const BATCH_BYTES = 600_000;
const MAX_QUEUED_BYTES = 32 * 1024 * 1024;
/** Few large batches cost far less than many small ones. */
const GATHER_MS = 100;
const WARN_EVERY_MS = 30_000;

/** The entries that were not stored, and why. */
export type Skipped = Map<object, "duplicate" | "too-old">;

interface Waiting {
  entries: Entries;
  bytes: number;
  resolve(skipped: Skipped): void;
  reject(error: RackscopeError): void;
}

export class WanWriter {
  readonly #store: WanStore;
  readonly #log: Logger;
  #queue: Waiting[] = [];
  #queuedBytes = 0;
  #draining = false;
  #stopped = false;
  #warnedAtMs = Number.NEGATIVE_INFINITY;

  constructor(store: WanStore, log: Logger) {
    this.#store = store;
    this.#log = log;
  }

  /** Resolves once all are in the stream, from now or before. After a rejection it is safe to record them again. */
  record(some: Partial<Entries>): Promise<Skipped> {
    const entries = { periods: [], claims: [], readings: [], ...some };
    const bytes = Buffer.byteLength(JSON.stringify(entries));
    return new Promise((resolve, reject) => {
      if (this.#queuedBytes + bytes > MAX_QUEUED_BYTES) {
        return reject(new RackscopeError("busy", "32 MiB of records are already waiting.", "Try again shortly."));
      }
      this.#queuedBytes += bytes;
      this.#queue.push({ entries, bytes, resolve, reject });
      if (!this.#draining) void this.#drain();
    });
  }

  stop(): void {
    this.#stopped = true;
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    while (this.#queue.length > 0) {
      if (this.#queuedBytes < BATCH_BYTES) await sleep(systemClock, GATHER_MS);
      const batch = this.#take();
      try {
        const skipped = await this.#append(batch.map(({ entries }) => entries));
        for (const { resolve } of batch) resolve(skipped);
      } catch (error) {
        this.#warn(error);
        const failure = new RackscopeError("not-ready", `Not stored (${messageOf(error)}).`, "Send it again.");
        for (const { reject } of batch) reject(failure);
      }
    }
    this.#draining = false;
  }

  #take(): Waiting[] {
    let [count, bytes] = [0, 0];
    for (const next of this.#queue) {
      if (count > 0 && bytes + next.bytes > BATCH_BYTES) break;
      [count, bytes] = [count + 1, bytes + next.bytes];
    }
    this.#queuedBytes -= bytes;
    return this.#queue.splice(0, count);
  }

  async #append(all: Entries[]): Promise<Skipped> {
    if (this.#stopped) throw new Error("this coordinator no longer leads");
    const periods = all.flatMap((entries) => entries.periods);
    const claims = all.flatMap((entries) => entries.claims);
    const readings = all.flatMap((entries) => entries.readings);
    const skipped: Skipped = new Map();
    const { last } = await this.#store.records.bounds();
    const lastAtUs = await this.#store.read(async (view) => {
      await skipCovered(view.coarse(), "coverage", "host", periods, skipped);
      await skipCovered(view, "readings", "link", readings, skipped);
      await skipKnownClaims(view, claims, skipped);
      const [row] = await view.select<{ us: number | null }>(`SELECT max(at_us) AS us FROM ${view.table("batches")}`);
      return row?.us ?? 0;
    });
    if (skipped.size === periods.length + claims.length + readings.length) return skipped;
    const isNew = (entry: object): boolean => !skipped.has(entry);
    const fresh = { periods: periods.filter(isNew), claims: claims.filter(isNew), readings: readings.filter(isNew) };
    const data = packBatch(fresh, Math.max(systemClock.nowUs(), lastAtUs + 1));
    await this.#store.records.append(SUBJECTS.wanRecords, data, { afterSeq: last });
    return skipped;
  }

  #warn(error: unknown): void {
    if (this.#stopped || systemClock.monotonicMs() - this.#warnedAtMs < WARN_EVERY_MS) return;
    this.#warnedAtMs = systemClock.monotonicMs();
    this.#log.warn({ error: messageOf(error) }, "cannot store the ledger; its senders will try again");
  }
}

/** A period or a reading is a repeat if its start is in time that its host or link already has, rolled up or not. */
async function skipCovered<Owner extends "host" | "link">(
  view: View,
  table: "coverage" | "readings",
  owner: Owner,
  entries: (Record<Owner, string> & { startUs: number })[],
  skipped: Skipped,
): Promise<void> {
  if (entries.length === 0) return;
  const starts = entries.map(({ startUs }) => startUs);
  const known = await view.select<{ name: string; atUs: number }>(
    `SELECT name, at_us AS atUs FROM (SELECT unnest($names) AS name, unnest($starts)::BIGINT AS at_us)
     JOIN ${view.table(table)} ON ${owner} = name AND start_us <= at_us AND at_us < end_us
     WHERE end_us > ${Math.min(...starts)}`,
    { names: entries.map((entry) => entry[owner]), starts: starts.map(BigInt) },
  );
  const seen = new Set(known.map(({ name, atUs }) => `${atUs} ${name}`));
  for (const entry of entries) {
    const key = `${entry.startUs} ${entry[owner]}`;
    if (seen.has(key)) skipped.set(entry, "duplicate");
    seen.add(key);
  }
}

/** Roll-ups keep no ids, so a record that is no newer than its service's rolled-up ones may be one of them. */
async function skipKnownClaims(view: View, claims: Claim[], skipped: Skipped): Promise<void> {
  if (claims.length === 0) return;
  const known = await view.select<{ id: string }>(
    `SELECT id FROM ${view.table("claim_ids")} WHERE id IN (SELECT unnest($ids))`,
    { ids: claims.map(({ id }) => id) },
  );
  const rolled = await view.select<Pick<Claim, "host" | "service" | "endUs">>(
    `SELECT host, service, max(end_us) AS endUs FROM ${view.rolled("claims")}
     WHERE end_us >= ${Math.min(...claims.map(({ endUs }) => endUs))} GROUP BY ALL`,
  );
  const seen = new Set(known.map(({ id }) => id));
  for (const claim of claims) {
    const horizon = rolled.find(({ host, service }) => host === claim.host && service === claim.service);
    if (seen.has(claim.id)) skipped.set(claim, "duplicate");
    else if (horizon && claim.endUs <= horizon.endUs) skipped.set(claim, "too-old");
    seen.add(claim.id);
  }
}
