import {
  DeliverPolicy,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
  jetstreamManager,
  type StreamConfig,
} from "@nats-io/jetstream";
import { headers, type MsgHdrs } from "@nats-io/transport-node";
import { messageOf, RackscopeError } from "../base/errors.ts";
import { SUBJECTS } from "../events/subjects.ts";
import type { Connection } from "./connection.ts";
import { hasCode, keepConsuming, type Reader } from "./consume.ts";
import { ConflictError, type Store, type Stored, type Stream } from "./store.ts";

export const LOG_STREAM = "RACKSCOPE_LOG";
export const SAMPLE_STREAM = "RACKSCOPE_SAMPLES";
export const REPORT_STREAM = "RACKSCOPE_REPORTS";

const NOTE_HEADER = "Rackscope-Note";
const SUBJECTS_OVERLAP = 10065;
/** The account's limit, and the server's. */
const NO_ROOM = [10002, 10023];
const TIMEOUT_MS = 2000;
const DUPLICATE_WINDOW_US = 600_000_000;

export interface StreamSpec {
  name: string;
  subject: string;
  /** For ever, by default. */
  maxAgeUs?: number;
  maxBytes?: number;
  /** Keeps only the newest message of each subject. */
  lastPerSubject?: boolean;
  /** By default 3 in a cluster and 1 otherwise; a stream that exists keeps what it has. */
  replicas?: number;
}

export interface StoreSpec {
  retention: { samples: number; reports: number; samplesSize?: number };
  replicas?: number;
}

/** Makes the coordinator's streams, or brings their limits up to date. */
export async function openStore(connection: Connection, { retention, replicas }: StoreSpec): Promise<Store> {
  const open = (name: string, subject: string, limits: Partial<StreamSpec> = {}): Promise<Stream> =>
    openStream(connection, { name, subject, replicas, ...limits });
  return {
    // The leader trims these two itself, never past what a start needs.
    log: await open(LOG_STREAM, SUBJECTS.log),
    snapshots: await open("RACKSCOPE_SNAPSHOTS", SUBJECTS.snapshots),
    samples: await open(SAMPLE_STREAM, SUBJECTS.allSamples, {
      maxAgeUs: retention.samples,
      maxBytes: retention.samplesSize,
    }),
    reports: await open(REPORT_STREAM, SUBJECTS.allReports, { maxAgeUs: retention.reports }),
  };
}

export async function openStream(connection: Connection, spec: StreamSpec): Promise<Stream> {
  const manager = await jetstreamManager(connection.nats, { checkAPI: false, timeout: TIMEOUT_MS });
  const declare = (): Promise<void> => declareStream(manager, spec, connection.clustered ? 3 : 1);
  // Two coordinators that start together may both find it missing, and the second is then refused.
  await declare()
    .catch((error: unknown) => (hasCode(error, SUBJECTS_OVERLAP) ? declare() : Promise.reject(error)))
    .catch((error: unknown) => {
      const refused = error instanceof JetStreamApiError && error.status !== 503;
      throw new RackscopeError(
        refused ? "stream-refused" : "no-jetstream",
        `NATS cannot set up the stream ${spec.name} (${messageOf(error)}).`,
        "Run nats-server with JetStream (-js), with room on its disk and as many servers as `replicas` asks for.",
      );
    });
  const { name } = spec;
  const client = manager.jetstream();
  async function bounds(): ReturnType<Stream["bounds"]> {
    const { state, cluster } = await manager.streams.info(name).catch(async (error: unknown) => {
      // The servers may have come back with an empty store.
      if (hasCode(error, JetStreamApiCodes.StreamNotFound)) await declare();
      throw error;
    });
    // A server that is cut off from the others still answers, from its own old copy.
    if (cluster && !cluster.leader) throw new Error(`${name} has no leader`);
    return { first: state.messages === 0 ? state.last_seq + 1 : state.first_seq, last: state.last_seq };
  }
  return {
    async append(subject, data, { id, afterSeq, note, contentType }) {
      const head = headers();
      if (note) head.set(NOTE_HEADER, note);
      if (contentType) head.set("Content-Type", contentType);
      if (afterSeq !== undefined) head.set("Nats-Expected-Last-Sequence", String(afterSeq));
      const ack = await client
        .publish(subject, data, { msgID: id, headers: head, timeout: TIMEOUT_MS })
        .catch((error: unknown) => {
          if (hasCode(error, JetStreamApiCodes.StreamWrongLastSequence)) throw new ConflictError(messageOf(error));
          if (NO_ROOM.some((code) => hasCode(error, code))) {
            connection.fullAtMs.set(name, performance.now());
            throw storeFull(name);
          }
          // Makes the stream again if it is gone, so that the caller's next try can work.
          bounds().catch(() => {});
          throw error;
        });
      // A cluster answers so for a repeat of an append that it refused, and has stored nothing.
      if (ack.seq === 0) throw new Error(`${name} did not store the message`);
      connection.fullAtMs.delete(name);
      return ack.seq;
    },
    async get(seq) {
      const message = await manager.streams.getMessage(name, { seq });
      return message && stored(message.seq, message.subject, message.data, message.header);
    },
    bounds,
    follow: (fromSeq, handle) => follow(connection, manager, name, fromSeq, handle),
    async trim(seq) {
      // Purging up to 1 would purge everything.
      if (seq > 1) await manager.streams.purge(name, { seq });
    },
  };
}

