// The read model is only an index of the streams. A projection follows one stream, and inserts its messages in the same
// transaction that moves its cursor. Tables that belong to another stream or another version are dropped and filled again.

import { crc32 } from "node:zlib";
import type { DuckDBConnection } from "@duckdb/node-api";
import { type Cancel, every, sleep } from "../../base/clock.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import { isNewerFormat } from "../../events/versions.ts";
import type { Stored, Stream } from "../../transport/store.ts";
import type { Services } from "../services.ts";
import { type Backfill, type Backlog, backfill, createBacklog } from "./backfill.ts";
import type { Database } from "./database.ts";

const MAX_BATCH = 500;
const MAX_BATCH_BYTES = 4 * 1024 * 1024;
const CATCH_UP_MS = 4000;
const MAINTENANCE_MS = 30_000;
const RETRY_MS = 5000;

/** How one stream becomes tables. */
export interface Projector<Row> {
  /** Also the SQL schema that holds its tables. */
  name: string;
  /** Raise it when the tables change, and they are rebuilt. */
  version: number;
  createTables: string;
  /** Its messages may be inserted in any order, so a rebuild takes new ones at once and works backwards: see `backlog`. */
  newestFirst?: true;
  /** Undefined for a message that adds nothing. */
  read(stored: Stored): Row | undefined;
  /** Runs in the transaction that also moves the cursor, so no message counts twice. */
  insert(connection: DuckDBConnection, rows: Row[]): Promise<void>;
  /** Runs now and then, between inserts. `firstSeq` is the oldest message that the stream still has. */
  maintain(connection: DuckDBConnection, firstSeq: number, nowUs: number): Promise<void>;
}

export interface Projection {
  /** Waits until the tables hold all that the stream has now, but for a backlog, and resolves to its oldest sequence. */
  caughtUp(): Promise<number>;
  /** What a rebuild has still to insert, if anything. It waits up to `patienceMs` for one that is nearly done. */
  backlog(patienceMs?: number): Promise<Backlog | undefined>;
  /** Why its last step failed, or null. */
  trouble(): string | null;
  stop: Cancel;
}

type Change = (connection: DuckDBConnection) => Promise<void>;

interface Cursor {
  seq: number;
  /** Of the message at `seq`: it tells this stream from another that has reached the same length. */
  checksum: number;
}

