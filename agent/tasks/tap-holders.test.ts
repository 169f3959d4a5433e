// Open files and command lines are read in the lab, where there are real taps.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, mkdtempSync, openSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findTapHolders } from "./tap-holders.ts";

test.runIf(process.platform === "linux")("a registered machine holds its taps for as long as it lives", async () => {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-machines-"));
  const leader = spawn("cat");
  onTestFinished(() => {
    leader.kill();
    rmSync(folder, { recursive: true });
  });
  const [root, scope, machines] = ["cgroup", "cgroup/web.scope", "machines"].map((name) => join(folder, name));
  for (const made of [scope, machines]) mkdirSync(made, { recursive: true });
  writeFileSync(join(scope, "cgroup.procs"), `${leader.pid}\n`);
  for (const [name, text] of Object.entries({
    "qemu-1-web": `NAME=qemu-1-web\nSERVICE=libvirt-qemu\nLEADER=${leader.pid}\nCLASS=vm\nNETIF=7 12\n`,
    "qemu-2-gone": "LEADER=4194305\nNETIF=8\n",
    "qemu-3-half": "NETIF=9",
    "no-network": `LEADER=${leader.pid}\n`,
  })) {
    writeFileSync(join(machines, name), text);
  }
  const taps = [1, 7, 8, 9, 12].map((ifindex) => ({ name: `vnet${ifindex}`, ifindex, isMacvtap: false }));

  const found = await findTapHolders(taps, root, machines);
  expect([...found.keys()]).toEqual([7, 12]);
  const { holder, stands } = found.get(12);
  expect(holder).toMatchObject({ pid: leader.pid, thread: "cat", cgroupId: statSync(scope, { bigint: true }).ino });
  expect(stands()).toBe(true);
  leader.kill();
  await once(leader, "exit");
  expect(stands()).toBe(false);
});

test.runIf(process.platform === "linux")(
  "of several holders, a machine's program counts, or else the newest",
  async () => {
    const folder = mkdtempSync(join(tmpdir(), "rackscope-holders-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    mkdirSync(join(folder, "dev"));
    symlinkSync("/bin/sh", join(folder, "qemu-kvm"));
    // A macvtap is known by its file's name alone.
    const files = [7, 8].map((ifindex) => openSync(join(folder, `dev/tap${ifindex}`), "w"));
    const hold = (program, held) => {
      const child = spawn(program, ["-c", "read _"], { stdio: ["pipe", "ignore", "ignore", ...held] });
      onTestFinished(() => child.kill());
      return child.pid;
    };
    const pids = [hold("sh", files), hold(join(folder, "qemu-kvm"), [files[0]]), hold("sh", files)];
    for (const file of files) closeSync(file);
    writeFileSync(join(folder, "cgroup.procs"), pids.join("\n"));
    const taps = [7, 8].map((ifindex) => ({ name: `macvtap${ifindex}`, ifindex, isMacvtap: true }));

    const found = await findTapHolders(taps, folder, join(folder, "none"));
    expect([found.get(7), found.get(8)]).toMatchObject([
      { holder: { pid: pids[1] }, isMachine: true },
      { holder: { pid: pids[2] }, isMachine: false },
    ]);
  },
);
