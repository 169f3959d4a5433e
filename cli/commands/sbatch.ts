import { execFile, spawnSync } from "node:child_process";
import { constants, userInfo } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import type { Command } from "commander";
import { systemClock } from "../../base/clock.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import { parseShare } from "../../base/units.ts";
import { readBoard } from "../../scheduler/read-board.ts";
import { readSbatchLine } from "../../scheduler/sbatch-line.ts";
import { compressHostlist, DEFAULT_MAX_SHARE, slurmExcluder } from "../../scheduler/slurm.ts";
import { readSlurmNodes } from "../../scheduler/slurm-nodes.ts";
import { type CommonOptions, optionsOf } from "../options.ts";
import { note } from "../output.ts";

const PATIENCE_MS = 5000;

export function register(program: Command): void {
  // Every word after it is sbatch's, even one that rackscope knows.
  if (process.argv[2] === "sbatch") program.enablePositionalOptions();
  program
    .command("sbatch")
    .description("run sbatch, adding the nodes that this job should avoid to its own --exclude")
    .argument("[args...]", "as for sbatch")
    .helpOption(false)
    .allowUnknownOption()
    .action(async (_args, _options, command: Command) => {
      const args = process.argv.slice(process.argv.indexOf("sbatch", 2) + 1);
      const tooLate = delay(PATIENCE_MS).then(() => Promise.reject(new Error("It took too long.")));
      const advised = await Promise.race([withAdvice(args, optionsOf(command)), tooLate]).catch((error: unknown) => {
        note(`rackscope: submitting without advice. ${messageOf(error)}`);
        return args;
      });
      const { status, signal, error } = spawnSync("sbatch", advised, { stdio: "inherit" });
      if (error) throw new RackscopeError("no-slurm", `Cannot run sbatch (${error.message}).`, "Put it on PATH.");
      process.exit(status ?? 128 + (signal ? constants.signals[signal] : 0));
    });
}

async function withAdvice(args: string[], options: CommonOptions): Promise<string[]> {
  const line = readSbatchLine(args, process.env);
  if (!line) return args;
  const maxShare = process.env.RACKSCOPE_MAX_SHARE ? parseShare(process.env.RACKSCOPE_MAX_SHARE) : DEFAULT_MAX_SHARE;
  const board = await readBoard(options, note);
  const user = `slurm:${userInfo().username}`;
  const nowUs = systemClock.nowUs();
  const workload = [`${user}/${line.jobName}`, user].find((one) => board.avoid(one, nowUs).length > 0);
  if (!workload) return args;
  const hostlist = compressHostlist(slurmExcluder(board, await readSlurmNodes(), maxShare)(workload, nowUs).nodes);
  if (!hostlist) return args;
  const advised = args.toSpliced(line.at, 0, `--exclude=${[line.excluded, hostlist].filter(Boolean)}`);
  await promisify(execFile)("sbatch", ["--test-only", ...advised], { timeout: PATIENCE_MS }).catch(() => {
    throw new Error(`Slurm would refuse this job without ${hostlist}.`);
  });
  note(`rackscope: avoiding ${hostlist}, where this workload congested a switch.`);
  return advised;
}
