import { RackscopeError } from "../../base/errors.ts";
import { type LogEntry, readLogEntry, type SnapshotRef } from "../../events/log/log.ts";
import { isNewerFormat } from "../../events/versions.ts";
import { apply, emptyLogState, type LogState } from "../../state-machines/log-state.ts";
import type { Stored } from "../../transport/store.ts";
import { malformed, type Services } from "../services.ts";
import { loadSnapshot } from "./snapshots.ts";

/** The fold of the log up to `seq`. */
export interface Replica {
  state: LogState;
  seq: number;
  snapshot: SnapshotRef | null;
  eventsSinceSnapshot: number;
}

type Reader = Pick<Services, "store" | "stats" | "log">;

/** The store holds what this coordinator cannot fold. Trying again will not help. */
export class UnreadableLogError extends RackscopeError {
  override readonly name: string = "UnreadableLogError";
}

/** The state at the newest snapshot, from where the caller follows the log. */
export async function loadReplica(services: Reader): Promise<Replica> {
  const { store } = services;
  const { first, last } = await store.log.bounds();
  let newest: LogEntry | null = null;
  for (let seq = last; seq >= first && !newest; seq--) {
    const stored = await store.log.get(seq);
    newest = stored && readEntry(stored);
  }
  const snapshot = newest?.snapshot ?? null;
  const state =
    snapshot && (await loadSnapshot(store.snapshots, snapshot).catch((error) => Promise.reject(tooNew(error))));
  if (snapshot && state) return { state, seq: snapshot.seq, snapshot, eventsSinceSnapshot: 0 };
  if (snapshot && first > 1) {
    if ((await store.log.bounds()).last > last) throw new Error("The snapshot was replaced while it was read");
    throw new UnreadableLogError(
      "snapshot-lost",
      "The log's start has expired, and the snapshot that stands for it is gone.",
      "Restore the stream RACKSCOPE_SNAPSHOTS, or purge RACKSCOPE_LOG: hosts then rejoin, and reports are kept.",
    );
  }
  return { state: emptyLogState(), seq: first - 1, snapshot: null, eventsSinceSnapshot: 0 };
}

export function fold(services: Reader, replica: Replica, stored: Stored): void {
  const entry = readEntry(stored, (error) => malformed(services, stored.subject, error));
  replica.seq = stored.seq;
  if (!entry) return;
  for (const event of entry.events) apply(replica.state, event, { seq: stored.seq, atUs: entry.atUs });
  replica.eventsSinceSnapshot += entry.events.length;
  if (entry.snapshot && entry.snapshot.seq > (replica.snapshot?.seq ?? 0)) {
    replica.snapshot = entry.snapshot;
    replica.eventsSinceSnapshot = 0;
  }
}

/** Null for what a stranger put in the stream. */
export function readEntry({ data }: Stored, onMalformed?: (error: unknown) => void): LogEntry | null {
  try {
    return readLogEntry(data);
  } catch (error) {
    if (isNewerFormat(error)) throw tooNew(error);
    onMalformed?.(error);
    return null;
  }
}

function tooNew(error: unknown): unknown {
  return isNewerFormat(error) ? new UnreadableLogError(error.code, error.message, "Upgrade this coordinator.") : error;
}
