import type { Command } from "commander";
import { UsageError } from "../base/errors.ts";
import { parseBitsPerSecond, parseDurationUs } from "../base/units.ts";
import { daemonOption, flag, parseName } from "./options.ts";

/** What a host samples. The command adds --host and --rack itself, since their defaults differ. */
export function addHostOptions(command: Command): Command {
  const add = <T>(flags: string, description: string, parse: (text: string, earlier: T | undefined) => T): void => {
    const option = daemonOption(flags, description);
    const name = `--${option.name()}`;
    command.addOption(option.argParser((text, earlier: T) => flag(name, (value) => parse(value, earlier))(text)));
  };
  add<string[]>(
    "--interface <name>",
    "an interface to sample; repeat it, or use commas (default: the default route's)",
    (text, earlier = []) => [...earlier, ...listed(text).map(parseName)],
  );
  add<[string, string][]>(
    "--switch <interface=name>",
    "the switch that an interface is plugged into; may be repeated (default: the rack)",
    (text, earlier = []) => [...earlier, ...listed(text).map(parseSwitch)],
  );
  add("--rack-pattern <regex>", "for --rack auto: its brackets pick the rack from the switch's name", parsePattern);
  add("--lldp-file <file>", "for --rack auto: what `lldpcli -f json0 show neighbors` printed", String);
  add("--link-speed <speed>", "each port's speed, such as 25G (default: what the NIC says)", parseBitsPerSecond);
  add("--cgroup-root <dir>", "name the tasks below this cgroup (default: the cgroup v2 mount)", String);
  add("--pod-log-dir <dir>", "the kubelet's log folder, which names pods (default: /var/log/pods)", String);
  add("--clock-error <duration>", "state the clock's error bound, as under PTP, and skip chrony", parseDurationUs);
  add("--chrony-address <address>", "chronyd's socket or address, as for chronyc -h", String);
  command.addOption(
    daemonOption("--no-taps", "attach nothing to taps: virtual machines' traffic is then unattributed"),
  );
  return command.addOption(daemonOption("--no-rdma", "read no RDMA counters: reports then call those ports unknown"));
}

/** Adds --host and --rack. */
export function addPlaceOptions(command: Command, rackDescription: string): Command {
  return command
    .addOption(daemonOption("--rack <name>", rackDescription).argParser(flag("--rack", parseName)))
    .addOption(
      daemonOption("--host <name>", "this host's name (default: its own)").argParser(flag("--host", parseName)),
    );
}

function listed(text: string): string[] {
  const items = text.split(",").filter((item) => item.trim());
  return items.length > 0 ? items : [text];
}

function parsePattern(text: string): RegExp {
  try {
    return new RegExp(text.trim());
  } catch {
    throw new UsageError(`"${text}" is not a regular expression.`, "Give one such as ^tor-(r[0-9]+).");
  }
}

function parseSwitch(text: string): [string, string] {
  const [, port, name] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!port || !name)
    throw new UsageError(`"${text}" names no interface and switch.`, "Give both, such as eth0=tor-a.");
  return [parseName(port), parseName(name)];
}
