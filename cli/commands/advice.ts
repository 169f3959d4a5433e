import { type Command, Option } from "commander";
import { systemClock } from "../../base/clock.ts";
import { RackscopeError, UsageError } from "../../base/errors.ts";
import { nearest } from "../../base/names.ts";
import { parseShare } from "../../base/units.ts";
import { counted, listed, percent } from "../../base/wording.ts";
import type { Board } from "../../scheduler/board.ts";
import { readBoard } from "../../scheduler/read-board.ts";
import { compressHostlist, DEFAULT_MAX_SHARE, hookFile, slurmExcluder } from "../../scheduler/slurm.ts";
import { readSlurmNodes } from "../../scheduler/slurm-nodes.ts";
import { maxAgeOption } from "../advice-options.ts";
import { printList, toSecond } from "../list-output.ts";
import { type CommonOptions, daemonOption, flag, optionsOf } from "../options.ts";
import { note, printJson } from "../output.ts";

interface AdviceOptions extends CommonOptions {
  workload?: string;
  format: "table" | "slurm" | "slurm-hook";
  maxShare: number;
  maxAge?: number;
}

export function register(program: Command): void {
  program
    .command("advice")
    .description("which workloads to spread, and the racks that they should avoid")
    .option("--workload <name>", "only this one, such as slurm:ada/train", (text) => text.trim())
    .addOption(
      new Option("--format <format>", "slurm prints a hostlist, and slurm-hook what the submit hook reads")
        .choices(["table", "slurm", "slurm-hook"])
        .default("table"),
    )
    .addOption(
      daemonOption("--max-share <percent>", "the most of the cluster's nodes that the hostlist may hold")
        .argParser(flag("--max-share", parseShare))
        .default(DEFAULT_MAX_SHARE, "25%"),
    )
    .addOption(maxAgeOption())
    .action(async (_, command: Command) => {
      const options = optionsOf<AdviceOptions>(command);
      const { workload, format } = options;
      if (format === "slurm" && !workload) {
        throw new UsageError("A hostlist is for one workload.", "Add --workload, such as slurm:ada/train.");
      }
      const board = await readBoard(options, note);
      const nowUs = systemClock.nowUs();
      if (format === "slurm" && workload) await printHostlist(board, workload, nowUs, options);
      else if (format === "slurm-hook") await printHookFile(board, nowUs, options);
      else printTable(board, nowUs, options);
    });
}

async function printHookFile(board: Board, nowUs: number, { maxShare }: AdviceOptions): Promise<void> {
  const slurmNodes = await readSlurmNodes();
  if (!slurmNodes) throw new RackscopeError("no-slurm", "sinfo is not installed.", "Run this beside slurmctld.");
  process.stdout.write(hookFile(board, slurmNodes, maxShare, nowUs));
}

async function printHostlist(
  board: Board,
  workload: string,
  nowUs: number,
  { maxShare, json }: AdviceOptions,
): Promise<void> {
  const advised = board.avoid(workload, nowUs).length > 0;
  const slurmNodes = advised ? await readSlurmNodes() : [];
  const { nodes, overCap, unfit } = slurmExcluder(board, slurmNodes, maxShare)(workload, nowUs);
  if (!advised) note(nothingFor(board, workload, nowUs));
  if (!slurmNodes) note("sinfo is not installed here, so the names are not checked against Slurm's.");
  if (overCap > 0) {
    const cap = `${percent(maxShare)} of the ${counted(board.nodeCount, "node")} in reports`;
    note(`Left out ${counted(overCap, "node")}, to stay within ${cap}. --max-share changes that.`);
  }
  if (unfit.length > 0) note(`Left out ${listed(unfit)}: not Slurm's nodes. If one is, give its agent --node-name.`);
  const hostlist = compressHostlist(nodes);
  if (json) printJson({ workload, hostlist, nodes });
  else if (hostlist) process.stdout.write(`${hostlist}\n`);
}

function printTable(board: Board, nowUs: number, options: AdviceOptions): void {
  const workloads = options.workload ? [options.workload] : board.workloads(nowUs);
  const rows = workloads.flatMap((workload) => board.avoid(workload, nowUs).map((rack) => ({ workload, ...rack })));
  printList(rows, options, {
    columns: ["WORKLOAD", "AVOID RACK", "HARM", "EXPIRES", "REASON"],
    cells: (row) => [row.workload, row.rack, row.harm.toFixed(2), toSecond(row.expiresAt), row.reason],
    empty: nothingFor(board, options.workload, nowUs),
  });
}

function nothingFor(board: Board, workload: string | undefined, nowUs: number): string {
  if (board.rackCount === 0) return "There are no reports yet. `rackscope sweep` makes some.";
  if (!workload) return `No advice is in force, in ${counted(board.rackCount, "rack")} with reports.`;
  const meant = nearest(workload, board.workloads(nowUs));
  return `No advice is in force for ${workload}.${meant ? ` There is some for ${meant}.` : ""}`;
}
