import { hostname } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf, RackscopeError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { type Connection, openConnection, type ServerOptions } from "../transport/connection.ts";
import { followReports, permittedConsumer, type ReportHandler } from "../transport/report-feed.ts";
import type { Board } from "./board.ts";

const RETRY_MS = 1000;

export interface Follower {
  /** Whether the board is whole and new reports reach it. */
  current(): boolean;
  /** Rejects where waiting cannot help, as with refused credentials. */
  done: Promise<void>;
  stop(): Promise<void>;
}

/** Keeps the board up to date, and waits for NATS for as long as it takes. */
export function startFollower(board: Board, options: ServerOptions & { consumer?: string }, log: Logger): Follower {
  const stopped = new AbortController();
  const { signal } = stopped;
  let connection: Connection | undefined;
  let whole = false;
  let lastComplaint = "";

  const handler: ReportHandler = {
    onEvent(event) {
      try {
        board.take(event);
      } catch (error) {
        log.warn({ seq: event.seq, error: messageOf(error) }, "skipped an event");
      }
    },
    onCurrent() {
      [whole, lastComplaint] = [true, ""];
      log.info({ racks: board.rackCount }, "following reports");
    },
    onLost({ message, remedy }) {
      whole = false;
      board.clear();
      if (message !== lastComplaint) log.warn({ error: message, remedy }, "no reports; all nodes score alike");
      lastComplaint = message;
    },
  };

  async function run(): Promise<void> {
    while (!connection && !signal.aborted) {
      try {
        connection = await openConnection(options, "rackscope extender", log);
      } catch (error) {
        if (!(error instanceof RackscopeError && error.code === "no-server")) throw error;
        handler.onLost(error);
        await delay(RETRY_MS, undefined, { signal }).catch(() => {});
      }
    }
    if (!connection) return;
    const ownName = `extender-${hostname().replace(/[^\w-]/g, "_")}`;
    await followReports(connection, options.consumer ?? permittedConsumer(connection) ?? ownName, handler, signal);
    await connection.close();
  }

  const done = run();
  return {
    current: () => whole && connection?.connected() === true,
    done,
    async stop() {
      stopped.abort();
      await connection?.close();
      await done.catch(() => {});
    },
  };
}
