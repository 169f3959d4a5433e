import type { Command } from "commander";
import { correlate } from "../../correlator/correlate.ts";
import { AnalysisSettings } from "../../events/correlation.ts";
import { parseBitsPerSecond } from "../../events/units.ts";
import { type InputOptions, readCaptures } from "../inputs.ts";
import { flag, optionsOf } from "../options.ts";
import { printReport } from "../report-output.ts";

export function register(program: Command): void {
  program
    .command("analyze")
    .description("correlate sample-set files or Meta's records: a report for each rack")
    .argument("<path...>", "files, or folders of them")
    .option(
      "--link-speed <speed>",
      "every port's speed (default: as sampled, and 12.5G for Meta's records)",
      flag("--link-speed", parseBitsPerSecond),
    )
    .action((paths: string[], _: unknown, command: Command) => {
      const options = optionsOf<InputOptions>(command);
      const settings = AnalysisSettings.parse({});
      let printed = 0;
      for (const { scope, sets } of readCaptures(paths, options)) {
        if (printed++ > 0 && !options.json) process.stdout.write("\n\n");
        printReport(correlate({ ...scope, settings }, sets, { series: options.series || !options.json }), options);
      }
    });
}
