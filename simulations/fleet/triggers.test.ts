// The seeded runs show that no guarantee breaks. These show which episodes get a capture, and when.
import { expect, test } from "vitest";
import { encodeJson } from "../../base/json.ts";
import { Config } from "../../config/config.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { planRack } from "../synthetic/plan.ts";
import { Recorders } from "./recorder.ts";
import { World } from "./world.ts";

const parse = ({ data }) => JSON.parse(Buffer.from(data).toString());

/** Rack `a` has the hosts `a1` and `a2`, and so on. The host `old` has an agent with no recorder. */
async function startFleet(recorder = {}, { racks = "ab", old = "" } = {}) {
  const plans = [...racks].map((rack) => planRack({ seed: 1, rack, hosts: [`${rack}1`, `${rack}2`] }));
  const wireAgent = (deps, process) => (deps.host === old ? deps : recorders.wire(deps, process));
  const world = new World({ seed: 1, config: Config.parse({ recorder }), wireAgent });
  const { time, streams } = world;
  const recorders = new Recorders(time, plans);
  for (const name of ["one", "two"]) world.startCoordinator(name);
  for (const plan of plans) for (const host of plan.hosts) world.startHost(host, plan);
  const { control, state, process } = world.startOperator();
  await time.run(10_000);
  const finish = async (asked, forMs = 100) => (await Promise.all([asked, time.run(forMs)]))[0];
  const reports = () => streams.reports.archive.map((stored) => ({ ...parse(stored).data, atMs: stored.atMs }));
  return {
    world,
    time,
    recorders,
    reports,
    control: (what, request, forMs) => finish(control(what, request), forMs),
    nowUs: process.clock.nowUs,
    link: (host, link) => Object.assign(world.hosts.get(host).process, { link }),
    counts: async () => (await finish(state("status", {}))).triggers,
    triggered: () => reports().filter(({ cause, revision }) => cause.kind === "trigger" && revision === 1),
    events: (type) => streams.log.archive.flatMap((stored) => parse(stored).events).filter((e) => e.type === type),
    say: (message) => world.network.bus(process).publish(SUBJECTS.fromAgent(message.host), encodeJson(message)),
  };
}

test("a rack's triggers make one capture, from a second before the first, reported as soon as it has ended", async () => {
  const { recorders, time, nowUs, triggered } = await startFleet({ cooldown: "0s" });
  const [atMs, atUs] = [time.nowMs, nowUs()];
  recorders.lose("a", 10, { hosts: ["a2"] });
  await time.run(900);
  recorders.lose("a", 500);
  await time.run(5000);
  expect(triggered()).toMatchObject([
    { rack: "a", status: "complete", buckets: 2000, cause: { trigger: "loss", host: "a2" } },
  ]);
  const [{ start, cause, atMs: reportedAtMs }] = triggered();
  expect([Date.parse(start), Date.parse(cause.at)]).toEqual([atUs / 1000 - 1000, atUs / 1000]);
  expect(reportedAtMs - atMs).toBeLessThan(1400);
});

test("the worst episode of a cooldown is captured after it, by whoever then leads", async () => {
  const { world, recorders, time, nowUs, triggered, counts } = await startFleet({ cooldown: "20s" });
  const timesUs = [];
  for (const lostPackets of [10, 20, 900, 30]) {
    timesUs.push(nowUs());
    recorders.lose("a", lostPackets);
    await time.run(3000);
  }
  world.leaders()[0].process.kill();
  await time.run(40_000);
  expect(triggered().map(({ cause }) => Date.parse(cause.at) * 1000)).toEqual([timesUs[0], timesUs[2]]);
  expect(await counts()).toMatchObject({ captured: 2, waiting: 0, passed: { cooldown: 2, budget: 0 } });
});

