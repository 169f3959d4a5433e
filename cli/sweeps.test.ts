import { afterAll, beforeAll, expect, test } from "vitest";
import { parseTimeUs } from "../base/units.ts";
import { startRig, until } from "../testing/rack.fixture.ts";

const RACKS = ["row-1-a", "row-1-b", "row-1-c", "row-2-a"];
let rig;
let hosts;

beforeAll(async () => {
  rig = await startRig();
  hosts = await Promise.all(RACKS.map((rack, i) => rig.addHost(`node${i}`, rack)));
});
afterAll(() => rig.stop());

const sweeps = () => rig.client.state("sweeps", {});
const roster = async () => (await rig.client.hosts()).map(({ host, rack, status }) => `${host} ${rack} ${status}`);

test("a sweep takes the matching racks, no more at once than it may", async () => {
  const run = await rig.run("sweep", "start", "--racks", "row-1-*", "--buckets", "200", "--concurrency", "1", "--json");
  expect(run.rows()).toMatchObject([{ status: "done", racks: 3, complete: 3 }]);
  expect(run.stderr).toMatch(/Captured \d of 3 racks/);
  const captures = await rig.client.captures();
  const starts = captures.map(({ start }) => parseTimeUs(start));
  expect(captures.map(({ rack }) => rack).sort()).toEqual(RACKS.slice(0, 3));
  expect(Math.min(starts[0] - starts[1], starts[1] - starts[2])).toBeGreaterThanOrEqual(200_000);
});

test("a sweep is sampled, listed and cancelled", async () => {
  const [{ sweepId, racks }] = (
    await rig.run("sweep", "start", "--sample", "50%", "--jitter", "24h", "--detach", "--json")
  ).rows();
  expect(racks).toBe(2);
  expect((await rig.run("sweep")).stdout).toMatch(new RegExp(`${sweepId}.*running`));
  await rig.run("sweep", "cancel", sweepId);
  await until(async () => expect((await sweeps()).at(-1)).toMatchObject({ sweepId, status: "cancelled" }));
});

test("an on-demand capture goes ahead of a sweep that waits for the same rack", async () => {
  const [rack] = RACKS;
  await rig.client.requestCapture({ rack, buckets: 1500 });
  await rig.client.control("startSweep", { plan: { racks: [rack], grid: { buckets: 77 } } });
  await rig.client.requestCapture({ rack, buckets: 88 });
  await until(async () => expect((await sweeps()).at(-1).status).toBe("done"));
  expect((await rig.client.captures({ rack, limit: 3 })).map(({ buckets }) => buckets)).toEqual([77, 88, 1500]);
});

test("one command pauses everything, also across a restart", async () => {
  const paused = () => hosts[0].commands.findLast(({ type }) => type === "welcome").settings.paused;
  await rig.run("pause", "switch", "upgrade");
  await until(() => expect(paused()).toBe(true));
  await rig.coordinator.stop("SIGKILL");
  await rig.startCoordinator();
  expect(await rig.run("capture", RACKS[0])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("switch upgrade"),
  });
  await expect(rig.client.control("startSweep", { plan: {} })).rejects.toMatchObject({ code: "paused" });
  await rig.run("resume");
  await until(() => expect(paused()).toBe(false));
});

test("a schedule added to the file runs with no restart, and a bad file changes nothing", async () => {
  rig.configure("sweeps:\n  - {name: often, cron: '* * * * * *', racks: row-2-a, buckets: 20}\n");
  const runs = async () => (await sweeps()).filter(({ name, status }) => name === "often" && status === "done").length;
  await until(async () => expect(await runs()).toBeGreaterThan(0));
  rig.configure("sweps: []\n");
  await until(() => expect(rig.coordinator.output.stderr).toContain("Did you mean"));
  const before = await runs();
  await until(async () => expect(await runs()).toBeGreaterThan(before));
});

test("the roster shows expected hosts, moves, conflicts and departures", async () => {
  rig.configure("racks:\n  row-1-a:\n    hosts: node[0,8-9]\n");
  await until(async () => expect(await roster()).toContain("node9 row-1-a no-agent"));
  const report = await rig.client.capture({ rack: "row-1-a", buckets: 20 });
  expect(report.status).toBe("partial");
  expect(report.ports.map(({ host, reasonCode }) => `${host} ${reasonCode}`).sort()).toEqual([
    "node0 undefined",
    "node8 no-agent",
    "node9 no-agent",
  ]);

  hosts[1].hello({ rack: "row-1-a", instance: "restarted" });
  await until(async () => expect(await roster()).toContain("node1 row-1-a alive"));
  for (const instance of ["one", "two", "one"]) hosts[2].hello({ instance });
  await until(async () => expect(await roster()).toContain("node2 row-1-c conflict"));
  expect((await rig.run("hosts")).stderr).toContain('Two agents claim the name "node2"');
  await rig.run("hosts", "forget", "node3");
  const rows = (await rig.run("hosts", "--json")).rows();
  expect(rows.map(({ host }) => host)).toEqual(["node0", "node1", "node8", "node9", "node2"]);
});
