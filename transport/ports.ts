// What the daemons need of a transport. NATS implements it, and so does the fleet simulator.
import type { Cancel } from "../base/clock.ts";

export interface Message {
  subject: string;
  data: Uint8Array;
  /** Does nothing where the sender expects no answer. May be called more than once. */
  respond(data: Uint8Array): void;
}

/** Nobody is subscribed (`no-responders`), or no answer came in time (`timeout`). */
export class NoAnswerError extends Error {
  override readonly name: string = "NoAnswerError";
  readonly kind: "no-responders" | "timeout";

  constructor(kind: "no-responders" | "timeout") {
    super(kind === "timeout" ? "No answer came in time" : "Nobody is listening");
    this.kind = kind;
  }
}

/** Core NATS: at most once. */
export interface Bus {
  /** Never throws: a message that cannot be sent is lost. */
  publish(subject: string, data: Uint8Array): void;
  /** `*` matches one token. */
  subscribe(subject: string, handle: (message: Message) => void): Cancel;
  /** Passes each answer to `onAnswer` until it returns true. Rejects with NoAnswerError after `timeoutMs` of silence. */
  request(subject: string, data: Uint8Array, timeoutMs: number, onAnswer: (data: Uint8Array) => boolean): Promise<void>;
}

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
