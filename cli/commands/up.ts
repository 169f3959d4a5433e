import type { Command } from "commander";
import { findPlace } from "../../agent/host/place.ts";
import { parseListen } from "../../up/server.ts";
import type { UpOptions } from "../../up/up.ts";
import { addConfigOption, addTokenOption } from "../coordinator-options.ts";
import { addHostOptions, addPlaceOptions } from "../host-options.ts";
import { daemonOption, flag, optionsOf } from "../options.ts";

export function register(program: Command): void {
  const command = program.command("up").description("run NATS, a coordinator and this host's agent, all at once");
  addHostOptions(addPlaceOptions(command, "the rack that this host is in (default: local)"));
  addTokenOption(addConfigOption(command))
    .addOption(daemonOption("--state-dir <dir>", "where all three keep their state (default: /var/lib/rackscope/up)"))
    .addOption(
      daemonOption("--listen <addr[:port]>", "let other hosts join, over TLS and with credentials").argParser(
        flag("--listen", parseListen),
      ),
    )
    .addOption(daemonOption("--no-recorder", "record only where --config says so"))
    .action(async () => (await import("../../up/up.ts")).runUp(findPlace(optionsOf<UpOptions>(command))));
}
