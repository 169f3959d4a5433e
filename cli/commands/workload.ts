import type { Command } from "commander";
import { describeWorkload } from "../../client/workload.ts";
import { renderWorkload } from "../../formats/workload-terminal.ts";
import { flag, optionsOf, parseCount, parsePastUs } from "../options.ts";
import { printJson } from "../output.ts";
import { currentScreen } from "../report-output.ts";
import { withReports } from "../with-client.ts";
import { parseWorkload } from "../workload-name.ts";

export function register(program: Command): void {
  program
    .command("workload")
    .description("one task or workload, across racks, captures and links")
    .argument("<name>", "as a report names it, such as slurm:4127 or slurm:ada/train", parseWorkload)
    .option("--since <time>", "a time, or how long ago (default: 1d)", flag("--since", parsePastUs))
    .option("--until <time>", "likewise (default: now)", flag("--until", parsePastUs))
    .option("--limit <count>", "captures to list (default: 20)", flag("--limit", parseCount))
    .action(async (name: string, _, command: Command) => {
      const options = optionsOf<{ since?: number; until?: number; limit?: number }>(command);
      const { since: sinceUs, until: untilUs, limit } = options;
      const report = await withReports(options, (client) =>
        describeWorkload(client, name, { sinceUs, untilUs, limit }),
      );
      if (options.json) printJson(report);
      else process.stdout.write(`${renderWorkload(report, currentScreen())}\n`);
    });
}
