import type { Command } from "commander";
import { printable } from "../../events/names.ts";
import { verdictOf } from "../../events/verdict.ts";
import { untilSignal } from "../daemon.ts";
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
        client.subscribeReports((event) => {
          if (options.json) return printJson(event);
          const { start, rack, status } = event.data;
          const line = [toSecond(start), event.id, rack, status, verdictOf(event.data).headline].join("  ");
          process.stdout.write(`${printable(line)}\n`);
        }, options.rack);
        await client.connection.flush();
        note("Watching for reports. Ctrl-C stops.");
        await untilSignal();
      });
    });
}
