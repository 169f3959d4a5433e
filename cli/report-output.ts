import { type Report, withoutSeries } from "../events/reports/report.ts";
import { renderReport } from "../formats/terminal.ts";
import type { Screen } from "../formats/text.ts";
import type { CommonOptions } from "./options.ts";
import { printJson } from "./output.ts";

/** Give it a report with series: the heatmap draws them, and --json keeps them only with --series. */
export function printReport(report: Report, options: CommonOptions): void {
  if (options.json) printJson(options.series ? report : withoutSeries(report));
  else process.stdout.write(`${renderReport(report, currentScreen())}\n`);
}

export function currentScreen(): Screen {
  const { isTTY, columns } = process.stdout;
  const width = (isTTY && columns) || Number(process.env.COLUMNS) || 120;
  const colour = Boolean(isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return { columns: Math.min(160, Math.max(40, width)), colour };
}
