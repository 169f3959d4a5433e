import type { Command } from "commander";
import { untilSignal } from "../../base/daemon.ts";
import { printable } from "../../base/names.ts";
import type { ReportEvent } from "../../events/reports/report-event.ts";
import { verdictOf } from "../../formats/verdict.ts";
import { watchReports } from "../../transport/report-watch.ts";
import { toSecond } from "../list-output.ts";
import { flag, optionsOf, parseName } from "../options.ts";
import { note, printJson } from "../output.ts";
import { withClient } from "../with-client.ts";

export function register(program: Command): void {
  program
    .command("watch")
    .description("follow report events as they are published")
    .option("--rack <rack>", "only this rack's", flag("--rack", parseName))
    .action(async (_, command: Command) => {
      const options = optionsOf<{ rack?: string }>(command);
      await withClient(options, async (client) => {
        const onEvent = options.json ? printJson : printLine;
        const onLink = (up: boolean): void => note(up ? "NATS is back; catching up." : "Lost NATS; reconnecting.");
        const stop = await watchReports(client, options.rack, { onEvent, onLink });
        note("Watching for reports. Ctrl-C stops.");
        await untilSignal();
        stop();
      });
    });
}

function printLine({ id, data }: ReportEvent): void {
  const line = [toSecond(data.start), id, data.rack, data.status, verdictOf(data).headline].join("  ");
  process.stdout.write(`${printable(line)}\n`);
}
