import type { Command } from "commander";
import { readCaptures } from "../../client/files/captures.ts";
import { correlate } from "../../correlator/correlate.ts";
import { type AnalysisOptions, addAnalysisOptions, settingsOf } from "../analysis-options.ts";
import { optionsOf } from "../options.ts";
import { noteSkipped } from "../output.ts";
import { printReport } from "../report-output.ts";

export function register(program: Command): void {
  const command = program
    .command("analyze")
    .description("correlate sample-set files or Meta's records: a report for each rack")
    .argument("<path...>", "files, or folders of them");
  addAnalysisOptions(command).action(async (paths: string[]) => {
    const options = optionsOf<AnalysisOptions>(command);
    const settings = settingsOf(options);
    let printed = 0;
    for (const { scope, sets } of readCaptures(paths, options, noteSkipped)) {
      if (printed++ > 0 && !options.json) process.stdout.write("\n\n");
      printReport(correlate({ ...scope, settings }, sets, { series: options.series || !options.json }), options);
      // Reports must not pile up behind a slow reader, nor go on after `head` has left.
      await new Promise((resolve) => process.stdout.write("", resolve));
    }
  });
}
