// The read model's file. The streams can rebuild all of it, so whenever DuckDB finds it damaged, it is made anew.
import { mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";

/** DuckDB's kinds of error that are about the file, not the query. After a fatal one it refuses all work. */
const DAMAGE = /^(IO|Data Corruption|FATAL|INTERNAL|Serialization) Error|Failed to commit/m;

const BAD_DISK = /no space left|quota exceeded|input\/output error|EIO/i;

/** On a full disk each new file fails in its turn. The next waits this long, and the trouble lasts over the wait. */
const AGAIN = { withinMs: 3_600_000, afterMs: 5000, troubleMs: 12_000 };

export interface Database {
  /** Runs `work` on a connection of its own, so that queries and writes never share a transaction. Do not nest it. */
  use<T>(work: (connection: DuckDBConnection) => Promise<T>): Promise<T>;
  /** The listener runs when the file has been made anew, and so has no tables. */
  onEmptied(listener: () => void): void;
  /** Why the file keeps having to be made anew, or null. */
  trouble(): string | null;
  close(): Promise<void>;
}

interface Opened {
  instance: DuckDBInstance;
  inUse: Set<Promise<unknown>>;
  damaged: boolean;
}

export async function openDatabase(path: string, log: Logger): Promise<Database> {
  const listeners: (() => void)[] = [];
  let closed = false;
  let failed = { atMs: Number.NEGATIVE_INFINITY, again: false, cause: "" };
  let current = open(path).catch((error: unknown) => {
    if (/\block\b|permission|EACCES|ENOTDIR|EEXIST|EROFS/i.test(messageOf(error))) throw error;
    return makeAnew(error);
  });
  // Captures need no disk, so a coordinator starts on a bad one too. The next use tries again.
  await current.catch((error: unknown) => BAD_DISK.test(messageOf(error)) || refuse(error));

  async function makeAnew(cause: unknown): Promise<Opened> {
    log.warn({ path, error: messageOf(cause) }, "the read model is unreadable; rebuilding it");
    const sinceMs = performance.now() - failed.atMs;
    failed = { atMs: performance.now(), again: sinceMs < AGAIN.withinMs, cause: causeOf(cause) };
    if (sinceMs < AGAIN.troubleMs) await delay(AGAIN.afterMs);
    for (const file of [path, `${path}.wal`]) rmSync(file, { force: true });
    const opened = await open(path);
    for (const listener of listeners) listener();
    return opened;
  }

  function replace(next: Promise<Opened>): void {
    current = next;
    // The next use tries again.
    next.catch(() => {});
  }

  async function usable(): Promise<Opened> {
    for (;;) {
      if (closed) throw new RackscopeError("not-leader", "The coordinator is stopping.", "Try again.");
      const awaited = current;
      const opened = await awaited.catch((error: unknown) => {
        if (current === awaited && !closed) replace(makeAnew(error));
        throw notReady(error);
      });
      if (!opened.damaged && !closed) return opened;
    }
  }

  return {
    async use(work) {
      const opened = await usable();
      const result = run(opened.instance, work);
      const settled: Promise<unknown> = result.catch(() => {}).then(() => opened.inUse.delete(settled));
      opened.inUse.add(settled);
      return result.catch((error: unknown) => {
        if (!DAMAGE.test(messageOf(error))) throw error;
        if (!opened.damaged && !closed) replace(shut(opened).then(() => makeAnew(error)));
        opened.damaged = true;
        throw notReady(error);
      });
    },
    onEmptied: (listener) => void listeners.push(listener),
    trouble: () => (failed.again && performance.now() - failed.atMs < AGAIN.troubleMs ? failed.cause : null),
    async close() {
      closed = true;
      await current.then(shut, () => {});
    },
  };
}

async function open(path: string): Promise<Opened> {
  mkdirSync(dirname(path), { recursive: true });
  const instance = await DuckDBInstance.create(path, { memory_limit: "384MB", autoinstall_known_extensions: "false" });
  // Here, because projections that each made it would conflict.
  const sql = "CREATE TABLE IF NOT EXISTS cursors (name TEXT, version INT, seq DOUBLE, checksum DOUBLE)";
  await run(instance, (connection) => connection.run(sql)).catch((error: unknown) => {
    instance.closeSync();
    throw error;
  });
  return { instance, inUse: new Set(), damaged: false };
}

async function run<T>(instance: DuckDBInstance, work: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
  const connection = await instance.connect();
  try {
    return await work(connection);
  } finally {
    connection.closeSync();
  }
}

async function shut({ instance, inUse }: Opened): Promise<void> {
  while (inUse.size > 0) await Promise.all(inUse);
  instance.closeSync();
}

function causeOf(error: unknown): string {
  return messageOf(error).split("\n")[0] ?? "";
}

function notReady(error: unknown): RackscopeError {
  const remedy = "It is rebuilt by itself. If this lasts, check the disk of the coordinator's --state-dir.";
  return new RackscopeError("not-ready", `The read model cannot be used (${causeOf(error)}).`, remedy);
}

function refuse(error: unknown): never {
  const remedy = "Give each coordinator a --state-dir of its own that it may write to.";
  throw new RackscopeError("bad-state-dir", `Cannot open the read model (${causeOf(error)}).`, remedy);
}
