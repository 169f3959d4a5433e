// The older part of a rebuild. It reads the stream backwards, a stretch at a time, while new messages are inserted as ever.
import { setImmediate as breathe } from "node:timers/promises";
import type { DuckDBConnection } from "@duckdb/node-api";
import { type Cancel, sleep } from "../../base/clock.ts";
import type { Stored, Stream } from "../../transport/store.ts";
import type { Services } from "../services.ts";
import type { Database } from "./database.ts";
import { rowsOn } from "./sql.ts";

/** A stretch is one transaction, which a new message may have to wait for. */
const STRETCH = 500;
/** For each stretch, so that a rebuild ends however busy the leader is. */
const MAX_REST_MS = 2000;
const REST_MS = 20;
const LOG_EVERY_MS = 10_000;

export interface Backlog {
  /** The newest message that is still to be inserted. */
  seq: number;
  /** The share of the rebuild that is done. */
  done: number;
}

export interface Backfill {
  left(patienceMs: number): Promise<Backlog | undefined>;
  stop: Cancel;
}

interface Parts<Row> extends Pick<Services, "clock" | "log"> {
  database: Database;
  stream: Stream;
  projector: {
    name: string;
    read(stored: Stored): Row | undefined;
    insert(connection: DuckDBConnection, rows: Row[]): Promise<void>;
  };
  /** The backfill rests while this holds. */
  isBusy(): boolean;
  /** Runs `work` in a transaction. Where that fails, the backfill is stopped. */
  change(work: (connection: DuckDBConnection) => Promise<void>): Promise<void>;
}

/** `seq` falls from `top` as the rebuild goes on, so a restart carries on from there. */
export function createBacklog(schema: string, top: number): string {
  return `CREATE TABLE ${schema}.backlog AS SELECT ${top}::BIGINT AS seq, ${top}::BIGINT AS top;`;
}

export async function backfill<Row>({
  database,
  stream,
  projector,
  isBusy,
  change,
  clock,
  log,
}: Parts<Row>): Promise<Backfill> {
  const { name } = projector;
  const [{ seq: resumed, top } = { seq: 0, top: 0 }] = await database.use((connection) =>
    rowsOn(connection)<{ seq: number; top: number }>(`FROM ${name}.backlog`),
  );
  const { first } = await stream.bounds();
  let seq = resumed;
  let unfollow: Cancel = () => {};
  let stopped = false;
  let loggedMs = Number.NEGATIVE_INFINITY;

  const backlog = (): Backlog | undefined =>
    seq >= Math.max(first, 1) ? { seq, done: (top - seq) / (top - first + 1) } : undefined;

  function readStretch(): void {
    const left = backlog();
    if (!left) return;
    if (clock.monotonicMs() - loggedMs >= LOG_EVERY_MS) {
      log.info({ tables: name, done: top - seq, of: top - first + 1 }, "rebuilding the read model, newest first");
      loggedMs = clock.monotonicMs();
    }
    const from = Math.max(first, seq - STRETCH + 1);
    const rows: Row[] = [];
    let restedMs = 0;
    unfollow = stream.follow(from, async (stored) => {
      for (; restedMs < MAX_REST_MS && isBusy(); restedMs += REST_MS) await sleep(clock, REST_MS);
      const row = stored.seq <= left.seq ? projector.read(stored) : undefined;
      if (row !== undefined) rows.push(row);
      // One message at a time, so that the leader's own work never waits for more.
      if (stored.seq < left.seq) return breathe();
      unfollow();
      await change(async (connection) => {
        if (stopped) return;
        await projector.insert(connection, rows);
        await connection.run(`UPDATE ${name}.backlog SET seq = ${from - 1}`);
      });
      if (stopped) return;
      seq = from - 1;
      if (backlog()) readStretch();
      else log.info({ tables: name }, "the read model is rebuilt");
    });
  }

  readStretch();
  return {
    async left(patienceMs) {
      const giveUpMs = clock.monotonicMs() + patienceMs;
      while (backlog() && seq - first < STRETCH && clock.monotonicMs() < giveUpMs) await sleep(clock, 5);
      return backlog();
    },
    stop() {
      stopped = true;
      unfollow();
    },
  };
}
