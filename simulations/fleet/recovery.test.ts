// The seeded runs show that nothing breaks. These show that one fault, at its worst moment, costs no more than it must.
import { expect, test } from "vitest";
import { sleep } from "../../base/clock.ts";
import { encodeJson } from "../../base/json.ts";
import { Config } from "../../config/config.ts";
import { NotQuickError } from "../../coordinator/reports/admit.ts";
import { inlineAnalyser } from "../../coordinator/reports/analyse.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { planRack } from "../synthetic/plan.ts";
import { World } from "./world.ts";

const parse = ({ data }) => JSON.parse(Buffer.from(data).toString());

async function startFleet({ config = {}, ...options } = {}) {
  const world = new World({ seed: 1, config: Config.parse(config), ...options });
  const plan = planRack({ seed: 1, rack: "r", hosts: ["a", "b", "c"] });
  for (const name of ["one", "two"]) world.startCoordinator(name);
  for (const host of plan.hosts) world.startHost(host, plan);
  const { control, state } = world.startOperator();
  const { time, streams } = world;
  await time.run(3000);
  const finish = async (asked, forMs) => (await Promise.all([asked, time.run(forMs)]))[0];
  return {
    world,
    control,
    state,
    finish,
    leader: world.leaders()[0].process,
    capture: (forMs = 30_000) => finish(control("capture", { rack: "r", buckets: 500, key: "k" }), forMs),
    reports: () => streams.reports.archive.map((stored) => parse(stored).data),
    events: (type) => streams.log.archive.flatMap((stored) => parse(stored).events).filter((e) => e.type === type),
    /** Runs `fault` once, after the log has stored such an event and before the leader hears so. */
    onLogged(type, fault) {
      streams.log.onStored = (stored) => {
        if (!parse(stored).events.some((event) => event.type === type)) return;
        streams.log.onStored = () => {};
        fault();
      };
    },
  };
}

test("a window that the leader logged and never sent is run again by the next", async () => {
  const fleet = await startFleet();
  fleet.onLogged("capture.scheduled", () => fleet.leader.freeze(20_000));
  const { captureId } = await fleet.capture();
  expect(fleet.events("capture.scheduled")).toHaveLength(2);
  expect(fleet.reports()).toMatchObject([{ captureId, revision: 1, status: "complete" }]);
});

test("the capture after a cancelled one waits for the window that hosts have armed", async () => {
  const { control, finish, capture, reports } = await startFleet();
  const { captureId } = await finish(control("capture", { rack: "r", buckets: 5000 }), 1000);
  await finish(control("cancelCapture", { captureId }), 100);
  await capture();
  expect(reports()).toMatchObject([{ captureId, status: "failed" }, { status: "complete" }]);
});

test("a late hello from before a host's move misplaces it for one heartbeat at most", async () => {
  const { world, events } = await startFleet();
  const hellos = [];
  const bus = world.network.bus(world.startOperator().process);
  const stop = bus.subscribe(SUBJECTS.fromAgent("a"), (message) => hellos.push(parse(message)));
  await world.time.run(5000);
  stop();
  world.hosts.get("a").process.kill();
  world.startHost("a", planRack({ seed: 1, rack: "new", hosts: ["a"] }));
  await world.time.run(2000);
  bus.publish(SUBJECTS.fromAgent("a"), encodeJson({ ...hellos[0], instance: "20260101-000001-unheard" }));
  await world.time.run(5500);
  expect(events("host.joined").findLast(({ host }) => host === "a").rack).toBe("new");
});

test("a leader whose clock is behind tries twice, and then reports why", async () => {
  const fleet = await startFleet();
  fleet.leader.machine.skewUs = -2_000_000;
  await fleet.capture();
  expect(fleet.events("capture.scheduled")).toHaveLength(2);
  expect(fleet.reports()).toMatchObject([{ status: "failed", ports: Array(3).fill({ reasonCode: "late" }) }]);
});

test("a deadline waits out an outage of the sample stream", async () => {
  const fleet = await startFleet();
  const { streams, time } = fleet.world;
  fleet.onLogged("capture.armed", () => {
    streams.samples.available = false;
    time.after(20_000, () => Object.assign(streams.samples, { available: true }));
  });
  await fleet.capture();
  expect(fleet.reports()).toMatchObject([{ revision: 1, status: "complete" }]);
});

test("a host that was cut off delivers from its spool, into a second revision", async () => {
  const fleet = await startFleet();
  const { process } = fleet.world.hosts.get("b");
  fleet.onLogged("capture.armed", () => {
    process.link = "silent";
    fleet.world.time.after(10_000, () => Object.assign(process, { link: "up" }));
  });
  await fleet.capture();
  expect(fleet.reports().map(({ revision, status }) => `${revision} ${status}`)).toEqual(["1 partial", "2 complete"]);
});

