import { homedir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import type { Logger } from "./logger.ts";
import { printable } from "./printable.ts";

/** JSON lines on standard error. RACKSCOPE_LOG_LEVEL sets the level. */
export function daemonLogger(name: string): Logger {
  const asked = process.env.RACKSCOPE_LOG_LEVEL?.toLowerCase() ?? "info";
  const level = ["debug", "info", "warn", "error", "silent"].includes(asked) ? asked : "info";
  const formatters = { level: (label: string) => ({ level: label }) };
  // JSON leaves some characters raw that a terminal would act on.
  const hooks = { streamWrite: (line: string) => `${printable(line.trimEnd())}\n` };
  return pino({ level, base: { name }, timestamp: pino.stdTimeFunctions.isoTime, formatters, hooks }, process.stderr);
}

/** /var/lib/rackscope/NAME for root, and under the XDG state folder for anyone else. */
export function defaultStateDir(name: string): string {
  const base = process.getuid?.() === 0 ? "/var/lib" : process.env.XDG_STATE_HOME || join(homedir(), ".local/state");
  return join(base, "rackscope", name);
}

/** Resolves at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function untilSignal(): Promise<void> {
  return new Promise((resolve) => {
    const stop = (): void => {
      process.off("SIGINT", stop).off("SIGTERM", stop);
      resolve();
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
}
