import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findHolders } from "./holders.ts";

// As an agent in a pod sees the other pods' processes.
vi.mock("../host/files.ts", async (original) => {
  const real = await original();
  return { ...real, readText: (path) => (/^\/proc\/\d+\/cgroup$/.test(path) ? "0::/../job" : real.readText(path)) };
});

test("from a container, a queue pair that any thread made is its process's task's", async () => {
  const cgroupRoot = mkdtempSync(join(tmpdir(), "rdma-"));
  onTestFinished(() => rmSync(cgroupRoot, { recursive: true }));
  mkdirSync(join(cgroupRoot, "job"));
  writeFileSync(join(cgroupRoot, "job/cgroup.procs"), `${process.pid}\n`);
  const other = readdirSync("/proc/self/task")
    .map(Number)
    .find((thread) => thread !== process.pid);
  const pairs = [process.pid, other].map((holder) => ({ device: "dev0", port: 1, holder }));
  const name = (owners) => owners.map(({ cgroupId }) => ({ task: `cgroup:${cgroupId}`, workload: "w", user: null }));

  const holders = await findHolders({ cgroupRoot, namer: { name } }, async () => ({ pairs, whole: true }));
  const task = `cgroup:${statSync(join(cgroupRoot, "job"), { bigint: true }).ino}`;
  expect(holders("dev0/1").candidates).toMatchObject([{ task, queuePairs: 2 }]);
});
