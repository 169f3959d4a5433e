import type { Command } from "commander";
import { formatBitsPerSecond, formatDuration } from "../../base/units.ts";
import type { HostRow } from "../../events/requests/api.ts";
import { printList, toSecond } from "../list-output.ts";
import { flag, optionsOf, parseName } from "../options.ts";
import { note } from "../output.ts";
import { withClient } from "../with-client.ts";

export function register(program: Command): void {
  const hosts = program
    .command("hosts")
    .description("list the roster: every host, its rack, and whether its agent is alive")
    .option("--rack <rack>", "only this rack's", flag("--rack", parseName))
    .action(async (_, command: Command) => {
      const options = optionsOf<{ rack?: string }>(command);
      const rows = await withClient(options, (client) => client.hosts(options.rack));
      printList(rows, options, {
        columns: ["HOST", "RACK", "STATUS", "PORTS", "CLOCK", "LAST SEEN"],
        cells: (row) => [row.host, row.rack, row.status, ports(row), clock(row), toSecond(row.lastSeen)],
        empty: "No agent has joined yet. Start one on each host: rackscope agent --rack RACK",
      });
      for (const { host } of rows.filter(({ status }) => status === "conflict")) {
        note(`Two agents claim the name "${host}". Give one of them another --host.`);
      }
    });

  hosts
    .command("forget")
    .description("take a host off the roster, so that reports no longer miss it")
    .argument("<host>", "the host", parseName)
    .action(async (host: string, _, command: Command) => {
      await withClient(optionsOf(command), (client) => client.control("forget", { host }));
      note(`Forgot ${host}. If its agent is running, it will join again.`);
    });
}

function ports(row: HostRow): string | null {
  const each = row.ports.map((port) => {
    const farEnd = port.switchPort ? ` to ${port.switch} ${port.switchPort}` : "";
    return `${port.interface} ${formatBitsPerSecond(port.linkBitsPerSecond)}${farEnd}`;
  });
  return each.join(", ") || null;
}

function clock({ clock }: HostRow): string | null {
  if (!clock) return null;
  const bound = clock.errorUs === null ? "no bound" : `±${formatDuration(clock.errorUs)}`;
  return clock.status === "synchronised" ? bound : `${bound} (${clock.status})`;
}
