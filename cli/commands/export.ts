import { existsSync } from "node:fs";
import { extname } from "node:path";
import { type Command, Option } from "commander";
import { RackscopeError, UsageError } from "../../base/errors.ts";
import { Id } from "../../base/names.ts";
import { readCaptures } from "../../client/files/captures.ts";
import { correlate } from "../../correlator/correlate.ts";
import type { Report } from "../../events/reports/report.ts";
import { whyNoDetail } from "../../formats/caveats.ts";
import { renderPage } from "../../formats/html.ts";
import { REPORT_TABLES, rowsOf, tableCsv } from "../../formats/report-tables.ts";
import { type AnalysisOptions, addAnalysisOptions, settingsOf } from "../analysis-options.ts";
import { type CommonOptions, optionsOf } from "../options.ts";
import { note, noteSkipped } from "../output.ts";
import { withClient } from "../with-client.ts";
import { writeOut } from "../write-file.ts";

const FORMATS = ["html", "csv", "parquet"];

interface Options extends AnalysisOptions {
  format?: string;
  table: keyof typeof REPORT_TABLES;
  out: string;
}

export function register(program: Command): void {
  const command = program
    .command("export")
    .description("write a capture as one self-contained HTML page, CSV or Parquet")
    .argument("<id|path...>", "a capture's id, or files and folders as for `analyze`")
    .requiredOption("--out <file>", "the file to write")
    .addOption(new Option("--format <format>", "by default, the ending of --out").choices(FORMATS))
    .addOption(
      new Option("--table <table>", "for CSV and Parquet").choices(Object.keys(REPORT_TABLES)).default("series"),
    );
  addAnalysisOptions(command).action(async (sources: string[]) => {
    const options = optionsOf<Options>(command);
    const { out, format = extname(out).slice(1).toLowerCase() } = options;
    if (!FORMATS.includes(format))
      throw new UsageError(`The format of ${out} is unclear.`, "Give --format html, csv or parquet.");
    const table = REPORT_TABLES[options.table];
    const needsSamples = format !== "html" && ["series", "bursts"].includes(options.table);
    const reports = await reportsOf(sources, options, needsSamples);
    if (format === "html") await writeOut(out, renderPage(onlyOne(reports)));
    else if (format === "csv") await writeOut(out, tableCsv(table, reports));
    else {
      const { toParquet } = await import("../../formats/parquet.ts");
      await writeOut(out, await toParquet(table.columns, rowsOf(table, reports)));
    }
    note(`Wrote ${out}`);
  });
}

async function reportsOf(
  sources: string[],
  options: Options & CommonOptions,
  needsSamples: boolean,
): Promise<Iterable<Report>> {
  const [id = ""] = sources;
  if (sources.length > 1 || existsSync(id) || !Id.safeParse(id).success) return fromFiles(sources, options);
  if (options.linkSpeed !== undefined) throw new UsageError("--link-speed is for files.", "Leave it out with an id.");
  const report = await withClient(options, (client) => client.report(id, { series: true }));
  const noDetail = needsSamples && whyNoDetail(report);
  if (!noDetail) return [report];
  throw new RackscopeError(
    report.tooLarge ? "too-large" : report.unreadable ? "unreadable" : "samples-expired",
    noDetail,
    "Export --table tasks or ports.",
  );
}

function* fromFiles(paths: string[], options: Options): Generator<Report> {
  const settings = settingsOf(options);
  for (const { scope, sets } of readCaptures(paths, options, noteSkipped))
    yield correlate({ ...scope, settings }, sets, { series: true });
}

function onlyOne([report, another]: Iterable<Report>): Report | undefined {
  if (another)
    throw new UsageError("Those files hold several captures, and a page shows one.", "Give one rack's files.");
  return report;
}
