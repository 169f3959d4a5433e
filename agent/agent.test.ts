import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { sleep, systemClock } from "../base/clock.ts";
import { RackscopeError } from "../base/errors.ts";
import { encodeJson } from "../base/json.ts";
import { silentLogger } from "../base/logger.ts";
import { readSampleHead } from "../events/samples/codec.ts";
import { endUs } from "../events/samples/window.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { startAgent } from "./agent.ts";
import { CLOCK, PORT, sampleSet } from "./sample-set.fixture.ts";

beforeEach(() => vi.useFakeTimers({ now: 1e12 }));
afterEach(() => vi.useRealTimers());
const pass = (ms) => vi.advanceTimersByTimeAsync(ms);

const newDisk = () => ({ held: new Map(), removed: new Set() });
const spoolOn = (disk) => ({
  put: async (id, bytes) => void disk.held.set(id, bytes),
  get: (id) => disk.held.get(id) ?? null,
  remove: (id) => disk.held.delete(id) && disk.removed.add(id),
  wasRemoved: (id) => disk.removed.has(id),
  ids: () => [...disk.held.keys()],
  bytes: () => 0,
});

/** The agent's logic on virtual time. `disk` outlives a restart. */
function rig({ dutyCycle = 0.5, disk = { ...newDisk(), triggers: newDisk() }, failure, recording } = {}) {
  const seen = { messages: [], published: [], sampled: [], read: [] };
  let deliver;
  const bus = {
    publish(subject, data) {
      if (subject === SUBJECTS.samples("h1")) seen.published.push(readSampleHead(data).captureId);
      else seen.messages.push(JSON.parse(data.toString()));
    },
    subscribe(_subject, handle) {
      deliver = handle;
      return () => {};
    },
  };
  const sampler = {
    ports: () => [PORT],
    clock: () => CLOCK,
    async sample(captureId, window, signal) {
      if (failure) throw failure;
      if (window.startUs <= systemClock.nowUs()) throw new Error("opened late");
      await sleep(systemClock, (endUs(window) - systemClock.nowUs()) / 1000);
      if (!signal.aborted) seen.sampled.push(captureId);
      return sampleSet(captureId, window);
    },
  };
  const spool = spoolOn(disk);
  let listener;
  const recorder = recording && {
    configure() {},
    state: () => recording,
    async read(captureId, window) {
      seen.read.push([captureId, systemClock.nowUs() - endUs(window)]);
      return sampleSet(captureId, window);
    },
    listen(given) {
      listener = given;
    },
    triggers: spoolOn(disk.triggers),
  };
  const ports = { bus, sampler, spool, recorder, clock: systemClock, random: () => 0.5, log: silentLogger };
  const agent = startAgent({ host: "h1", rack: "r1", dutyCycle, ...ports });
  const send = (command) => deliver({ data: command instanceof Uint8Array ? command : encodeJson(command) });
  return {
    ...seen,
    agent,
    disk,
    send,
    tell: (news) => listener.news(news),
    arm(captureId, inMs, lengthMs = 100, rack = "r1") {
      const window = { startUs: (Date.now() + inMs) * 1000, intervalUs: 1000, buckets: lengthMs };
      send({ type: "arm", captureId, rack, window });
    },
    welcome: (paused = false) => send({ type: "welcome", settingsId: "s", settings: { heartbeatMs: 30_000, paused } }),
    confirm: (captureId) => send({ type: "confirm", captureId, inReport: true }),
    answers: (id) => seen.messages.filter((m) => m.captureId === id).map((m) => m.reasonCode ?? m.type),
    hellos: () => seen.messages.filter((m) => m.type === "hello"),
  };
}

test("a set is published again, with backoff and at once on a rollcall, until it is confirmed", async () => {
  const { arm, send, confirm, published, agent } = rig();
  arm("a", 300);
  await pass(400);
  expect(published).toEqual(["a"]);
  await pass(7000);
  expect(published).toHaveLength(4);
  send({ type: "rollcall", spreadMs: 0 });
  expect(published).toHaveLength(5);
  confirm("a");
  await pass(600_000);
  expect(published).toHaveLength(5);
  expect(agent.stats()).toMatchObject({ windows: 1, confirmed: 1, spoolSets: 0 });
});

