import type { Command } from "commander";
import { checkId } from "../../client/client.ts";
import type { LogEvent } from "../../events/log/log.ts";
import { printList } from "../list-output.ts";
import { optionsOf } from "../options.ts";
import { note } from "../output.ts";
import { printReport } from "../report-output.ts";
import { needsSeries, withClient } from "../with-client.ts";

export function register(program: Command): void {
  program
    .command("show")
    .description("print a capture's newest report")
    .argument("<id>", "the capture, as `rackscope captures` lists it")
    .option("--events", "print its history from the log instead")
    .action(async (id: string, _, command: Command) => {
      const options = optionsOf<{ events?: boolean }>(command);
      const captureId = checkId(id.trim());
      await withClient(options, async (client) => {
        if (!options.events)
          return printReport(await client.report(captureId, { series: needsSeries(options) }), options);
        const history = await client.reports("history", { captureId });
        printList(
          history.map(({ seq, at, event }) => ({ logSeq: seq, at, ...event })),
          options,
          {
            columns: ["ENTRY", "TIME", "EVENT", { title: "DETAILS", maxWidth: 100 }],
            cells: ({ logSeq, at, ...event }) => [logSeq, at, event.type, details(event)],
            empty: "The log has no events of this capture.",
          },
        );
        if (history[0] && history[0].event.type !== "capture.requested") note("Its earlier events have expired.");
      });
    });
}

function details(event: LogEvent): string {
  return Object.entries(event)
    .filter(([key]) => !["type", "captureId", "settings", "evidence", "advice"].includes(key))
    .map(([key, value]) => `${key}=${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(" ");
}
