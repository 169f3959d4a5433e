// Two real coordinators, the leader's on a small disk of its own.
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFailed, onTestFinished, test } from "vitest";
import { startProcess } from "../simulations/lab/process.ts";
import { RACKSCOPE } from "../simulations/lab/system.ts";
import { startRig, until } from "../testing/rack.fixture.ts";

test("a leader whose disk fills goes on capturing, hands over when it can, and heals once there is room", async () => {
  const rig = await startRig();
  onTestFinished(rig.stop);
  await rig.coordinator.stop();
  const stateDir = join(rig.folder, "small");
  const mount = 'mkdir "$0" && mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"';
  const flags = ["--server", rig.server.url, "--state-dir", stateDir, "--listen", "127.0.0.1:0"];
  const command = ["unshare", "--mount", "sh", "-c", mount, stateDir, ...RACKSCOPE, "coordinator", ...flags];
  const leader = startProcess("the leader", command, {});
  onTestFinished(() => leader.stop("SIGKILL"));
  onTestFailed(() => console.log(leader.stderr()));
  const [, url] = await leader.printed(/"url":"(http[^"]+)"/);
  const health = async () => (await fetch(`${url}/healthz`)).text();
  await rig.addHost("h", "r");
  let captures = 0;
  const capture = async () => {
    expect(await rig.client.capture({ rack: "r", buckets: 20 })).toMatchObject({ status: "complete" });
    captures++;
  };
  await capture();

  const disk = `/proc/${leader.child.pid}/root${stateDir}`;
  expect(readdirSync(disk)).toContain("read-model.duckdb");
  // Again each time, since a rebuild gives back the room of the old file.
  await until(async () => {
    expect(() => writeFileSync(join(disk, `filler${captures}`), Buffer.alloc(17e6))).toThrow("ENOSPC");
    await capture();
    expect(await health()).toMatch(/^the read model cannot be updated/);
  });
  await capture();

  await rig.startCoordinator();
  await leader.printed(/standing down/);
  await until(async () => expect(await rig.client.captures()).toHaveLength(captures));

  for (const file of readdirSync(disk)) if (file.startsWith("filler")) rmSync(join(disk, file));
  await until(async () => expect(await health()).toBe("ok\n"));
  await rig.coordinator.stop();
  await until(async () => expect(await rig.client.captures()).toHaveLength(captures));
});
