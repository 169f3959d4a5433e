import { sleep, systemClock } from "../base/clock.ts";
import { daemonLogger, defaultStateDir, untilSignal } from "../base/daemon.ts";
import { RackscopeError } from "../base/errors.ts";
import type { Address } from "../base/listen.ts";
import type { Logger } from "../base/logger.ts";
import type { Config } from "../config/config.ts";
import { liveConfig } from "../config/live.ts";
import { type Connection, openConnection, type ServerOptions } from "../transport/connection.ts";
import { patientBus } from "../transport/patient-bus.ts";
import type { CoordinatorDaemon } from "./daemon.ts";
import type { AccessOptions } from "./http/access.ts";
import { httpOptionsOf, runHttp } from "./http/server.ts";

/** A cluster that has just started needs a few seconds to elect its leaders. */
const JETSTREAM_PATIENCE_MS = 20_000;

export interface CoordinatorOptions extends ServerOptions, AccessOptions {
  config?: string;
  stateDir?: string;
  listen?: Address;
}

/** The coordinator as a process of its own, with its page and API, until a signal. */
export async function serveCoordinator(options: CoordinatorOptions): Promise<void> {
  const httpOptions = httpOptionsOf(options.listen, options);
  const log = daemonLogger("coordinator");
  const config = liveConfig(options.config, log);
  const connection = await awaitServer(options, log);
  const stateDir = options.stateDir ?? defaultStateDir("coordinator");
  const coordinator = await runCoordinator(connection, config.current, stateDir, log);
  const http = await runHttp(httpOptions, connection, coordinator, log);
  void coordinator.ready.then(() => log.info({ leading: coordinator.term() !== undefined }, "ready"));
  await Promise.race([untilSignal(), coordinator.done]);
  config.stop();
  await http.close();
  await coordinator.stop();
  await connection.close();
}

/** At a site's start NATS may come up last. */
function awaitServer(options: ServerOptions, log: Logger): Promise<Connection> {
  return new Promise((resolve, reject) => {
    const open = async (): Promise<Connection> => {
      const connection = await openConnection(options, "rackscope coordinator", log);
      resolve(connection);
      return connection;
    };
    patientBus(open, log).connect().catch(reject);
  });
}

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
