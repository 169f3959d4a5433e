import type { Command } from "commander";
import { UsageError } from "../../base/errors.ts";
import { INCIDENT_LIMITS, IncidentFilter } from "../../events/reports/incidents.ts";
import { NO_INCIDENTS, ONLY_RECORDERS, WHAT_IS_COUNTED } from "../../formats/incident-words.ts";
import { lossOfTask } from "../../formats/loss.ts";
import { printList, toSecond } from "../list-output.ts";
import { flag, optionsOf, parseCount, parseName, parsePastUs } from "../options.ts";
import { note } from "../output.ts";
import { withReports } from "../with-client.ts";
import { parseWorkload } from "../workload-name.ts";

interface Options {
  rack?: string;
  workload?: string;
  since?: number;
  until?: number;
  limit?: number;
}

export function register(program: Command): void {
  program
    .command("incidents")
    .description("list triggered captures, with the repeats of one cause as one row")
    .option("--since <time>", "a time, or how long ago (default: a day before --until)", flag("--since", parsePastUs))
    .option("--until <time>", "likewise (default: now)", flag("--until", parsePastUs))
    .option("--rack <rack>", "only this rack's", flag("--rack", parseName))
    .option("--workload <name>", "only this workload's", flag("--workload", parseWorkload))
    .option("--limit <count>", "at most this many, up to 10,000 (default: 1000)", flag("--limit", parseCount))
    .action(async (_, command: Command) => {
      const options = optionsOf<Options>(command);
      const { rack, workload, since: sinceUs, until: untilUs, limit } = options;
      const filter = IncidentFilter.safeParse({ rack, workload, sinceUs, untilUs, limit }).data;
      if (!filter) throw new UsageError(`--limit ${limit} is out of range.`, `Give 1 to ${INCIDENT_LIMITS.listed}.`);
      if ((sinceUs ?? 0) > (untilUs ?? Infinity)) throw new UsageError("--since is after --until.", "Swap them.");
      const rows = await withReports(options, (client) => client.incidents("incidents", filter));
      printList(rows, options, {
        columns: [
          "STATE",
          "RACK",
          "KIND",
          { title: "WORKLOAD", maxWidth: 40 },
          "FIRST",
          "LAST",
          "COUNT",
          { title: "LOST", align: "right" },
          "WORST CAPTURE",
        ],
        cells: (row) => [
          row.open ? "open" : "closed",
          row.rack,
          row.kind,
          row.workload,
          toSecond(row.first),
          toSecond(row.last),
          row.count,
          lossOfTask(row),
          row.worstCaptureId,
        ],
        empty: `${NO_INCIDENTS} ${ONLY_RECORDERS}`,
      });
      if (rows.length > 0 && !options.json) note(WHAT_IS_COUNTED);
      if (limit === undefined && rows.length === filter.limit) note("There may be more: raise --limit.");
    });
}
