// Real chronyd, on NTP's own ports in a throwaway network namespace. With -x it never touches the clock.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findProgram } from "../../base/package.ts";

const READ = `
  import { watchClock } from "./dist/agent/clock/monitor.js";
  import { readClocks } from "./dist/bpf/index.js";
  import { silentLogger } from "./dist/base/logger.js";
  const [chronyAddress, slowUs] = process.argv.slice(1);
  const shifted = (clocks = readClocks()) => ({ ...clocks, realtimeNs: clocks.realtimeNs - BigInt(slowUs) * 1000n });
  console.log(JSON.stringify((await watchClock({ chronyAddress }, shifted, silentLogger)).now().reading));`;

test("without chronyd's socket, the bound against its server comes from the agent's own exchange", async () => {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-ntp-"));
  const holder = spawn("unshare", ["--net", "sh", "-c", "ip link set lo up && echo up && exec cat"]);
  const started = [holder];
  onTestFinished(() => {
    for (const child of started) child.kill("SIGKILL");
    rmSync(folder, { recursive: true });
  });
  await once(holder.stdout, "data");
  const inside = [`--net=/proc/${holder.pid}/ns/net`];
  for (const [name, ...directives] of [
    ["server", "cmdport 0", "local stratum 8", "allow 127.0.0.1"],
    ["client", "port 0", "server 127.0.0.1 minpoll -4 maxpoll -4 offset 0.2"],
  ]) {
    const own = [`bindcmdaddress ${join(folder, name)}`, `pidfile ${join(folder, `${name}.pid`)}`, ...directives];
    const args = [...inside, findProgram("chronyd"), "-x", "-U", "-d", "-4", "-u", "root", ...own];
    started.push(spawn("nsenter", args, { stdio: "ignore" }));
  }
  const read = (address, slowUs) =>
    JSON.parse(
      execFileSync("nsenter", [...inside, process.execPath, "--input-type=module", "-e", READ, address, slowUs]),
    );

  await vi.waitFor(
    () => {
      const bySocket = read(join(folder, "client"), "200000").server;
      const byUdp = read("127.0.0.1", "200000").server;
      expect(byUdp.id).toBe(bySocket.id);
      expect(byUdp.errorUs).toBeLessThan(50_000);
      // Here chrony's offset is wrong by 200 ms, and the bound must say so.
      expect(read("127.0.0.1", "0").server.errorUs).toBeGreaterThan(199_000);
    },
    { timeout: 30_000, interval: 200 },
  );
});