test("the budget goes to the worst, counting all of a rack's hosts, and a person needs none of it", async () => {
  const { recorders, time, triggered, counts, control, reports } = await startFleet(
    { budget: 1, keep: "90s" },
    { racks: "abcd" },
  );
  recorders.lose("a", 10);
  await time.run(2000);
  recorders.lose("b", 50, { hosts: ["b1"] });
  recorders.lose("c", 40);
  recorders.lose("d", 10);
  await control("capture", { rack: "b", buckets: 100 }, 3000);
  expect(reports().filter(({ revision }) => revision === 1)).toMatchObject([
    { rack: "a" },
    { rack: "b", cause: { kind: "request" } },
  ]);
  await time.run(100_000);
  expect(triggered().map(({ rack }) => rack)).toEqual(["a", "c"]);
  expect(await counts()).toMatchObject({ captured: 2, waiting: 0, passed: { budget: 2 } });
});

test.each([
  ["waits", 20, 15],
  ["was passed over", 15, 20],
])("an episode that %s, and turns out to be the worst, is captured", async (_, lostPackets, rivalsPackets) => {
  const { say, time, nowUs, triggered } = await startFleet({ cooldown: "20s" });
  const fromUs = nowUs() - 8e6;
  const lose = async (host, afterS, lost) => {
    const [atUs, triggerId] = [fromUs + afterS * 1e6, `t${lost}`];
    say({ type: "trigger", host, rack: "a", kind: "loss", triggerId, atUs, lostPackets: lost });
    await time.run(3000);
  };
  await lose("a1", 0, 10);
  await lose("a1", 2, rivalsPackets);
  await lose("a1", 4, lostPackets);
  await lose("a2", 4.5, 900);
  await lose("a1", 6, 100);
  await time.run(20_000);
  expect(triggered().map(({ cause }) => Math.floor((Date.parse(cause.at) - fromUs / 1000) / 1000))).toEqual([0, 4]);
});

test("what a host held back is counted from its summaries, with no later trigger", async () => {
  const { say, time, nowUs, counts } = await startFleet();
  const period = { startUs: nowUs() - (nowUs() % 60e6), periodUs: 60e6, coveredUs: 1e6, lossExact: true };
  const summary = { type: "summary", rack: "a", ...period, bursts: 0, lossyBursts: 0, lostPackets: 90, workloads: [] };
  say({ ...summary, host: "a1", heldBack: 2 });
  say({ ...summary, host: "a2", heldBack: 1 });
  say({ ...summary, host: "b1", rack: "b" });
  await time.run(3000);
  expect((await counts()).passed["held-back"]).toBe(3);
});

test("a host that was cut off brings its trigger later, and fills in a capture that it missed", async () => {
  const { recorders, time, link, reports, triggered } = await startFleet({ cooldown: "0s" }, { racks: "a" });
  link("a1", "closed");
  recorders.lose("a", 10);
  await time.run(5000);
  recorders.lose("a", 10, { hosts: ["a1"] });
  await time.run(15_000);
  expect(reports().map(({ status }) => status)).toEqual(["partial"]);
  link("a1", "up");
  await time.run(40_000);
  expect(triggered().map(({ cause }) => cause.host)).toEqual(["a2", "a1"]);
  expect(reports().filter(({ revision }) => revision === 2)).toMatchObject([
    { captureId: triggered()[0].captureId, status: "complete" },
  ]);
});

test("a sender that is cut off delays nothing, and comes in a later revision", async () => {
  const { recorders, time, link, reports, events } = await startFleet();
  const atMs = time.nowMs;
  link("b1", "silent");
  recorders.lose("a", 10, { senders: ["b1", "a2"] });
  await time.run(10_000);
  expect(events("capture.scheduled")[0].farEnds.map(({ host }) => host)).toEqual(["b1"]);
  expect(reports()[0].atMs - atMs).toBeLessThan(1400);
  const before = reports().length;
  link("b1", "up");
  await time.run(20_000);
  expect(events("capture.delivered").at(-1)).toMatchObject({ host: "b1", farEnd: true });
  expect(reports().slice(before)).toMatchObject([{ status: "complete", ports: [{ host: "a1" }, { host: "a2" }] }]);
});

