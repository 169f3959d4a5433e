import type { Command } from "commander";
import { untilSignal } from "../../base/daemon.ts";
import { parseAddress } from "../../base/listen.ts";
import type { ExtenderOptions } from "../../scheduler/serve.ts";
import { checkConsumerName } from "../../transport/report-consumers.ts";
import { maxAgeOption } from "../advice-options.ts";
import { daemonOption, flag, optionsOf } from "../options.ts";

export function register(program: Command): void {
  program
    .command("extender")
    .description("serve kube-scheduler's POST /prioritize, to steer pods away from racks that they congest")
    .addOption(
      daemonOption("--listen <addr:port>", "where kube-scheduler reaches it")
        .argParser(flag("--listen", parseAddress))
        .default(parseAddress("9471"), "127.0.0.1:9471"),
    )
    .addOption(
      daemonOption(
        "--consumer <name>",
        "its durable consumer, one for each extender (default: named in --creds, or extender-HOST)",
      ).argParser(flag("--consumer", checkConsumerName)),
    )
    .addOption(maxAgeOption())
    .addOption(daemonOption("--dry-run", "log what it would do, and score all nodes alike"))
    .action(async (_, command: Command) => {
      const options = optionsOf<ExtenderOptions>(command);
      const signalled = untilSignal();
      // The parser takes a variable that is set at all for true.
      const turnedOff = /^(0|false|no|off|)$/i.test(process.env.RACKSCOPE_DRY_RUN?.trim() ?? "");
      const dryRun = command.getOptionValueSource("dryRun") === "cli" || !turnedOff;
      await (await import("../../scheduler/serve.ts")).serveExtender({ ...options, dryRun }, signalled);
    });
}
