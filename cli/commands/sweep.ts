import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { Command } from "commander";
import { RackscopeError, UsageError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { Id } from "../../base/names.ts";
import { parseDurationUs } from "../../base/units.ts";
import type { Client } from "../../client/client.ts";
import { parseRackSample, type SweepPlan, type SweepProgress } from "../../events/requests/sweep.ts";
import { sweepInWords } from "../../formats/sweep-words.ts";
import { printList, toSecond } from "../list-output.ts";
import { addGridOptions, type CommonOptions, flag, optionsOf, parseCount, parseName } from "../options.ts";
import { note, progress } from "../output.ts";
import { withClient } from "../with-client.ts";

const POLL_MS = 500;
const PATIENCE_MS = 60_000;

interface StartOptions {
  racks?: string[];
  sample?: SweepPlan["sample"];
  interval?: number;
  buckets?: number;
  jitter?: number;
  concurrency?: number;
  key?: string;
  detach?: boolean;
}

export function register(program: Command): void {
  const sweep = program.command("sweep").description("start, list and cancel sweeps of many racks");

  sweep
    .command("list", { isDefault: true })
    .description("list the running sweeps, and the last 100")
    .allowExcessArguments(false)
    .action(async (_, command: Command) => {
      const options = optionsOf(command);
      print((await withClient(options, (client) => client.state("sweeps", {}))).reverse(), options);
    });

  addGridOptions(sweep.command("start"))
    .description("capture many racks, showing progress until all are reported")
    .argument("[name]", "a sweep of rackscope.yaml to run now; flags override its settings", parseName)
    .option("--racks <pattern...>", "such as 'row-3-*' or 'r[01-16]' (default: all)")
    .option("--sample <count>", "a random 100 of them, or 10%", flag("--sample", parseRackSample))
    .option("--jitter <duration>", "spread the racks' starts over this long", flag("--jitter", parseDurationUs))
    .option("--concurrency <count>", "racks at once (default: 20)", flag("--concurrency", parseCount))
    .option("--key <text>", "a repeated request with the same key gives the same sweep")
    .option("--detach", "return at once; the sweep goes on either way")
    .action(async (schedule: string | undefined, _, command: Command) => {
      const options = optionsOf<StartOptions>(command);
      const {
        racks,
        sample,
        interval: intervalUs,
        buckets,
        jitter: jitterUs,
        concurrency,
        key = randomUUID(),
      } = options;
      if (concurrency !== undefined && (concurrency < 1 || concurrency > LIMITS.sweepConcurrency)) {
        throw new UsageError(`--concurrency ${concurrency} is out of range.`, `Give 1 to ${LIMITS.sweepConcurrency}.`);
      }
      if ((jitterUs ?? 0) > LIMITS.maxStartAheadUs) throw new UsageError("--jitter is at most 24h.", "Give less.");
      const plan = { racks, sample, grid: { intervalUs, buckets }, jitterUs, concurrency };
      await withClient(options, async (client) => {
        const started = await client.control("startSweep", { schedule, plan, key });
        const ended = options.detach ? started : await follow(client, started);
        print([ended], options);
        if (ended.failed === ended.racks) {
          throw new RackscopeError(
            "sweep-failed",
            "No rack was sampled.",
            "`rackscope hosts` shows which agents are alive.",
          );
        }
      });
    });

  sweep
    .command("cancel")
    .description("start no more of a sweep's racks; those being captured are still reported")
    .argument("<id>", "the sweep")
    .action(async (sweepId: string, _, command: Command) => {
      const options = optionsOf(command);
      if (!Id.safeParse(sweepId).success) {
        throw new RackscopeError("unknown-sweep", `"${sweepId}" is not an id.`, "`rackscope sweep` lists them.");
      }
      print([await withClient(options, (client) => client.control("cancelSweep", { sweepId }))], options);
    });
}

async function follow(client: Client, started: SweepProgress): Promise<SweepProgress> {
  note(`Sweep ${started.sweepId} started. It goes on if you press Ctrl-C; \`rackscope sweep cancel\` stops it.`);
  let state = started;
  while (state.status === "running" || state.status === "cancelling") {
    progress(`Captured ${sweepInWords(state)}`);
    await delay(POLL_MS);
    const now = (await client.state("sweeps", {}, PATIENCE_MS)).find(({ sweepId }) => sweepId === started.sweepId);
    if (!now) throw new RackscopeError("unknown-sweep", "The coordinator no longer has this sweep.", "Start it again.");
    state = now;
  }
  progress("");
  return state;
}

function print(sweeps: SweepProgress[], options: CommonOptions): void {
  const counts = ["racks", "waiting", "running", "complete", "partial", "failed", "skipped"] as const;
  printList(sweeps, options, {
    columns: ["SWEEP", "NAME", "START", "STATUS", ...counts.map((count) => count.toUpperCase())],
    cells: (sweep) => [
      sweep.sweepId,
      sweep.name,
      toSecond(sweep.start),
      sweep.status,
      ...counts.map((count) => sweep[count]),
    ],
    empty: "No sweeps yet. `rackscope sweep start` runs one now.",
  });
}
