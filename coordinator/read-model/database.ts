import { mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { type DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";

export interface Database {
  /** Runs `work` on a connection of its own, so that queries and writes never share a transaction. */
  use<T>(work: (connection: DuckDBConnection) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

/** A file that DuckDB cannot open is made anew, since the streams can rebuild all of it. */
export async function openDatabase(path: string, log: Logger): Promise<Database> {
  const create = async (): Promise<DuckDBInstance> => {
    mkdirSync(dirname(path), { recursive: true });
    const created = await DuckDBInstance.create(path, { memory_limit: "384MB", autoinstall_known_extensions: "false" });
    const connection = await created.connect();
    // Here, because projections that each made it would conflict.
    await connection.run("CREATE TABLE IF NOT EXISTS cursors (name TEXT, version INT, seq DOUBLE, checksum DOUBLE)");
    connection.closeSync();
    return created;
  };
  const refuse = (error: unknown): never => {
    const [cause] = messageOf(error).split("\n");
    const remedy = "Give each coordinator a --state-dir of its own that it may write to.";
    throw new RackscopeError("bad-state-dir", `Cannot open the read model (${cause}).`, remedy);
  };
  const instance = await create().catch((error: unknown) => {
    if (/\block\b|permission|EACCES|ENOTDIR|EEXIST|EROFS/i.test(messageOf(error))) refuse(error);
    log.warn({ path, error: messageOf(error) }, "the read model is unreadable; rebuilding it");
    for (const file of [path, `${path}.wal`]) rmSync(file, { force: true });
    return create().catch(refuse);
  });
  const inUse = new Set<Promise<unknown>>();
  let closed = false;

  async function run<T>(work: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
    if (closed) throw new RackscopeError("not-leader", "The coordinator is stopping.", "Try again.");
    const connection = await instance.connect();
    try {
      return await work(connection);
    } finally {
      connection.closeSync();
    }
  }

  return {
    use(work) {
      const result = run(work);
      const settled: Promise<unknown> = result.catch(() => {}).then(() => inUse.delete(settled));
      inUse.add(settled);
      return result;
    },
    async close() {
      closed = true;
      await Promise.all(inUse);
      instance.closeSync();
    },
  };
}
