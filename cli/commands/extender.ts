import { createServer } from "node:http";
import type { Command } from "commander";
import { systemClock } from "../../base/clock.ts";
import { daemonLogger, untilSignal } from "../../base/daemon.ts";
import { type Address, listen, parseAddress } from "../../base/listen.ts";
import { Board } from "../../scheduler/board.ts";
import { startFollower } from "../../scheduler/follower.ts";
import { checkConsumerName } from "../../transport/report-consumers.ts";
import { maxAgeOption } from "../advice-options.ts";
import { daemonOption, flag, optionsOf } from "../options.ts";

interface ExtenderOptions {
  listen: Address;
  consumer?: string;
  maxAge?: number;
}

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
      const { getRequestListener } = await import("@hono/node-server");
      const { extenderApp } = await import("../../scheduler/extender.ts");
      const log = daemonLogger("extender");
      const board = new Board(options.maxAge);
      // The parser takes a variable that is set at all for true.
      const turnedOff = /^(0|false|no|off|)$/i.test(process.env.RACKSCOPE_DRY_RUN?.trim() ?? "");
      const dryRun = command.getOptionValueSource("dryRun") === "cli" || !turnedOff;
      const server = createServer();
      const listening = await listen(server, options.listen);
      const follower = startFollower(board, options, log);
      const app = extenderApp({ board, current: follower.current, dryRun, clock: systemClock, log });
      server.on("request", getRequestListener(app.fetch));
      log.info({ url: listening.url, dryRun }, "listening");
      try {
        await Promise.race([signalled, follower.done]);
      } finally {
        await Promise.all([listening.close(), follower.stop()]);
      }
    });
}
