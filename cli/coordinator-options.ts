import type { Command } from "commander";
import { daemonOption } from "./options.ts";

export function addConfigOption(command: Command): Command {
  return command.addOption(daemonOption("--config <file>", "rackscope.yaml, which is read again when it changes"));
}

export function addTokenOption(command: Command): Command {
  return command.addOption(
    daemonOption("--token-file <file>", "the token that HTTP requests must carry (or RACKSCOPE_TOKEN)"),
  );
}
