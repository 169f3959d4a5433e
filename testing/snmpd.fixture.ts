// A real snmpd on loopback.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startProcess } from "../simulations/lab/process.ts";
import { SNMPD_READY, snmpdCommand } from "../simulations/lab/sites-snmpd.ts";

export async function startSnmpd(linesIn) {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-snmpd-"));
  const probe = createSocket("udp4").bind(0, "127.0.0.1");
  await once(probe, "listening");
  const address = `127.0.0.1:${probe.address().port}`;
  await once(probe.close(), "close");
  const command = snmpdCommand(folder, `udp:${address}`, linesIn(folder));
  let process;
  const snmpd = {
    address,
    folder,
    secret(text) {
      const file = join(folder, `secret-${Math.random()}`);
      writeFileSync(file, `${text}\n`);
      return { file };
    },
    async start() {
      process = startProcess("snmpd", command, {});
      await process.printed(SNMPD_READY);
    },
    stop: () => process.stop("SIGKILL"),
    async remove() {
      await snmpd.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await snmpd.start();
  return snmpd;
}
