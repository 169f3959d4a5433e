import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { Switches, type SwitchPolling } from "../../config/switches.ts";
import { IF_TABLE, IF_X_TABLE } from "../../coordinator/snmp/interface.ts";
import { SwitchPoller } from "../../coordinator/switches/poller.ts";
import { startProcess } from "../lab/process.ts";
import { SNMPD_READY, snmpdCommand } from "../lab/sites-snmpd.ts";
import type { Row } from "./benchmark.ts";

export const title = "The leader's polls of 100 switches with 48 hosts each, all served by one snmpd on loopback";

const SWITCHES = 100;
const PORTS = Array.from({ length: 48 }, (_, index) => 9001 + index);
const ADDRESS = "127.0.0.1:16161";

export async function run(): Promise<Row[]> {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-bench-"));
  const file = join(folder, "community");
  writeFileSync(file, "bench");
  const lines = PORTS.flatMap((index) => [
    `override .${IF_X_TABLE}.1.${index} octet_str Ethernet${index}`,
    ...[13, 14, 19, 20].map((column) => `override .${IF_TABLE}.${column}.${index} counter 7`),
  ]);
  const snmpd = startProcess("snmpd", snmpdCommand(folder, `udp:${ADDRESS}`, ["rocommunity bench", ...lines]), {});
  const typed = { tor: { snmp: { address: ADDRESS, community: { file } }, poll: "5m" } };
  const settings = Switches.parse(typed).get("tor")?.polling as SwitchPolling;
  const log = { ...silentLogger, warn: (fields: object): void => void failures.push(fields) };
  const failures: object[] = [];
  let polled = (): void => {};
  const owner = { ports: () => PORTS.map((index) => `Ethernet${index}`), polled: () => polled() };
  const pollers = Array.from(
    { length: SWITCHES },
    () => new SwitchPoller({ clock: systemClock, log }, "tor", settings, owner),
  );
  async function roundMs(): Promise<number> {
    const before = process.cpuUsage();
    for (const poller of pollers) {
      await new Promise<void>((resolve) => {
        polled = resolve;
        poller.pollBy(0);
      });
    }
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000 / SWITCHES;
  }
  try {
    await snmpd.printed(SNMPD_READY);
    await roundMs();
    const pollMs = await roundMs();
    if (failures.length > 0) throw new Error(`A poll failed: ${JSON.stringify(failures[0])}`);
    return [
      { what: "CPU for one poll", measured: `${pollMs.toFixed(1)} ms` },
      { what: "At that cost, 1,000 switches every 10 s", measured: `${(pollMs * 10).toFixed(0)}% of a core` },
    ];
  } finally {
    for (const poller of pollers) poller.stop();
    await snmpd.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}
