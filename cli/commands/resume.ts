import type { Command } from "commander";
import { optionsOf } from "../options.ts";
import { note } from "../output.ts";
import { withClient } from "../with-client.ts";

export function register(program: Command): void {
  program
    .command("resume")
    .description("allow sampling again after a pause")
    .action(async (_, command: Command) => {
      await withClient(optionsOf(command), (client) => client.control("resume", {}));
      note("Sampling is allowed.");
    });
}
