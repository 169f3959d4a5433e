import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { RackscopeError } from "../../base/errors.ts";
import { findProgram, PACKAGE_ROOT } from "../../base/package.ts";

const COMMAND_TIMEOUT_MS = 60_000;
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** The command that runs rackscope itself. */
export const RACKSCOPE: string[] = [process.execPath, join(PACKAGE_ROOT, "dist/cli/main.js")];

/** The command that runs a compiled file of simulations/, such as `lab/programs/relay`. */
export function nodeProgram(name: string): string[] {
  return [process.execPath, join(PACKAGE_ROOT, "dist/simulations", `${name}.js`)];
}

/** An unpacked copy comes first: AppArmor keeps an installed server from the lab's files. */
export function program(name: string): string {
  if (name.includes("/")) return name;
  const unpacked = join(PACKAGE_ROOT, ".tools/bin", name);
  const found = existsSync(unpacked) ? unpacked : findProgram(name);
  if (found) return found;
  throw new RackscopeError(
    "missing-program",
    `The lab needs ${name}, which is not installed.`,
    "Put it on PATH, or run `sh scripts/setup.sh test` in a checkout.",
  );
}

export function labError(message: string): RackscopeError {
  return new RackscopeError(
    "lab-failed",
    message,
    "The lab needs root, network namespaces, veth, bridge, tbf and cgroup v2. `rackscope demo --simulated` needs none.",
  );
}

/** Runs a short command and returns its output. It blocks, so that clean-up on a signal never races with it. */
export function run([name = "", ...args]: string[], input?: string): string {
  const options = { input, encoding: "utf8", timeout: COMMAND_TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES } as const;
  const result = spawnSync(program(name), args, options);
  if (result.status === 0) return result.stdout;
  // Ctrl-C reaches the whole process group, and its handler here has not had its turn yet.
  if (result.signal === "SIGINT") process.emit("SIGINT", "SIGINT");
  const cause = result.error?.message ?? (result.stderr.trim() || `status ${result.status ?? result.signal}`);
  throw labError(`\`${[name, ...args].join(" ")}\` failed: ${cause}`);
}
