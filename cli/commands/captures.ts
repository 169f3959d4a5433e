import type { Command } from "commander";
import { UsageError } from "../../base/errors.ts";
import { checkId } from "../../client/client.ts";
import { CaptureFilter } from "../../events/requests/api.ts";
import { lossOfTask } from "../../formats/loss.ts";
import { printList, toSecond } from "../list-output.ts";
import { flag, optionsOf, parseCount, parseName, parsePastUs } from "../options.ts";
import { note } from "../output.ts";
import { withClient, withReports } from "../with-client.ts";
import { parseWorkload } from "../workload-name.ts";

interface Options {
  rack?: string;
  workload?: string;
  after?: string;
  since?: number;
  until?: number;
  lossy?: boolean;
  limit?: number;
}

export function register(program: Command): void {
  const captures = program
    .command("captures")
    .description("list captures, newest first")
    .option("--rack <rack>", "only this rack's", flag("--rack", parseName))
    .option("--workload <name>", "only those in which this workload or task ran", flag("--workload", parseWorkload))
    .option("--since <time>", "a time, or how long ago, such as 1h", flag("--since", parsePastUs))
    .option("--until <time>", "likewise", flag("--until", parsePastUs))
    .option("--lossy", "only those that lost packets")
    .option("--after <id>", "the next page: those that are listed after this capture", checkId)
    .option("--limit <count>", "at most this many, up to 100,000 (default: 1000)", flag("--limit", parseCount))
    .action(async (_, command: Command) => {
      const options = optionsOf<Options>(command);
      const { rack, since: sinceUs, until: untilUs, lossy, workload, after, limit } = options;
      const filter = CaptureFilter.safeParse({ rack, sinceUs, untilUs, lossy, workload, after, limit }).data;
      if (!filter) throw new UsageError(`--limit ${options.limit} is out of range.`, "Give 1 to 100000.");
      const rows = await withReports(options, (client) => client.captures(filter));
      printList(rows, options, {
        columns: [
          "CAPTURE",
          "RACK",
          "START",
          "STATUS",
          "HOSTS",
          "BURSTS",
          "LOSSY",
          "LOST",
          "CONTENTION",
          "TOP TASK",
          "CAUSE",
          "BLAMED",
        ],
        cells(row) {
          const head = [row.captureId, row.rack, toSecond(row.start), row.status];
          if (!("revision" in row)) return [...head, `${row.delivered}/${row.hosts}`];
          return [
            ...head,
            `${row.sampledHosts}/${row.hosts}${row.linksDown ? `, ${row.linksDown} down` : ""}`,
            row.bursts,
            row.lossyBursts,
            lossOfTask(row),
            row.maxContention,
            row.topTask,
            row.cause,
            row.culprit,
          ];
        },
        empty: "No captures match. `rackscope capture RACK` takes one.",
      });
      if (options.limit === undefined && rows.length === filter.limit)
        note(`There may be more: raise --limit, or add --after ${rows.at(-1)?.captureId}.`);
    });
  captures
    .command("cancel")
    .argument("<id>", "a capture that is queued or sampling")
    .description("end a capture; a window that hosts have armed still holds its rack")
    .action(async (id: string, _, command: Command) => {
      await withClient(optionsOf(command), (client) => client.control("cancelCapture", { captureId: checkId(id) }));
      note(`Cancelled ${id}.`);
    });
}
