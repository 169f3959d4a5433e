// The agent's reading and scripts/check-clock, against real chronyd. With -x it never touches the clock.
import { spawn, spawnSync } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { silentLogger } from "../../base/logger.ts";
import { findProgram } from "../../base/package.ts";
import { readClocks } from "../../bpf/index.ts";
import { watchClock } from "./monitor.ts";

const folder = mkdtempSync(join(tmpdir(), "rackscope-chrony-"));
const daemons = [];
afterAll(() => {
  for (const daemon of daemons) daemon.kill("SIGKILL");
  rmSync(folder, { recursive: true });
});
const socketOf = (name) => join(folder, `${name}.sock`);
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 200 });

function chronyd(name, ...directives) {
  const own = ["cmdport 0", `bindcmdaddress ${socketOf(name)}`, `pidfile ${join(folder, `${name}.pid`)}`];
  const args = ["-x", "-U", "-d", "-4", "-u", userInfo().username, ...own, ...directives];
  daemons.push(spawn(findProgram("chronyd"), args, { stdio: "ignore" }));
  return daemons.at(-1);
}

async function reading(name) {
  const monitor = await watchClock({ chronyAddress: socketOf(name) }, readClocks, silentLogger);
  monitor.stop();
  return monitor.now().reading;
}

function plugin(name, ...args) {
  const env = { ...process.env, PATH: `${dirname(findProgram("chronyc"))}:${process.env.PATH}` };
  const { status, stdout } = spawnSync("scripts/check-clock", ["-H", socketOf(name), ...args], { env });
  return `${status} ${stdout}`.trim();
}

test("a slow clock, then a lost server, a hung daemon and none at all each read as what they are", async () => {
  const probe = createSocket("udp4").bind(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const server = chronyd("server", "local stratum 8", "allow 127.0.0.1", "bindaddress 127.0.0.1", `port ${port}`);
  const client = chronyd("client", "port 0", `server 127.0.0.1 port ${port} minpoll -4 maxpoll -4 offset 0.005`);
  chronyd("alone", "port 0");

  await eventually(async () => {
    const { status, offsetUs, errorUs, server: followed } = await reading("client");
    expect(status).toBe("synchronised");
    expect(Math.max(Math.abs(offsetUs - 5000), errorUs, followed.errorUs)).toBeLessThan(500);
    expect(plugin("client")).toMatch(/^0 CLOCK OK - .* \| error=\d+us;500;5000;0 offset=[45]\d{3}us age=\d+s;;;0$/);
    expect(plugin("client", "-w", "0")).toMatch(/^1 CLOCK WARNING/);
    expect(plugin("client", "-c", "0")).toMatch(/^2 CLOCK CRITICAL/);
    for (const name of ["alone", "server"]) {
      expect((await reading(name)).status).toBe("unsynchronised");
      expect(plugin(name)).toMatch(/^2 CLOCK CRITICAL - chronyd is unsynchronised/);
    }
  });

  server.kill("SIGKILL");
  await eventually(async () => {
    expect(await reading("client")).toMatchObject({ source: "chrony", status: "stale" });
    expect(plugin("client", "-c", "9000000")).toMatch(/^1 CLOCK WARNING - chronyd is stale/);
  });

  client.kill("SIGSTOP");
  expect((await reading("client")).status).toBe("hung");
  expect(plugin("client", "-t", "1")).toMatch(/^2 CLOCK CRITICAL - chronyd is hung/);

  expect((await reading("nobody")).status).toBe("absent");
  expect(plugin("nobody")).toMatch(/^2 CLOCK CRITICAL - chronyd is absent/);
  expect(plugin("nobody", "-w", "1ms")).toMatch(/^3 CLOCK UNKNOWN/);
});
