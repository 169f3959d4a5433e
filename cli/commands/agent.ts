import { join } from "node:path";
import type { Command } from "commander";
import { AUTO, findPlace } from "../../agent/host/place.ts";
import type { ServeOptions } from "../../agent/serve.ts";
import { daemonLogger, defaultStateDir, untilSignal } from "../../base/daemon.ts";
import { UsageError } from "../../base/errors.ts";
import { parseAddress } from "../../base/listen.ts";
import { parseBytes, parseDurationUs, shareOf } from "../../base/units.ts";
import { addHostOptions, addPlaceOptions } from "../host-options.ts";
import { daemonOption, flag, optionsOf, parseName } from "../options.ts";

export function register(program: Command): void {
  const command = program.command("agent").description("sample this host whenever the coordinator asks");
  addHostOptions(addPlaceOptions(command, "the rack that this host is in, or auto to ask lldpd (required)"))
    .addOption(
      daemonOption("--node-name <name>", "what a scheduler calls this host (default: --host)").argParser(
        flag("--node-name", parseName),
      ),
    )
    .addOption(daemonOption("--state-dir <dir>", "for the spool and history (default: /var/lib/rackscope/agent)"))
    .addOption(
      daemonOption("--duty-cycle <percent>", "the most of any hour to spend sampling (default: 50%)").argParser(
        flag("--duty-cycle", parseDutyCycle),
      ),
    )
    .addOption(daemonOption("--no-history", "take no samples of this host's own"))
    .addOption(
      daemonOption("--history-period <duration>", "the mean time between those samples (default: 10m)").argParser(
        flag("--history-period", parsePeriodUs),
      ),
    )
    .addOption(
      daemonOption("--history-size <size>", "the most disk for a week of them (default: 256MB)").argParser(
        flag("--history-size", parseHistoryBytes),
      ),
    )
    .addOption(
      daemonOption("--listen <addr:port>", "serve /metrics and /healthz here (default: nowhere)").argParser(
        flag("--listen", parseAddress),
      ),
    )
    .addOption(daemonOption("--enrol-token <file>", "in Kubernetes: trade this token and --creds for its node's own"))
    .action(async () => {
      const given = optionsOf<ServeOptions & { enrolToken?: string }>(command);
      if (!given.rack) {
        throw new UsageError("The agent has no rack.", "Give --rack NAME or --rack auto, or set RACKSCOPE_RACK.");
      }
      const signalled = untilSignal();
      const options = given.enrolToken ? await Promise.race([enrolled(given, given.enrolToken), signalled]) : given;
      // The signal came while it waited, and the next attempt would keep it alive.
      if (!options) process.exit();
      await (await import("../../agent/serve.ts")).serveAgent(findPlace(options), signalled);
    });
}

/** The same options, with the name, credentials and rack that the enroller gave. */
async function enrolled(options: ServeOptions, tokenFile: string): Promise<ServeOptions> {
  const { keepEnrolled } = await import("../../transport/access/enrolment.ts");
  const creds = join(options.stateDir ?? defaultStateDir("agent"), "enrolled.creds");
  const { host, rack } = await keepEnrolled({ ...options, tokenFile, path: creds }, daemonLogger("agent"));
  return { ...options, creds, host, rack: options.rack === AUTO ? (rack ?? AUTO) : options.rack };
}

function parsePeriodUs(text: string): number {
  const periodUs = parseDurationUs(text);
  if (periodUs >= 1e6 && periodUs <= 86_400e6) return periodUs;
  throw new UsageError(`A period of ${text} is out of range.`, "Choose from 1s to 1d, or give --no-history.");
}

function parseHistoryBytes(text: string): number {
  const bytes = parseBytes(text);
  if (bytes >= 1e6) return bytes;
  throw new UsageError(`A size of ${text} may not hold one run.`, "Give 1MB or more, or --no-history.");
}

function parseDutyCycle(text: string): number {
  const share = shareOf(text);
  // A bare 1 could mean either 1% or all the time.
  if (text.includes("%") && share > 0 && share <= 1) return share;
  throw new UsageError(`"${text}" is not a share of time.`, "Give a percentage above 0% and up to 100%, such as 10%.");
}
