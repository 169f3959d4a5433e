import type { Command } from "commander";
import type { CoordinatorDaemon } from "../coordinator/daemon.ts";
import type { Config } from "../events/config.ts";
import { RackscopeError } from "../events/errors.ts";
import { sleep, systemClock } from "../events/runtime/clock.ts";
import type { Logger } from "../events/runtime/logger.ts";
import type { Connection } from "../events/transport/connection.ts";
import { daemonOption } from "./options.ts";

/** A cluster that has just started needs a few seconds to elect its leaders. */
const JETSTREAM_PATIENCE_MS = 20_000;

export interface CoordinatorOptions {
  config?: string;
  stateDir?: string;
}

export function addConfigOption(command: Command): Command {
  return command.addOption(daemonOption("--config <file>", "rackscope.yaml, which is read again when it changes"));
}

export async function runCoordinator(
  connection: Connection,
  config: () => Config,
  stateDir: string,
  log: Logger,
): Promise<CoordinatorDaemon> {
  const { startDaemon } = await import("../coordinator/daemon.ts");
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
