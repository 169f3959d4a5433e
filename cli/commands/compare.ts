import type { Command } from "commander";
import { compare, readPair } from "../../client/compare.ts";
import { comparisonSheet } from "../../formats/comparison.ts";
import { renderSheet } from "../../formats/sheet-terminal.ts";
import { flag, optionsOf, parseName } from "../options.ts";
import { printJson } from "../output.ts";
import { currentScreen } from "../report-output.ts";
import { withReports } from "../with-client.ts";

export function register(program: Command): void {
  program
    .command("compare")
    .description("whether a change helped: two captures, or two time ranges of a rack")
    .argument("<a>", "before: a capture's id, or a time range such as 2h..1h")
    .argument("<b>", "after: likewise, such as 1h..now")
    .option("--rack <name>", "the rack of the time ranges", flag("--rack", parseName))
    .action(async (a: string, b: string, _, command: Command) => {
      const options = optionsOf<{ rack?: string }>(command);
      const request = readPair(a, b, options.rack);
      const comparison = await withReports(options, (client) => compare(client, request));
      if (options.json) printJson(comparison);
      else process.stdout.write(`${renderSheet(comparisonSheet(comparison), currentScreen())}\n`);
    });
}
