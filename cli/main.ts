#!/usr/bin/env node
// Each file in commands/ is one command, and only the chosen one is loaded, so an agent never pays for DuckDB. A command
// parses its flags, calls the client or starts a daemon, and prints. An error is printed here, with its remedy.
import { readdirSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { messageOf, RackscopeError, UsageError } from "../base/errors.ts";
import { printable } from "../base/names.ts";
import { VERSION } from "../base/package.ts";
import { addCommonOptions } from "./options.ts";

const COMMANDS = new URL("./commands/", import.meta.url);

/** A template leaves variables blank, and commander takes any value of a switch's variable as yes. */
function dropUnsetVariables(): void {
  for (const [name, value = ""] of Object.entries(process.env)) {
    const off = name.startsWith("RACKSCOPE_NO_") && /^(0|false|no|off)$/i.test(value.trim());
    if (name.startsWith("RACKSCOPE_") && (off || value.trim() === "")) delete process.env[name];
  }
}

async function main(): Promise<void> {
  dropUnsetVariables();
  const program = new Command("rackscope")
    .description("Finds the millisecond bursts that overflow a rack switch's buffer, and the tasks behind them.")
    .version(VERSION)
    .showHelpAfterError("Add --help to see the usage.")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride();
  addCommonOptions(program);
  const files = readdirSync(COMMANDS).filter((file) => file.endsWith(".js"));
  // Only the chosen command is loaded, so that an agent never pays for the coordinator's memory.
  const chosen = files.filter((file) => file === `${process.argv[2]}.js`);
  for (const file of chosen.length > 0 ? chosen : files) {
    const command: { register(program: Command): void } = await import(new URL(file, COMMANDS).href);
    command.register(program);
  }
  await program.parseAsync();
}

function explain(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  // bpf/ imports nothing, so its errors are known by their shape.
  const known = error instanceof RackscopeError || (error instanceof Error && "remedy" in error);
  const remedy = known
    ? String(error.remedy)
    : "This was not expected. Set RACKSCOPE_DEBUG=1 to see where it happened.";
  const lines = [...`rackscope: ${messageOf(error)}`.split("\n"), ...remedy.split("\n")];
  process.stderr.write(`${lines.map(printable).join("\n")}\n`);
  if (process.env.RACKSCOPE_DEBUG) console.error(error);
  return error instanceof UsageError ? 2 : 1;
}

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : explain(error)));

main().catch((error: unknown) => {
  const status = explain(error);
  process.stdout.write("", () => process.exit(status));
});
