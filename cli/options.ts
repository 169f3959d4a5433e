import { type Command, Option } from "commander";
import { UsageError } from "../base/errors.ts";
import { Name } from "../base/names.ts";
import { parseCount, parseDurationUs, parsePastUs, parseTimeUs } from "../base/units.ts";
import { checkGrid, type Grid } from "../events/samples/window.ts";
import type { SecurityOptions } from "../transport/security.ts";

export interface CommonOptions extends SecurityOptions {
  server?: string;
  json?: boolean;
  series?: boolean;
}

export function addCommonOptions(program: Command): void {
  program
    .option(
      "--server <url>",
      "the NATS server, or several with commas (default: RACKSCOPE_SERVER, NATS_URL, or nats://127.0.0.1:4222)",
    )
    .addOption(daemonOption("--creds <file>", "NATS credentials, as `rackscope credentials` writes them"))
    .addOption(daemonOption("--tls-ca <file>", "who signed the server's certificate (default: named in --creds)"))
    .addOption(daemonOption("--tls-cert <file>", "a client certificate, for a server that asks for one"))
    .addOption(daemonOption("--tls-key <file>", "that certificate's key"))
    .option("--json", "print one JSON document a line")
    .option("--series", "add the per-bucket arrays to a JSON report");
}

/** A command's own options, with those that every command takes. */
export function optionsOf<T>(command: Command): T & CommonOptions {
  const options = command.optsWithGlobals<T & CommonOptions>();
  return { ...options, server: options.server ?? (process.env.RACKSCOPE_SERVER || process.env.NATS_URL || undefined) };
}

/** An option that can also come from its RACKSCOPE_* variable. */
export function daemonOption(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`RACKSCOPE_${option.name().toUpperCase().replaceAll("-", "_")}`);
}

/** Wraps a parser so that its complaint names the flag. */
export function flag<T>(name: string, parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw error instanceof UsageError ? new UsageError(`${name}: ${error.message}`, error.remedy) : error;
    }
  };
}

export { parseCount, parsePastUs };

export function parseName(text: string): string {
  const name = text.trim().normalize();
  if (!Name.safeParse(name).success) throw new UsageError(`"${text}" is not a name.`, "Give 1 to 253 characters.");
  return name;
}

export interface WindowOptions {
  at?: number;
  interval?: number;
  buckets?: number;
}

export function addGridOptions(command: Command): Command {
  return command
    .option(
      "--interval <duration>",
      "a bucket's length, 100us to 10ms (default: 1ms)",
      flag("--interval", parseDurationUs),
    )
    .option("--buckets <count>", "how many buckets (default: 2000)", flag("--buckets", parseCount));
}

export function addWindowOptions(command: Command): Command {
  return addGridOptions(command).option(
    "--at <time>",
    "the start, in RFC 3339 (default: now)",
    flag("--at", parseTimeUs),
  );
}

export function gridOf(options: WindowOptions): Grid {
  return checkGrid({ intervalUs: options.interval, buckets: options.buckets });
}
