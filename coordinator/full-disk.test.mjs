// Two real coordinators, the leader's on a small disk of its own.
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFailed, onTestFinished, test } from "vitest";
import { startProcess } from "../simulations/lab/process.ts";
import { RACKSCOPE } from "../simulations/lab/system.ts";
import { startRig, until } from "../testing/rack.fixture.ts";

/** In place of the rig's own coordinator. `first` is a shell command, in which $0 is the disk. */
async function startOnSmallDisk(rig, first = "") {
  await rig.coordinator.stop();
  const stateDir = join(rig.folder, "small");
  const mount = `mkdir "$0" && mount -t tmpfs -o size=16m tmpfs "$0" || exit; ${first} exec "$@"`;
  const flags = ["--server", rig.server.url, "--state-dir", stateDir, "--listen", "127.0.0.1:0"];
  const command = ["unshare", "--mount", "sh", "-c", mount, stateDir, ...RACKSCOPE, "coordinator", ...flags];
  const leader = startProcess("the leader", command, {});
  onTestFinished(() => leader.stop("SIGKILL"));
  onTestFailed(() => console.log(leader.stderr()));
  const [, url] = await leader.printed(/"url":"(http[^"]+)"/);
  const health = async () => (await fetch(`${url}/healthz`)).text();
  return { leader, health, disk: `/proc/${leader.child.pid}/root${stateDir}` };
}

test("a leader whose disk fills goes on capturing, hands over when it can, and heals once there is room", async () => {
  const rig = await startRig();
  onTestFinished(rig.stop);
  const { leader, disk, health } = await startOnSmallDisk(rig);
  await rig.addHost("h", "r");
  let captures = 0;
  const capture = async () => {
    expect(await rig.client.capture({ rack: "r", buckets: 20 })).toMatchObject({ status: "complete" });
    captures++;
  };
  await capture();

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

test("a coordinator starts on a disk that is already full, captures, and heals once there is room", async () => {
  const rig = await startRig();
  onTestFinished(rig.stop);
  const { disk, health } = await startOnSmallDisk(rig, 'head -c 17M /dev/zero > "$0/filler";');
  await rig.addHost("h", "r");
  expect(await rig.client.capture({ rack: "r", buckets: 20 })).toMatchObject({ status: "complete" });
  await until(async () => expect(await health()).toMatch(/^the read model cannot be updated.*No space left/i));

  rmSync(join(disk, "filler"));
  await until(async () => expect(await health()).toBe("ok\n"));
  expect(await rig.client.captures()).toHaveLength(1);
});