test("a repeated arm never samples twice, through restarts and a clock that steps back", async () => {
  const first = rig();
  first.arm("a", 300);
  first.arm("a", 300);
  await pass(400);
  first.agent.stop();
  const second = rig({ disk: first.disk });
  expect(second.published).toEqual(["a"]);
  second.arm("a", 300);
  second.confirm("a");
  second.agent.stop();
  const third = rig({ disk: first.disk });
  third.arm("a", 300);
  await pass(1000);
  expect([first, second, third].map((run) => run.sampled)).toEqual([["a"], [], []]);
  expect([first, second, third].flatMap((run) => run.answers("a"))).toEqual(Array(4).fill("armed"));
});

test("windows are sampled in order of their starts, however their arms arrive", async () => {
  const { arm, sampled } = rig();
  arm("third", 14_000);
  arm("second", 600);
  arm("first", 300);
  await pass(15_000);
  expect(sampled).toEqual(["first", "second", "third"]);
});

test("a window from a clock that was ahead is not held for hours, whoever's clock it was", async () => {
  const { arm, answers } = rig();
  arm("leader", 3_600_000);
  arm("both", 3000);
  vi.setSystemTime(Date.now() - 3_600_000);
  await pass(5000);
  expect(["leader", "both"].map(answers)).toEqual([["too-early"], ["armed", "too-early"]]);
});

test("each refusal has its code, and a late capture may be armed again", async () => {
  const { arm, answers, sampled, welcome } = rig({ dutyCycle: 1 / 3600 });
  arm("elsewhere", 300, 100, "r2");
  arm("late", -1);
  arm("late", 300, 600);
  arm("overlap", 800);
  arm("greedy", 2000, 500);
  await pass(62 * 60_000);
  arm("rested", 300, 1000);
  welcome(true);
  arm("paused", 5000);
  await pass(10_000);
  expect(["elsewhere", "late", "overlap", "greedy", "rested", "paused"].map(answers)).toEqual([
    ["wrong-rack"],
    ["late", "armed"],
    ["busy"],
    ["duty-cycle"],
    ["armed", "paused"],
    ["paused"],
  ]);
  expect(sampled).toEqual(["late"]);
});

test("a pause lets a window that has begun finish, and refuses the next", async () => {
  const { arm, answers, welcome, published } = rig();
  arm("open", 300, 100);
  arm("next", 500, 100);
  await pass(350);
  welcome(true);
  await pass(500);
  expect(["open", "next"].map(answers)).toEqual([["armed"], ["armed", "paused"]]);
  expect(published).toEqual(["open"]);
});

test("a window that fails after `armed` is refused with the cause, and so is a repeat", async () => {
  const { arm, answers, messages } = rig({ failure: new RackscopeError("no-interface", "eth0 is gone.", "Mend it.") });
  arm("a", 300);
  await pass(1);
  arm("a", 299);
  expect(answers("a")).toEqual(["armed", "no-interface", "no-interface"]);
  expect(messages.at(-1).reason).toBe("eth0 is gone. Mend it.");
});

test("a rack window pre-empts the host's own run", async () => {
  const { agent, arm, sampled } = rig();
  const local = agent.sampleAlone({ intervalUs: 10_000, buckets: 2000 });
  await pass(5000);
  arm("rack", 300);
  expect(await local).toBeNull();
  expect(await agent.sampleAlone({ intervalUs: 100, buckets: 10 })).toBeNull();
  await pass(30_000);
  expect(sampled).toEqual(["rack"]);
});

test("history leaves half of the duty cycle to rack windows", async () => {
  const { agent, arm, answers } = rig({ dutyCycle: 4 / 3600 });
  const runs = [];
  for (let i = 0; i < 4; i++) {
    runs.push(agent.sampleAlone({ intervalUs: 1000, buckets: 1000 }));
    await pass(2000);
  }
  arm("rack", 300, 2000);
  expect(answers("rack")).toEqual(["armed"]);
  expect((await Promise.all(runs)).map(Boolean)).toEqual([true, true, false, false]);
});

