import type { Command } from "commander";
import { UsageError } from "../base/errors.ts";
import { daemonOption, flag } from "./options.ts";

export function addConfigOption(command: Command): Command {
  return command.addOption(daemonOption("--config <file>", "rackscope.yaml, which is read again when it changes"));
}

/** The tokens of the page and the HTTP API, and what a sign-in proxy may say. */
export function addTokenOption(command: Command): Command {
  const add = (flags: string, description: string, parse: (text: string) => unknown = String): void => {
    const option = daemonOption(flags, description);
    command.addOption(option.argParser(flag(`--${option.name()}`, parse)));
  };
  add("--token-file <file>", "the operator's token for HTTP requests (or RACKSCOPE_TOKEN)");
  add("--read-token-file <file>", "a token that may only read (or RACKSCOPE_READ_TOKEN)");
  add("--proxy-token-file <file>", "trust a sign-in proxy that sends this token (or RACKSCOPE_PROXY_TOKEN)");
  add("--proxy-user-header <name>", "where it names the user (default: X-Forwarded-User)", parseHeader);
  add("--proxy-groups-header <name>", "where it lists their groups (default: X-Forwarded-Groups)", parseHeader);
  add("--operator-groups <groups>", "whose members may start captures, with commas (default: none)", parseGroups);
  add("--reader-groups <groups>", "whose members may read (default: all who sign in)", parseGroups);
  return command;
}

function parseHeader(text: string): string {
  if (/^[\w-]+$/.test(text.trim())) return text.trim();
  throw new UsageError(`"${text}" is not a header's name.`, "Give one such as X-Auth-Request-User.");
}

function parseGroups(text: string): string[] {
  return text.split(",").flatMap((group) => group.trim() || []);
}