test("a deposed leader that has not yet found out gives no answer from its old state", async () => {
  const fleet = await startFleet();
  fleet.leader.link = "closed";
  await fleet.world.time.run(3000);
  await fleet.finish(fleet.control("pause", { reason: "while it was away" }), 10);
  const [newLeader] = fleet.world.leaders().filter(({ process }) => process !== fleet.leader);
  newLeader.process.freeze(200);
  fleet.leader.link = "up";
  expect((await fleet.finish(fleet.state("status", {}), 3000)).paused).not.toBeNull();
});

test("sample sets that always break the correlator end in a failed report", async () => {
  const summary = (revision) =>
    revision.samples.length > 0 ? Promise.reject(new Error("out of memory")) : inlineAnalyser.summary(revision);
  const fleet = await startFleet({ wireCoordinator: (given) => ({ ...given, analyser: { summary } }) });
  await fleet.capture();
  const port = { reasonCode: "analysis-failed", reason: expect.stringContaining("out of memory") };
  expect(fleet.reports()).toMatchObject([{ status: "failed", ports: [port, port, port] }]);
});

test("after ten missed slots a schedule runs once", async () => {
  const fleet = await startFleet({ config: { sweeps: [{ name: "s", every: "1m", buckets: 10 }] } });
  for (const { process } of fleet.world.coordinators.values()) process.kill();
  await fleet.world.time.run(600_000);
  fleet.world.startCoordinator("one");
  await fleet.world.time.run(50_000);
  expect(fleet.events("sweep.started")).toHaveLength(1);
  expect(fleet.reports()).toMatchObject([{ status: "complete" }]);
});

test("a leader whose disk stays full hands over, but only to a standby that is well", async () => {
  const fleet = await startFleet();
  const { time, coordinators } = fleet.world;
  const standby = [...coordinators.values()].find(({ process }) => process !== fleet.leader).process;
  for (const { machine } of [fleet.leader, standby]) machine.disk.state = "full";
  await fleet.capture();
  expect(fleet.reports()).toMatchObject([{ status: "complete" }]);
  expect(fleet.events("leader.elected")).toHaveLength(1);
  standby.machine.disk.state = "well";
  await time.run(2000);
  expect(fleet.world.leaders().map(({ process }) => process.name)).toEqual([standby.name]);
  await time.run(30_000);
  expect(fleet.events("leader.elected")).toHaveLength(2);
});

test("a sample set on a disk that fails for a while is delivered afterwards", async () => {
  const fleet = await startFleet();
  const { time, streams, hosts } = fleet.world;
  const { disk } = hosts.get("b").process.machine;
  streams.samples.full = true;
  time.after(2000, () => Object.assign(disk, { state: "failing" }));
  time.after(9000, () => Object.assign(disk, { state: "well" }) && Object.assign(streams.samples, { full: false }));
  await fleet.capture();
  expect(fleet.reports().at(-1)).toMatchObject({ status: "complete" });
});

test("a capture that a clock which was ahead has dated keeps no later one open for late samples", async () => {
  const fleet = await startFleet({ config: { retention: { samples: "40s" } } });
  const capture = () => fleet.finish(fleet.control("capture", { rack: "r", buckets: 20 }), 6000);
  fleet.world.hosts.get("b").process.kill();
  fleet.leader.machine.skewUs = 3600e6;
  await capture();
  fleet.leader.machine.skewUs = 0;
  const { captureId } = await capture();
  await fleet.world.time.run(20_000);
  expect(fleet.events("capture.closed")).toMatchObject([{ captureId }]);
});

test("however many large reports wait, they go one at a time and hold up no ordinary one", async () => {
  const large = ["l1", "l2", "l3", "l4"];
  const wireCoordinator = (given) => {
    async function summary(revision) {
      if (large.includes(revision.scope.rack)) {
        if (Number.isFinite(revision.quickBytes)) throw new NotQuickError();
        await sleep(given.clock, 20_000);
      }
      return inlineAnalyser.summary(revision);
    }
    return { ...given, analyser: { summary } };
  };
  const fleet = await startFleet({ wireCoordinator });
  const { world } = fleet;
  for (const rack of large) world.startHost(rack, planRack({ seed: 1, rack, hosts: [rack] }));
  await world.time.run(3000);
  await fleet.finish(Promise.all(large.map((rack) => fleet.control("capture", { rack, buckets: 20 }))), 2000);
  await fleet.capture(2000);
  expect(fleet.reports()).toMatchObject([{ rack: "r", status: "complete" }]);
  await world.time.run(20_000);
  expect(fleet.reports()).toHaveLength(2);
  await world.time.run(60_000);
  expect(fleet.reports().map(({ status }) => status)).toEqual(Array(5).fill("complete"));
});
