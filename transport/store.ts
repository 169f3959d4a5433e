// What the coordinator needs of its streams. JetStream implements it, and so does the fleet simulator.
import type { Cancel } from "../base/clock.ts";

export interface Stored {
  seq: number;
  subject: string;
  data: Uint8Array;
  /** What the writer attached beside the data. */
  note?: string;
}

export interface AppendOptions {
  /** For a while, the stream stores only the first message with this id. */
  id?: string;
  /** Store only if this is the stream's last sequence. */
  afterSeq?: number;
  note?: string;
  contentType?: string;
}

/** Another writer got there first. */
export class ConflictError extends Error {
  override readonly name: string = "ConflictError";
}

/** A JetStream stream. Any call may reject while the servers are away, and an append may still have been stored. */
export interface Stream {
  /** Resolves to the message's sequence, or rejects with ConflictError where `afterSeq` no longer holds. */
  append(subject: string, data: Uint8Array, options: AppendOptions): Promise<number>;
  /** Null where there is no such message, or it has expired. */
  get(seq: number): Promise<Stored | null>;
  /** `first` is `last + 1` where all has expired. */
  bounds(): Promise<{ first: number; last: number }>;
  /** Delivers each message from `fromSeq` on, once and in order, through outages. It waits for `handle`. */
  follow(fromSeq: number, handle: (stored: Stored) => void | Promise<void>): Cancel;
  /** Drops every message before `seq`. */
  trim(seq: number): Promise<void>;
}

export interface Store {
  log: Stream;
  samples: Stream;
  reports: Stream;
  snapshots: Stream;
}
