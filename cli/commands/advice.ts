import { type Command, Option } from "commander";
import { systemClock } from "../../base/clock.ts";
import { messageOf, UsageError } from "../../base/errors.ts";
import { nearest } from "../../base/names.ts";
import { parseShare } from "../../base/units.ts";
import { counted, listed, percent } from "../../base/wording.ts";
import { Board } from "../../scheduler/board.ts";
import { compressHostlist, exclusionOf } from "../../scheduler/slurm.ts";
import { openConnection } from "../../transport/connection.ts";
import { readLastReports } from "../../transport/report-feed.ts";
import { maxAgeOption } from "../advice-options.ts";
import { printList, toSecond } from "../list-output.ts";
import { type CommonOptions, flag, optionsOf } from "../options.ts";
import { note, printJson } from "../output.ts";

interface AdviceOptions extends CommonOptions {
  workload?: string;
  format: "table" | "slurm";
  maxShare: number;
  maxAge?: number;
}

export function register(program: Command): void {
  program
    .command("advice")
    .description("which workloads to spread, and the racks that they should avoid")
    .option("--workload <name>", "only this one, such as slurm:ada/train", (text) => text.trim())
    .addOption(
      new Option("--format <format>", "slurm prints a hostlist for --exclude")
        .choices(["table", "slurm"])
        .default("table"),
    )
    .addOption(
      new Option("--max-share <percent>", "the most of the cluster's nodes that the hostlist may hold")
        .argParser(flag("--max-share", parseShare))
        .default(0.25, "25%"),
    )
    .addOption(maxAgeOption())
    .action(async (_, command: Command) => {
      const options = optionsOf<AdviceOptions>(command);
      const { workload, format } = options;
      if (format === "slurm" && !workload) {
        throw new UsageError("A hostlist is for one workload.", "Add --workload, such as slurm:ada/train.");
      }
      const board = await readBoard(options);
      const nowUs = systemClock.nowUs();
      if (format === "slurm" && workload) printHostlist(board, workload, nowUs, options);
      else printTable(board, nowUs, options);
    });
}

async function readBoard(options: AdviceOptions): Promise<Board> {
  const board = new Board(options.maxAge);
  const connection = await openConnection(options, "rackscope advice");
  try {
    await readLastReports(connection, (event) => {
      try {
        board.take(event);
      } catch (error) {
        note(`Skipped the last event on ${event.subject}: ${messageOf(error)}`);
      }
    });
  } finally {
    await connection.close();
  }
  return board;
}

function printHostlist(board: Board, workload: string, nowUs: number, { maxShare, json }: AdviceOptions): void {
  const avoid = board.avoid(workload, nowUs);
  // 29% of 100 is 28.999… in floating point.
  const { nodes, overCap, unfit } = exclusionOf(avoid, Math.floor(board.nodeCount * maxShare + 1e-9));
  if (avoid.length === 0) note(nothingFor(board, workload, nowUs));
  if (overCap > 0) {
    const cap = `${percent(maxShare)} of the ${counted(board.nodeCount, "node")} in reports`;
    note(`Left out ${counted(overCap, "node")}, to stay within ${cap}. --max-share changes that.`);
  }
  if (unfit.length > 0) note(`Left out ${listed(unfit)}: not Slurm's names. Give their agents --node-name.`);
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