test("a past window does not wait for its rack, and an agent with no recorder is missing from it", async () => {
  const { control, nowUs, reports, events } = await startFleet({}, { racks: "a", old: "a2" });
  await control("capture", { rack: "a", intervalUs: 10_000, buckets: 500 }, 1000);
  await control("capture", { rack: "a", startUs: nowUs() - 4_000_001, intervalUs: 2000, buckets: 100 }, 200);
  expect(reports()).toMatchObject([
    {
      cause: { kind: "request", past: true },
      ports: [{ status: "sampled" }, { status: "missing", reasonCode: "not-recorded" }],
    },
  ]);
  expect(events("capture.postponed")).toEqual([]);
});

test("ports that burst together trigger, but neither one that is heard twice nor one on another switch", async () => {
  const { say, time, nowUs, triggered } = await startFleet({ triggers: { contention: 2 } });
  const startUs = nowUs() - 1_000_000;
  const bursts = (host, tor, ...spans) =>
    say({ type: "burst-times", host, rack: host[0], startUs, ports: [{ switch: tor, spans }] });
  bursts("b1", "left", [10, 5], [12, 5]);
  bursts("b1", "left", [10, 5]);
  bursts("b2", "right", [10, 5]);
  bursts("a1", "tor", [10, 5], [400, 5]);
  bursts("a2", "tor", [15, 5], [403, 5]);
  await time.run(3000);
  expect(triggered()).toMatchObject([{ rack: "a", cause: { trigger: "contention" } }]);
  expect(Date.parse(triggered()[0].cause.at) * 1000).toBe(startUs + 403_000);
});

test("a flood of triggers is counted in a log that hardly grows", async () => {
  const { world, say, time, nowUs, counts } = await startFleet({ budget: 2 });
  const before = world.streams.log.archive.length;
  const trigger = { type: "trigger", host: "a1", rack: "a", kind: "loss", lostPackets: 10 };
  for (let n = 0; n < 1000; n++) say({ ...trigger, triggerId: `t${n}`, atUs: nowUs() - 5e6 - n * 2e6 });
  for (let repeat = 0; repeat < 2; repeat++) say({ ...trigger, triggerId: "ahead", atUs: nowUs() + 1e9 });
  await time.run(5000);
  const passed = { cooldown: 998, budget: 0, paused: 0, "not-recorded": 1, "held-back": 0 };
  expect(await counts()).toEqual({ captured: 1, waiting: 1, passed });
  expect(world.streams.log.archive.length - before).toBeLessThan(20);
});

test("a look back that began by a clock which was ahead does not wait an hour for a silent host", async () => {
  const { world, time, control, link, nowUs, reports } = await startFleet();
  const { machine } = world.leaders()[0].process;
  link("a2", "silent");
  machine.skewUs = 3600e6;
  await control("capture", { rack: "a", buckets: 100, startUs: nowUs() - 2e6 }, 2000);
  machine.skewUs = 0;
  await time.run(5000);
  expect(reports()).toMatchObject([{ status: "partial" }]);
});

test("a capture by clocks that were behind does not make the leader forget an earlier episode", async () => {
  const { world, recorders, time, say, nowUs, triggered } = await startFleet({ cooldown: "0s" });
  const machines = [...world.coordinators.values(), ...world.hosts.values()].map(({ process }) => process.machine);
  const atUs = nowUs();
  for (const skewUs of [0, -3600e6]) {
    for (const machine of machines) machine.skewUs = skewUs;
    await time.run(skewUs === 0 ? 0 : 3000);
    recorders.lose("a", 10);
    await time.run(3000);
  }
  for (const machine of machines) machine.skewUs = 0;
  say({ type: "trigger", host: "a2", rack: "a", kind: "loss", lostPackets: 10, triggerId: "late", atUs });
  await time.run(6000);
  expect(triggered()).toHaveLength(2);
});