export function storeFull(stream: string): RackscopeError {
  return new RackscopeError(
    "store-full",
    `NATS's store is full, so nothing can be added to ${stream}.`,
    "Raise the server's max_file_store or the account's limit, or shorten `retention`. Work then goes on by itself.",
  );
}

async function declareStream(manager: JetStreamManager, spec: StreamSpec, defaultReplicas: number): Promise<void> {
  const { name, subject, maxAgeUs = 0, maxBytes = -1 } = spec;
  const existing = await manager.streams.info(name).catch((error: unknown) => {
    if (!hasCode(error, JetStreamApiCodes.StreamNotFound)) throw error;
  });
  const limits = {
    max_age: maxAgeUs * 1000,
    max_bytes: maxBytes,
    max_msgs_per_subject: spec.lastPerSubject ? 1 : -1,
    duplicate_window: Math.min(DUPLICATE_WINDOW_US, maxAgeUs || Number.POSITIVE_INFINITY) * 1000,
    num_replicas: spec.replicas ?? existing?.config.num_replicas ?? defaultReplicas,
  } satisfies Partial<StreamConfig>;
  if (!existing) await manager.streams.add({ name, subjects: [subject], ...limits });
  else if (Object.entries(limits).some(([key, value]) => existing.config[key as keyof typeof limits] !== value)) {
    await manager.streams.update(name, limits);
  }
}

function follow(
  { nats }: Connection,
  manager: JetStreamManager,
  name: string,
  fromSeq: number,
  handle: (stored: Stored) => void | Promise<void>,
): () => void {
  let next = Math.max(fromSeq, 1);
  const abort = new AbortController();
  const reader: Reader = {
    open() {
      if (nats.isClosed()) abort.abort();
      const start = { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: next };
      return manager.jetstream().consumers.get(name, { ...start, inactive_threshold: 10_000 });
    },
    async handle({ seq, subject, data, headers }) {
      if (seq < next) return;
      await handle(stored(seq, subject, data, headers));
      next = seq + 1;
    },
    async isBehind() {
      const { state } = await manager.streams.info(name);
      return state.messages > 0 && state.last_seq >= next;
    },
  };
  void keepConsuming(reader, abort.signal);
  return () => abort.abort();
}

function stored(seq: number, subject: string, data: Uint8Array, head: MsgHdrs | undefined): Stored {
  return { seq, subject, data, note: head?.get(NOTE_HEADER) || undefined };
}
