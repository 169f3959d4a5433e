import type { Command } from "commander";
import { parseBitsPerSecond } from "../base/units.ts";
import type { InputOptions } from "../client/files/captures.ts";
import { analysisSettings } from "../config/analysis.ts";
import { readConfig } from "../config/file.ts";
import type { AnalysisSettings } from "../events/reports/correlation.ts";
import { flag } from "./options.ts";

export interface AnalysisOptions extends InputOptions {
  config?: string;
}

/** The flags of a command that correlates files by itself. */
export function addAnalysisOptions(command: Command): Command {
  return command
    .option(
      "--link-speed <speed>",
      "every port's speed (default: as sampled, and 12.5G for Meta's records)",
      flag("--link-speed", parseBitsPerSecond),
    )
    .option("--config <file>", "rackscope.yaml, for its thresholds and switches");
}

export function settingsOf(options: AnalysisOptions): AnalysisSettings {
  return analysisSettings(readConfig(options.config));
}
