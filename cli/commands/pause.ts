import type { Command } from "commander";
import { LIMITS } from "../../base/limits.ts";
import { optionsOf } from "../options.ts";
import { note } from "../output.ts";
import { withClient } from "../with-client.ts";

export function register(program: Command): void {
  program
    .command("pause")
    .description("pause all sampling in the fleet: captures, sweeps and each host's own history")
    .argument("[reason...]", "shown to whoever asks for a capture meanwhile")
    .action(async (words: string[], _, command: Command) => {
      const reason = words.join(" ").slice(0, LIMITS.textLength);
      await withClient(optionsOf(command), (client) => client.control("pause", { reason }));
      note("Sampling is paused. `rackscope resume` allows it again.");
    });
}
