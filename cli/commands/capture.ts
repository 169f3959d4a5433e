import { type Command, Option } from "commander";
import { RackscopeError, UsageError } from "../../base/errors.ts";
import { formatDuration, parseDurationUs, parseStartUs, parseTimeUs } from "../../base/units.ts";
import { counted } from "../../base/wording.ts";
import type { Client } from "../../client/client.ts";
import { CAUGHT, hunt, missedInWords } from "../../client/hunt.ts";
import type { Report } from "../../events/reports/report.ts";
import type { CaptureProgress, CaptureRequest } from "../../events/requests/api.ts";
import { lengthUs } from "../../events/samples/window.ts";
import {
  addGridOptions,
  type CommonOptions,
  flag,
  gridOf,
  optionsOf,
  parseName,
  type WindowOptions,
} from "../options.ts";
import { note, progress } from "../output.ts";
import { printReport } from "../report-output.ts";
import { needsSeries, withClient } from "../with-client.ts";

const DEFAULT_HUNT_US = 600_000_000;
const MAX_HUNT_US = 24 * 3600 * 1_000_000;

interface Options extends WindowOptions {
  host?: string;
  key?: string;
  for?: number;
  until?: keyof typeof CAUGHT;
}

export function register(program: Command): void {
  addGridOptions(program.command("capture"))
    .description("capture one window on every host of a rack, and print the report")
    .argument("[rack]", "the rack", parseName)
    .option("--at <time>", 'the start, in RFC 3339 or as "30s ago" (default: now)', flag("--at", parseStartUs))
    .option("--host <host>", "capture this host's rack", flag("--host", parseName))
    .option("--key <text>", "a repeated request with the same key gives the same capture")
    .option(
      "--for <duration>",
      "repeat windows for this long (default with --until: 10m)",
      flag("--for", parseDurationUs),
    )
    .addOption(new Option("--until <what>", "stop at the first window that catches this").choices(Object.keys(CAUGHT)))
    .action(async (rack: string | undefined, _, command: Command) => {
      const options = optionsOf<Options>(command);
      const { host, at: startUs, key } = options;
      if ((rack === undefined) === (host === undefined)) {
        throw new UsageError("Name a rack, or a host with --host.", "`rackscope hosts` lists both.");
      }
      const request = { rack, host, startUs, key, ...gridOf(options) };
      const repeats = options.for !== undefined || options.until !== undefined;
      if (repeats && key !== undefined) throw new UsageError("--key names one window.", "Leave it out with --for.");
      if (repeats && startUs !== undefined && startUs <= Date.now() * 1000) {
        throw new UsageError(
          "--for and --until cannot start in the past.",
          "Leave out --at, or look back at one window.",
        );
      }
      if ((options.for ?? 0) > MAX_HUNT_US) throw new UsageError("--for is at most 24h.", "Schedule a sweep instead.");
      await withClient(options, (client) =>
        repeats ? repeat(client, request, options) : once(client, request, options),
      );
    });
}

async function once(client: Client, request: CaptureRequest, options: CommonOptions): Promise<void> {
  const onProgress = (state: CaptureProgress): void => progress(describe(state));
  const report = await client.capture(request, { series: needsSeries(options), onProgress });
  show(report, options);
  if (report.status === "failed") throw notSampled(report);
}

async function repeat(client: Client, request: CaptureRequest, options: Options & CommonOptions): Promise<void> {
  const { until, host, for: forUs = DEFAULT_HUNT_US } = options;
  const outcome = await hunt(client, request, {
    forUs,
    until,
    series: until === undefined && needsSeries(options),
    onProgress: (window, state) => progress(`Window ${window}. ${describe(state)}`),
    onReport: until === undefined ? (each) => show(each, options) : undefined,
  });
  const { windows, sampled, caught, report } = outcome;
  if (until !== undefined) {
    if (caught) note(`Caught ${until} in window ${windows}.`);
    else if (sampled > 0)
      note(`No ${until} in ${counted(sampled, "window")}; this is the last. ${missedInWords(outcome, host)}`.trim());
    show(await client.report(report.captureId, { series: needsSeries(options) }), options);
  }
  if (sampled === 0) throw notSampled(report, host);
}

function show(report: Report, options: CommonOptions): void {
  progress("");
  printReport(report, options);
}

function notSampled({ rack, ports }: Report, host?: string): RackscopeError {
  const reason = ports.find((port) => port.reason && (host ?? port.host) === port.host)?.reason ?? "It has no hosts.";
  const what = host === undefined ? `No host of "${rack}" was sampled.` : `${host} was not sampled.`;
  const remedy = ports.every((port) => port.reasonCode === "not-recorded")
    ? "Give --at a time that the hosts hold. `recorder.keep` and `recorder.size` set how far back that goes."
    : "`rackscope hosts` shows which agents are alive, and `rackscope doctor` what a host lacks.";
  return new RackscopeError("capture-failed", `${what} ${reason}`, remedy);
}

function describe(state: CaptureProgress): string {
  const { rack, status, start, hosts, armed, delivered } = state;
  if (status === "queued") return start ? `${rack}: waiting for ${start}` : `${rack}: queued behind another capture`;
  if (status === "reporting") return `${rack}: correlating ${counted(delivered, "host")}`;
  const elapsedUs = Date.now() * 1000 - parseTimeUs(start ?? "");
  if (elapsedUs < 0) return `${rack}: arming ${counted(hosts, "host")}`;
  if (elapsedUs > lengthUs(state)) return `${rack}: collecting, ${delivered} of ${hosts} hosts delivered`;
  // Off a terminal each change is a line, so the share stays out.
  const share = process.stderr.isTTY ? `, ${Math.floor((100 * elapsedUs) / lengthUs(state))}%` : "";
  return `${rack}: sampling ${formatDuration(lengthUs(state))} on ${armed} of ${hosts} hosts${share}`;
}
