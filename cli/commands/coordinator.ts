import type { Command } from "commander";
import { openConnection } from "../../events/transport/connection.ts";
import { daemonLogger, defaultStateDir, untilSignal } from "../daemon.ts";
import { liveConfig } from "../live-config.ts";
import { daemonOption, optionsOf } from "../options.ts";
import { addConfigOption, type CoordinatorOptions, runCoordinator } from "../run-coordinator.ts";

export function register(program: Command): void {
  addConfigOption(program.command("coordinator"))
    .description("schedule captures and publish their reports; run several for failover")
    .addOption(daemonOption("--state-dir <dir>", "where the read model is kept; deleting it loses nothing"))
    .action(async (_, command: Command) => {
      const options = optionsOf<CoordinatorOptions>(command);
      const log = daemonLogger("coordinator");
      const config = liveConfig(options.config, log);
      const connection = await openConnection(options, "rackscope coordinator", log);
      const stateDir = options.stateDir ?? defaultStateDir("coordinator");
      const coordinator = await runCoordinator(connection, config.current, stateDir, log);
      void coordinator.ready.then(() => log.info({ leading: coordinator.term() !== undefined }, "ready"));
      await Promise.race([untilSignal(), coordinator.done]);
      config.stop();
      await coordinator.stop();
      await connection.close();
    });
}
