import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Report } from "../../events/reports/report.ts";
import { startRackscope } from "../../testing/command.fixture.ts";
import { cgroupMount } from "./cgroup.ts";
import { expectComplete } from "./figures.fixture.ts";
import { openLab, partsOf } from "./lab.ts";
import { addNamespace } from "./namespace.ts";
import { waitFor } from "./wait.ts";

const partsOwnedBy = ({ pid }) =>
  partsOf("rackscope-lab-").filter((part) => part.split("rackscope-lab-")[1].split("-")[1] === `${pid}`);
const machineNetwork = () =>
  execFileSync("cat", ["/proc/net/route", "/proc/net/if_inet6"], { encoding: "utf8" }) + readdirSync("/sys/class/net");

function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

async function demoAt(stage) {
  const demo = startRackscope(["demo"]);
  await waitFor(stage, () => demo.text.stderr.includes(stage) || demo.child.exitCode !== null);
  expect(demo.child.exitCode, demo.text.stderr).toBeNull();
  return demo;
}

function processesOf(demo) {
  const cgroup = partsOwnedBy(demo.child).find((part) => part.startsWith(cgroupMount()));
  const lists = readdirSync(cgroup, { recursive: true }).filter((file) => file.endsWith("cgroup.procs"));
  return lists.flatMap((file) => readFileSync(join(cgroup, file), "utf8").split("\n").filter(Boolean));
}

test("the demo explains a one-off incast that nobody asked about, and leaves nothing behind", async () => {
  const demo = startRackscope(["demo", "--json"]);
  const { status, stdout, stderr } = await demo.done;
  expect(status, stderr).toBe(0);
  const report = Report.parse(JSON.parse(stdout));
  expectComplete(report);
  expect(report.cause).toMatchObject({ kind: "trigger", trigger: "loss", host: "web-host1" });
  expect(report.findings[0]).toMatchObject({ kind: "incast", hosts: ["web-host1"] });
  const [victim, ...others] = report.tasks.filter(({ lostPackets }) => lostPackets > 0);
  expect([victim.task, ...others]).toEqual(["systemd:search.service"]);
  expect(victim.peers).toMatchObject(Array(2).fill({ rack: "batch", task: "slurm:4127" }));
  expect(partsOwnedBy(demo.child)).toEqual([]);
});

test("the collocated demo blames the task that bursts, not the one that moves more", async () => {
  const demo = startRackscope(["demo", "--json", "--scenario", "collocated"]);
  const { status, stdout, stderr, pages } = await demo.done;
  expect(status, stderr).toBe(0);
  const report = Report.parse(JSON.parse(stdout));
  expectComplete(report);
  expect(report.ports.length).toBeGreaterThanOrEqual(6);
  const [blamed] = report.tasks;
  const steady = report.tasks.find(({ task }) => task === "systemd:backup.service");
  expect(blamed).toMatchObject({ task: "slurm:4127", workload: expect.stringContaining("train") });
  expect(report.findings).toMatchObject([{ kind: "self-contention", culprit: blamed.workload }]);
  expect(pages).toEqual([expect.stringContaining(report.captureId)]);
  expect(blamed.hosts).toHaveLength(5);
  expect(steady.ingressBytes).toBeGreaterThan(blamed.ingressBytes);
  expect(blamed.contendedBytes).toBeGreaterThan(4 * steady.contendedBytes);
});

test("Ctrl-C removes the whole lab, which never touched the machine's own network", async () => {
  const before = machineNetwork();
  const demo = await demoAt("Starting the tasks");
  await waitFor("the tasks' processes", () => processesOf(demo).length > 20);
  const processes = processesOf(demo);
  expect(machineNetwork()).toBe(before);
  process.kill(-demo.child.pid, "SIGINT");
  expect((await demo.done).status).toBe(130);
  expect(partsOwnedBy(demo.child)).toEqual([]);
  expect(processes.filter(isRunning)).toEqual([]);
});

test("Ctrl-C while the rack is being built removes what there is of it", async () => {
  const demo = await demoAt("Building");
  process.kill(-demo.child.pid, "SIGINT");
  const { status, stderr } = await demo.done;
  expect(status).toBe(130);
  expect(stderr).not.toContain("rackscope:");
  expect(partsOwnedBy(demo.child)).toEqual([]);
});

test("after kill -9 nothing runs on, and the next lab clears the rest but spares a live one", async () => {
  const live = openLab();
  try {
    const sleeper = addNamespace(live, "bystander").spawn(["sleep", "600"]);
    const demo = await demoAt("Starting the tasks");
    const processes = processesOf(demo);
    const parts = partsOwnedBy(demo.child);
    expect(parts.length).toBeGreaterThan(8);
    demo.child.kill("SIGKILL");
    await demo.done;
    await waitFor("its processes to end", () => !processes.some(isRunning));
    await openLab().close();
    expect(parts.filter(existsSync)).toEqual([]);
    expect(partsOf(live.name)).toHaveLength(3);
    expect(isRunning(sleeper.child.pid)).toBe(true);
  } finally {
    await live.close();
  }
  expect(partsOf(live.name)).toEqual([]);
});
