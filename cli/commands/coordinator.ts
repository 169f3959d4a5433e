import type { Command } from "commander";
import { daemonLogger, defaultStateDir, untilSignal } from "../../base/daemon.ts";
import { type Address, parseAddress } from "../../base/listen.ts";
import type { Logger } from "../../base/logger.ts";
import { liveConfig } from "../../config/live.ts";
import { httpOptionsOf, runHttp } from "../../coordinator/http/server.ts";
import { runCoordinator } from "../../coordinator/run.ts";
import { type Connection, openConnection, type ServerOptions } from "../../transport/connection.ts";
import { patientBus } from "../../transport/patient-bus.ts";
import { addConfigOption, addTokenOption, type CoordinatorOptions } from "../coordinator-options.ts";
import { daemonOption, flag, optionsOf } from "../options.ts";

export function register(program: Command): void {
  addTokenOption(addConfigOption(program.command("coordinator")))
    .description("schedule captures and publish their reports; run several for failover")
    .addOption(daemonOption("--state-dir <dir>", "where the read model is kept; deleting it loses nothing"))
    .addOption(
      daemonOption("--listen <addr:port>", "for the page, the API and metrics (default: 127.0.0.1:9470)").argParser(
        flag("--listen", parseAddress),
      ),
    )
    .action(async (_, command: Command) => {
      const options = optionsOf<CoordinatorOptions & { listen?: Address; tokenFile?: string }>(command);
      const httpOptions = httpOptionsOf(options.listen, options.tokenFile);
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
    });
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
