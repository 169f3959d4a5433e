import type { Command } from "commander";
import { UsageError } from "../../base/errors.ts";
import { nameMatcher } from "../../base/hostlist.ts";
import { counted } from "../../base/wording.ts";
import { readCaptures } from "../../client/files/captures.ts";
import { correlate } from "../../correlator/correlate.ts";
import { FleetAccumulator } from "../../correlator/fleet/accumulator.ts";
import { digestReport } from "../../correlator/fleet/digest.ts";
import { FLEET_LIMITS, type FleetSummary } from "../../events/reports/fleet.ts";
import { renderFleet } from "../../formats/fleet-terminal.ts";
import { type AnalysisOptions, addAnalysisOptions, settingsOf } from "../analysis-options.ts";
import { type CommonOptions, flag, optionsOf, parseCount, parsePastUs } from "../options.ts";
import { note, noteSkipped, printJson, progress } from "../output.ts";
import { currentScreen } from "../report-output.ts";

const PATIENCE_MS = 120_000;

interface Options extends AnalysisOptions, CommonOptions {
  rack?: string[];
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
    const fleet = paths.length > 0 ? fromFiles(paths, matches, most, options) : await fromCoordinator(most, options);
    if (options.json) printJson(fleet);
    else if (fleet.captures + fleet.failedCaptures === 0)
      note(
        `No captures match. ${paths.length > 0 ? "Check --rack, --since and --until." : "`rackscope capture RACK` takes one, and `rackscope sweep` many."}`,
      );
    else {
      const lister = paths.length > 0 ? "analyze" : "captures";
      process.stdout.write(`${renderFleet(fleet, limit ?? 10, currentScreen(), lister)}\n`);
    }
  });
}

function fromFiles(paths: string[], matches: (rack: string) => boolean, most: number, options: Options): FleetSummary {
  const { since = 0, until = Infinity } = options;
  const settings = settingsOf(options);
  const fleet = new FleetAccumulator();
  let read = 0;
  for (const { scope, sets, placed } of readCaptures(paths, { ...options, wanted: matches }, noteSkipped)) {
    if (process.stderr.isTTY) progress(`Read ${counted(++read, "capture")}`);
    const { startUs } = scope.window;
    if (matches(scope.rack) && startUs >= since && startUs < until)
      fleet.add(digestReport(correlate({ ...scope, settings }, sets), placed));
  }
  progress("");
  return fleet.summary(settings.thresholds, most);
}

async function fromCoordinator(most: number, options: Options): Promise<FleetSummary> {
  if (options.config !== undefined || options.linkSpeed !== undefined) {
    throw new UsageError(
      "--config and --link-speed apply to files only.",
      "Give paths, or leave them out: the coordinator uses its own configuration.",
    );
  }
  const { withReports } = await import("../with-client.ts");
  const request = { sinceUs: options.since, untilUs: options.until, racks: options.rack, most };
  return withReports(options, (client) => client.reports("fleet", request, PATIENCE_MS));
}
