import type { Command } from "commander";
import type { AgentOptions } from "../../agent/daemon.ts";
import { samplerOptionsOf } from "../../agent/options.ts";
import { UsageError } from "../../base/errors.ts";
import { type Address, type Listening, parseAddress } from "../../base/listen.ts";
import { parseBytes, parseDurationUs } from "../../base/units.ts";
import type { Connection } from "../../transport/connection.ts";
import { addHostOptions, addPlaceOptions } from "../host-options.ts";
import { daemonOption, flag, optionsOf, parseName } from "../options.ts";

export function register(program: Command): void {
  const command = program.command("agent").description("sample this host whenever the coordinator asks");
  addHostOptions(addPlaceOptions(command, "the rack that this host is in (required)"))
    .addOption(
      daemonOption("--node-name <name>", "what a scheduler calls this host (default: --host)").argParser(
        flag("--node-name", parseName),
      ),
    )
    .addOption(daemonOption("--state-dir <dir>", "for the spool and history (default: /var/lib/rackscope/agent)"))
    .addOption(
      daemonOption("--duty-cycle <percent>", "the most of any hour to spend sampling (default: 50%)").argParser(
        flag("--duty-cycle", parseShare),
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
    .action(() => run(command));
}

async function run(command: Command): Promise<void> {
  const options = optionsOf<AgentOptions & { listen?: Address }>(command);
  if (!options.rack) throw new UsageError("The agent has no rack.", "Give --rack NAME, or set RACKSCOPE_RACK.");
  const { daemonLogger, untilSignal } = await import("../../base/daemon.ts");
  const signalled = untilSignal();
  const { patientBus } = await import("../../transport/patient-bus.ts");
  const { openConnection } = await import("../../transport/connection.ts");
  const { runAgent } = await import("../../agent/daemon.ts");
  const { host, rack } = samplerOptionsOf(options);
  const log = daemonLogger("agent");
  const server = { ...options, inboxHost: host };
  let connection: Connection | undefined;
  const link = patientBus(async () => {
    connection = await openConnection(server, `rackscope agent ${host}`, log);
    return connection;
  }, log);
  const agent = await runAgent(options, link, log);
  let monitor: Listening | undefined;
  try {
    if (options.listen) {
      const { monitorAgent } = await import("../../agent/monitoring.ts");
      monitor = await monitorAgent(options.listen, {
        agent,
        host,
        rack,
        connected: () => connection?.connected() ?? false,
      });
      log.info({ url: monitor.url }, "serving HTTP");
    }
    const connected = link.connect().then(agent.announce);
    await Promise.race([signalled, connected.then(() => signalled)]);
  } finally {
    await agent.stop();
    await monitor?.close();
    await link.close();
  }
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

function parseShare(text: string): number {
  const percent = Number(/^\s*(\d*\.?\d+)\s*%\s*$/.exec(text)?.[1]);
  if (percent > 0 && percent <= 100) return percent / 100;
  throw new UsageError(`"${text}" is not a share of time.`, "Give a percentage above 0% and up to 100%, such as 10%.");
}