/** Keeps a projector's tables up to date with its stream, rebuilding them where they belong to another. A backlog gives way while `isBusy`. */
export function project<Row>(
  database: Database,
  stream: Stream,
  projector: Projector<Row>,
  { clock, log }: Pick<Services, "clock" | "log">,
  isBusy: () => boolean = () => false,
): Projection {
  const { name, version } = projector;
  let cursor: Cursor | undefined;
  let batch: Stored[] = [];
  let unfollow: Cancel = () => {};
  let filling: Backfill | undefined;
  let stopped = false;
  /** A newer release wrote the next message, so the tables stop before it. */
  let tooNew: RackscopeError | undefined;
  let trouble: string | null = null;
  let cancelRetry: Cancel = () => {};
  let queue: Promise<void> = Promise.resolve();

  /** One step at a time. After a failure the next step starts again from the stored cursor. */
  function inTurn(step: () => Promise<void>): Promise<void> {
    queue = queue.then(async () => {
      try {
        if (!cursor && !stopped) await resume();
        if (!stopped) await step();
        if (!tooNew) trouble = null;
      } catch (error) {
        if (stopped) return;
        if (trouble !== messageOf(error))
          log.warn({ name, error: messageOf(error) }, "cannot update the read model; retrying");
        trouble = messageOf(error);
        if (isNewerFormat(error)) tooNew = error;
        restart();
        cancelRetry();
        cancelRetry = clock.after(RETRY_MS, () => void inTurn(flush));
      }
    });
    return queue;
  }

  function restart(): void {
    unfollow();
    filling?.stop();
    [cursor, batch] = [undefined, []];
  }

  async function resume(): Promise<void> {
    const found = await database.use(async (connection) => {
      const sql = "SELECT seq, checksum FROM cursors WHERE name = $name AND version = $version";
      const [row] = (await connection.runAndReadAll(sql, { name, version })).getRowObjectsJS();
      return row && { seq: Number(row.seq), checksum: Number(row.checksum) };
    });
    const start = found && (await belongs(found)) ? found : await makeTables();
    if (projector.newestFirst) {
      // Writing the cursor again puts these inserts in turn with the others.
      const change = (work: Change): Promise<void> => inTurn(async () => cursor && write(cursor, work));
      filling = await backfill({ database, stream, projector, isBusy, change, clock, log });
    }
    cursor = start;
    if (stopped) return filling?.stop();
    unfollow = stream.follow(start.seq + 1, async (stored) => {
      if (batch.push(stored) === 1) void inTurn(flush);
      const bytes = batch.reduce((total, { data }) => total + data.length, 0);
      if (batch.length >= MAX_BATCH || bytes >= MAX_BATCH_BYTES) await queue;
    });
  }

  async function makeTables(): Promise<Cursor> {
    const seq = projector.newestFirst ? (await stream.bounds()).last : 0;
    const last = seq > 0 ? await stream.get(seq) : null;
    const start = { seq, checksum: last ? crc32(last.data) : 0 };
    const backlog = projector.newestFirst ? createBacklog(name, seq) : "";
    const sql = `DROP SCHEMA IF EXISTS ${name} CASCADE; CREATE SCHEMA ${name}; ${backlog} ${projector.createTables}`;
    await commit(start, async (connection) => void (await connection.run(sql)));
    return start;
  }

  async function belongs({ seq, checksum }: Cursor): Promise<boolean> {
    if (seq > (await stream.bounds()).last) return false;
    const stored = seq > 0 ? await stream.get(seq) : null;
    return !stored || crc32(stored.data) === checksum;
  }

  async function flush(): Promise<void> {
    const messages = batch.splice(0);
    const last = messages.at(-1);
    if (!last) return;
    // A stream that was made anew may have outgrown the cursor already.
    if (cursor && !(await belongs(cursor))) throw new Error("The stream was made anew");
    const rows = messages.map(projector.read).filter((row) => row !== undefined);
    await write({ seq: last.seq, checksum: crc32(last.data) }, (connection) => projector.insert(connection, rows));
    tooNew = undefined;
  }

  async function write(next: Cursor, change: Change): Promise<void> {
    await commit(next, change);
    cursor = next;
  }

  async function commit(next: Cursor, change: Change): Promise<void> {
    await database.use(async (connection) => {
      await connection.run("BEGIN");
      await change(connection);
      await connection.run("DELETE FROM cursors WHERE name = $name", { name });
      const values = { name, version, seq: String(next.seq), checksum: String(next.checksum) };
      await connection.run("INSERT INTO cursors VALUES ($name, $version, $seq::DOUBLE, $checksum::DOUBLE)", values);
      await connection.run("COMMIT");
    });
  }

  async function maintain(): Promise<void> {
    if (!cursor || !(await belongs(cursor))) return restart();
    const { first } = await stream.bounds();
    await write(cursor, (connection) => projector.maintain(connection, first, clock.nowUs()));
  }

  void inTurn(flush);
  database.onEmptied(() => {
    restart();
    // A step that is under way may yet bring a cursor from the old file.
    void inTurn(async () => restart());
    void inTurn(flush);
  });
  const stopMaintenance = every(clock, MAINTENANCE_MS, () => void inTurn(maintain));

  return {
    async caughtUp() {
      const { first, last } = await stream.bounds().catch((error: unknown) => {
        throw new RackscopeError("not-ready", `NATS does not answer (${messageOf(error)}).`, "Try again shortly.");
      });
      if (cursor && !(await belongs(cursor).catch(() => true))) await inTurn(maintain);
      const giveUpMs = clock.monotonicMs() + CATCH_UP_MS;
      while (!cursor || Math.max(cursor.seq, first - 1) < last) {
        if (tooNew) throw tooNew;
        if (clock.monotonicMs() > giveUpMs) {
          const progress = trouble ?? `${cursor?.seq ?? 0} of ${last}`;
          throw new RackscopeError("not-ready", `The read model is being rebuilt (${progress}).`, "Try again shortly.");
        }
        if (!cursor) await inTurn(flush);
        await sleep(clock, cursor ? 5 : 200);
      }
      return first;
    },
    backlog: async (patienceMs = 0) => filling?.left(patienceMs),
    trouble: () => trouble,
    stop() {
      stopped = true;
      cancelRetry();
      stopMaintenance();
      filling?.stop();
      unfollow();
    },
  };
}
