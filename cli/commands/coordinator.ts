import type { Command } from "commander";
import { parseAddress } from "../../base/listen.ts";
import { type CoordinatorOptions, serveCoordinator } from "../../coordinator/run.ts";
import { addConfigOption, addTokenOption } from "../coordinator-options.ts";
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
    .action((_, command: Command) => serveCoordinator(optionsOf<CoordinatorOptions>(command)));
}
