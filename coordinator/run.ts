import { sleep, systemClock } from "../base/clock.ts";
import { RackscopeError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import type { Config } from "../config/config.ts";
import type { Connection } from "../transport/connection.ts";
import type { CoordinatorDaemon } from "./daemon.ts";

/** A cluster that has just started needs a few seconds to elect its leaders. */
const JETSTREAM_PATIENCE_MS = 20_000;

export async function runCoordinator(
  connection: Connection,
  config: () => Config,
  stateDir: string,
  log: Logger,
): Promise<CoordinatorDaemon> {
  const { startDaemon } = await import("./daemon.ts");
  const giveUpMs = performance.now() + (connection.clustered ? JETSTREAM_PATIENCE_MS : 0);
  for (;;) {
    try {
      return await startDaemon({ connection, config, stateDir, log });
    } catch (error) {
      const passing = error instanceof RackscopeError && ["no-jetstream", "stream-refused"].includes(error.code);
      if (!passing || performance.now() > giveUpMs) throw error;
      await sleep(systemClock, 500);
    }
  }
}
