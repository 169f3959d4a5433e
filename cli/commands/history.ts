import type { Command } from "commander";
import { RackscopeError, UsageError } from "../../base/errors.ts";
import { Id } from "../../base/names.ts";
import { formatBytes, formatDuration } from "../../base/units.ts";
import { AGENT_API, type HistoryState } from "../../events/agent/api.ts";
import { decodeSampleSet, SAMPLE_FORMAT } from "../../events/samples/codec.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { type Bus, NoAnswerError } from "../../transport/bus.ts";
import { call } from "../../transport/rpc.ts";
import { printList, toSecond } from "../list-output.ts";
import { type CommonOptions, flag, optionsOf, parseName, parsePastUs } from "../options.ts";
import { note } from "../output.ts";

type HistoryOptions = CommonOptions & { since?: number; out?: string };

const TIMEOUT_MS = 5000;
const NOTES: Partial<Record<HistoryState, string>> = {
  off: "This host takes no new runs: its agent has --no-history.",
  "no-room": "This host takes no new runs: the disk under its agent's --state-dir is full or cannot be written.",
};

export function register(program: Command): void {
  const command = program
    .command("history")
    .description("list the windows that a host sampled by itself, or show one")
    .argument("<host>", "the host", parseName)
    .argument("[run]", "a run's id, or `latest`")
    .option("--since <time>", "list only runs since a time, or a duration ago", flag("--since", parsePastUs))
    .option("--out <file>", "also save the run's sample set, for rackscope analyze")
    .action(async (host: string, run: string | undefined) => {
      const options = optionsOf<HistoryOptions>(command);
      const remedy = `Give an id that \`rackscope history ${host}\` lists, or latest.`;
      if (run === undefined && options.out !== undefined) throw new UsageError("--out saves one run.", remedy);
      if (run !== undefined && !Id.safeParse(run).success) throw new UsageError(`"${run}" is not a run's id.`, remedy);
      const { openConnection } = await import("../../transport/connection.ts");
      const { bus, close } = await openConnection(options, "rackscope history");
      try {
        await (run === undefined ? list(bus, host, options) : show(bus, host, run, options));
      } catch (error) {
        if (!(error instanceof NoAnswerError)) throw error;
        const check = "Check its name in `rackscope hosts`, and that its agent is running: the history is on its disk.";
        throw new RackscopeError("no-agent", `No agent answers for ${host}.`, check);
      } finally {
        await close();
      }
    });
}

async function list(bus: Bus, host: string, options: HistoryOptions): Promise<void> {
  const request = { sinceUs: options.since };
  const { state, runs } = await call(bus, SUBJECTS.agentApi(host), AGENT_API, "history", request, TIMEOUT_MS);
  printList(runs, options, {
    columns: ["RUN", "START", "INTERVAL", "BUCKETS", { title: "PEAK INGRESS", align: "right" }, "SIZE"],
    cells: (run) => [
      run.captureId,
      toSecond(run.start),
      formatDuration(run.intervalUs),
      run.buckets,
      `${run.peakIngressPercent}%`,
      formatBytes(run.bytes),
    ],
    empty: `${host} has no runs${options.since === undefined ? " yet" : " since then"}.`,
  });
  if (NOTES[state]) note(NOTES[state]);
}

async function show(bus: Bus, host: string, run: string, options: HistoryOptions): Promise<void> {
  const subject = SUBJECTS.agentApi(host);
  const captureId =
    run === "latest" ? (await call(bus, subject, AGENT_API, "history", {}, TIMEOUT_MS)).runs[0]?.captureId : run;
  if (!captureId) {
    throw new RackscopeError("unknown-run", `${host} has no runs yet.`, `Try: rackscope capture --host ${host}`);
  }
  const { sampleSet } = await call(
    bus,
    subject,
    AGENT_API,
    "historyRun",
    { captureId, sampleFormat: SAMPLE_FORMAT },
    TIMEOUT_MS,
  );
  const { showSampleSet } = await import("../sample-output.ts");
  showSampleSet(decodeSampleSet(Buffer.from(sampleSet, "base64")), options);
}
