import type { Command } from "commander";
import { UsageError } from "../../base/errors.ts";
import { nameMatcher } from "../../base/hostlist.ts";
import { counted } from "../../base/wording.ts";
import { readCaptures } from "../../client/files/captures.ts";
import type { Indexable } from "../../coordinator/read-model/report-records.ts";
import { correlate } from "../../correlator/correlate.ts";
import { digestReport } from "../../correlator/fleet/digest.ts";
import { fleetSummary } from "../../correlator/fleet/summary.ts";
import { FLEET_LIMITS, type FleetSummary } from "../../events/reports/fleet.ts";
import { renderFleet } from "../../formats/fleet-terminal.ts";
import { type AnalysisOptions, addAnalysisOptions, settingsOf } from "../analysis-options.ts";
import { type CommonOptions, flag, optionsOf, parseCount, parsePastUs } from "../options.ts";
import { note, noteSkipped, printJson, progress } from "../output.ts";
import { currentScreen } from "../report-output.ts";
import { parseWorkload } from "../workload-name.ts";

const PATIENCE_MS = 120_000;

interface Options extends AnalysisOptions, CommonOptions {
  rack?: string[];
  workload?: string;
  since?: number;
  until?: number;
  limit?: number;
}

export function register(program: Command): void {
  const command = program
    .command("fleet")
    .description("contention, bursts and loss across racks and workloads")
    .argument("[path...]", "sample-set files, Meta's records or folders of them (default: the coordinator's reports)")
    .option("--since <time>", "a time, or how long ago, such as 1d", flag("--since", parsePastUs))
    .option("--until <time>", "likewise", flag("--until", parsePastUs))
    .option(
      "--rack <pattern>",
      "only these racks, such as r1* or r[1-4]; repeatable",
      (pattern: string, before: string[] = []) => [...before, pattern.normalize()],
    )
    .option(
      "--workload <name>",
      "only the captures in which this workload or task ran",
      flag("--workload", parseWorkload),
    )
    .option(
      "--limit <count>",
      "racks and workloads in each list (default: 10, and all with --json)",
      flag("--limit", parseCount),
    );
  addAnalysisOptions(command).action(async (paths: string[]) => {
    const options = optionsOf<Options>(command);
    const { limit, since = 0, until = Infinity } = options;
    if (limit === 0) throw new UsageError("--limit 0 lists nothing.", "Give 1 or more.");
    if (since > until) throw new UsageError("--since is after --until.", "Swap them.");
    const matches = nameMatcher(options.rack ?? ["*"]);
    // The lossiest racks need not be the most contended, so a table is drawn from the whole list.
    const most = Math.min((options.json && limit) || Infinity, FLEET_LIMITS.racks);
    const fleet = await (paths.length > 0 ? fromFiles(paths, matches, most, options) : fromCoordinator(most, options));
    if (options.json) printJson(fleet);
    else if (
      fleet.captures + fleet.failedCaptures + (fleet.pickedCaptures ?? 0) === 0 &&
      !(fleet.recorded ?? fleet.recordedUnknown)
    )
      note(
        `No captures match. ${paths.length > 0 || options.workload ? "Check --rack, --workload, --since and --until." : "`rackscope capture RACK` takes one, and `rackscope sweep` many."}`,
      );
    else {
      const lister = paths.length > 0 ? "analyze" : "captures";
      process.stdout.write(`${renderFleet(fleet, limit ?? 10, currentScreen(), lister)}\n`);
    }
  });
}

async function fromFiles(
  paths: string[],
  matches: (rack: string) => boolean,
  most: number,
  options: Options,
): Promise<FleetSummary> {
  const { since = 0, until = Infinity, workload } = options;
  const settings = settingsOf(options);
  function* reports(): Generator<Pick<Indexable, "report" | "digest">> {
    let read = 0;
    for (const { scope, sets, placed } of readCaptures(paths, { ...options, wanted: matches }, noteSkipped)) {
      if (process.stderr.isTTY) progress(`Read ${counted(++read, "capture")}`);
      const { startUs } = scope.window;
      if (!matches(scope.rack) || startUs < since || startUs >= until) continue;
      const report = correlate({ ...scope, settings }, sets);
      yield { report, digest: digestReport(report, placed) };
    }
  }
  const { fleetOfReports } = await import("../../coordinator/read-model/fleet-of-reports.ts");
  const sums = await fleetOfReports(reports(), { workload });
  progress("");
  return fleetSummary(sums, settings.thresholds, most);
}

async function fromCoordinator(most: number, options: Options): Promise<FleetSummary> {
  if (options.config !== undefined || options.linkSpeed !== undefined) {
    throw new UsageError(
      "--config and --link-speed apply to files only.",
      "Give paths, or leave them out: the coordinator uses its own configuration.",
    );
  }
  const { withReports } = await import("../with-client.ts");
  const request = {
    sinceUs: options.since,
    untilUs: options.until,
    racks: options.rack,
    workload: options.workload,
    most,
  };
  return withReports(options, (client) => client.reports("fleet", request, PATIENCE_MS));
}