test("a backlog goes out a few at a time, and each confirmation releases one more", async () => {
  const first = rig();
  for (let i = 0; i < 20; i++) first.arm(`c${i}`, 300 + i * 300);
  await pass(10_000);
  first.agent.stop();
  const { published, confirm, agent } = rig({ disk: first.disk });
  expect(published).toHaveLength(8);
  for (const captureId of published) confirm(captureId);
  expect(new Set(published).size).toBe(20);
  expect(agent.stats().spoolSets).toBe(0);
});

test("hellos back off until a welcome, malformed messages are counted, and stop says goodbye", async () => {
  const { agent, arm, send, welcome, hellos, messages } = rig();
  send(Buffer.from("{"));
  send({ type: "arm" });
  await pass(2500);
  expect(hellos()).toHaveLength(3);
  welcome();
  await pass(60_000);
  expect(hellos().map((hello) => hello.settingsId)).toEqual([null, null, null, "s", "s"]);
  arm("a", 300);
  agent.stop();
  expect(messages.slice(-2)).toMatchObject([{ reasonCode: "agent-stopped" }, { type: "goodbye" }]);
  expect(agent.stats().malformed).toBe(2);
});

test("a window that was refused as late stays refused when the clock steps back", async () => {
  const { send, answers, sampled } = rig();
  const window = { startUs: (Date.now() - 1) * 1000, intervalUs: 1000, buckets: 100 };
  send({ type: "arm", captureId: "a", rack: "r1", window });
  vi.setSystemTime(Date.now() - 2000);
  send({ type: "arm", captureId: "a", rack: "r1", window });
  await pass(5000);
  expect(answers("a")).toEqual(["late", "late"]);
  expect(sampled).toEqual([]);
});

test("a recorder answers past, late and overlapping windows whatever the duty cycle, and the sampler the finer ones", async () => {
  const { arm, send, answers, read, sampled, welcome } = rig({ recording: "recording", dutyCycle: 1 / 3600 });
  arm("past", -30_000, 2000);
  arm("begun", -100, 2000);
  arm("ahead", 300, 2000);
  send({
    type: "arm",
    captureId: "fine",
    rack: "r1",
    window: { startUs: (Date.now() + 500) * 1000, intervalUs: 100, buckets: 10 },
  });
  await pass(3000);
  expect(["past", "begun", "ahead", "fine"].flatMap(answers)).toEqual(Array(4).fill("armed"));
  expect(read).toEqual([
    ["past", 28_000_000],
    ["begun", 300_000],
    ["ahead", 300_000],
  ]);
  expect(sampled).toEqual(["fine"]);
  welcome(true);
  arm("paused", -30_000);
  expect(answers("paused")).toEqual(["paused"]);
});

test("only a recorder gives a sender's side, for any rack", async () => {
  for (const [recording, answer] of [
    ["recording", "armed"],
    ["stopped", "armed"],
    ["off", "not-recorded"],
  ]) {
    const { send, answers } = rig({ recording });
    const window = { startUs: (Date.now() - 5000) * 1000, intervalUs: 1000, buckets: 10 };
    send({ type: "arm", captureId: "a", rack: "elsewhere", window, peers: ["10.0.0.1"] });
    expect(answers("a")).toEqual([answer]);
  }
});

test("a trigger is repeated, through a restart, until it is confirmed", async () => {
  const first = rig({ recording: "recording" });
  const triggers = ({ messages }) => messages.filter(({ type }) => type === "trigger");
  first.tell({ type: "trigger", kind: "loss", atUs: 5, lostPackets: 12 });
  await pass(1500);
  first.agent.stop();
  const [trigger] = triggers(first);
  expect(triggers(first)).toEqual([trigger, trigger]);
  const second = rig({ recording: "recording", disk: first.disk });
  second.send({ type: "confirm-trigger", triggerId: trigger.triggerId });
  await pass(120_000);
  expect(triggers(second)).toEqual([trigger]);
  expect(first.disk.triggers.held.size).toBe(0);
});
