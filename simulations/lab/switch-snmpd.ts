// A real snmpd on a rack's switch. Linux leaves a queue's drops out of an interface's counters, so snmpd is told to serve
// them as ifOutDiscards, as a switch does.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { LabProcess } from "./process.ts";
import type { Rack } from "./rack.ts";
import { SNMPD_READY, snmpdCommand } from "./sites-snmpd.ts";
import { nodeProgram, program } from "./system.ts";

const OUT_DISCARDS = ".1.3.6.1.2.1.2.2.1.19";

/** Unless it is `cached`, its other counters are not left to age for 3 s. */
export async function serveCounters(rack: Rack, community: string, cached: boolean): Promise<LabProcess> {
  const tor = rack.switch;
  const script = join(tor.folder, "discards.sh");
  const drops = `${program("tc")} -s qdisc show dev "$1" root | sed -n 's/.*dropped \\([0-9]*\\).*/\\1/p'`;
  writeFileSync(script, `[ "$2" = -g ] || exit 0; echo "$3"; echo counter; ${drops}\n`);
  const links: { ifname: string; ifindex: number }[] = JSON.parse(tor.run(["ip", "-j", "link"]));
  const ports = links.filter(({ ifname }) => rack.hosts.some(({ port }) => port.name === ifname));
  const lines = [
    `rocommunity ${community}`,
    `rwcommunity ${community}-admin 127.0.0.1`,
    ...ports.map(({ ifname, ifindex }) => `pass ${OUT_DISCARDS}.${ifindex} /bin/sh ${script} ${ifname}`),
  ];
  const snmpd = tor.spawn(snmpdCommand(tor.folder, "udp:161", lines));
  await snmpd.printed(SNMPD_READY);
  if (!cached) await tor.spawn([...nodeProgram("lab/sites-uncache"), `${community}-admin`]).output();
  return snmpd;
}
