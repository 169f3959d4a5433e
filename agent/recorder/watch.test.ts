import { expect, test } from "vitest";
import { CLOCK, PORT } from "../sample-set.fixture.ts";
import { Episodes } from "./episodes.ts";
import { START_US, stretch } from "./stretch.fixture.ts";
import { Summaries } from "./summaries.ts";
import { Takes } from "./takes.ts";
import { Watch } from "./watch.ts";

const lossesAt = (...pairs) => pairs.map(([ms, packets]) => ({ atUs: ms * 1000, packets }));

test("an episode starts at the first loss that has the threshold within a second of it, and is raised once", () => {
  const episodes = new Episodes();
  expect(episodes.amongLosses(lossesAt([0, 5], [1000, 4], [1999, 5]), 10)).toEqual([]);
  const losses = lossesAt([0, 5], [1500, 4], [2400, 6], [2499, 30], [2500, 10]);
  const found = episodes.amongLosses(losses, 10);
  expect(found).toMatchObject([
    { atUs: 1_500_000, lostPackets: 40 },
    { atUs: 2_500_000, lostPackets: 10 },
  ]);
  expect([...found, ...found].map((episode) => episodes.admit(episode, 0))).toEqual([true, true, false, false]);
  expect(episodes.amongLosses([...losses, ...lossesAt([1400, 39])], 10)).toEqual([]);
});

test("steady loss raises a few triggers in a cooldown, a much worse episode always, and counts the rest", () => {
  const episodes = new Episodes();
  const admit = (seconds, lostPackets) => episodes.admit({ kind: "loss", atUs: seconds * 1e6, lostPackets }, 60e6);
  expect([0, 2, 4, 6, 8].map((seconds) => admit(seconds, 20))).toEqual([true, true, true, false, false]);
  expect([admit(10, 40), admit(12, 79), admit(64, 10)]).toEqual([true, false, true]);
  expect([episodes.takeHeldBack(), episodes.takeHeldBack()]).toEqual([3, 0]);
});

test("stray losses do not push an episode to the edge of its capture", () => {
  const found = new Episodes().amongLosses(lossesAt([10, 1], [400, 1], [995, 300], [1040, 200]), 10);
  expect(found).toMatchObject([{ atUs: 995_000 }]);
});

/** Gives `[ms, packets]` of each trigger that these losses raise, with a cooldown of a minute. */
const raisedBy = (episodes, ...pairs) =>
  episodes
    .amongLosses(lossesAt(...pairs), 10)
    .filter((episode) => episodes.admit(episode, 60e6))
    .map(({ atUs, lostPackets }) => [atUs / 1000, lostPackets]);

test("a burst in the second of a small episode is raised, even where that one was held back", () => {
  const episodes = new Episodes();
  const raised = (...pairs) => raisedBy(episodes, ...pairs);
  expect([raised([0, 10]), raised([0, 10], [600, 9]), raised([0, 10], [600, 9], [700, 1])]).toEqual([
    [[0, 10]],
    [],
    [[0, 20]],
  ]);
  expect([2000, 4000, 6000].map((ms) => raised([ms, 12]).length)).toEqual([1, 1, 0]);
  expect([1, 2].map(() => raised([6000, 12], [6700, 5000]))).toEqual([[[6700, 5012]], []]);
  expect(episodes.takeHeldBack()).toBe(0);
});

test.each([1, 900])("tail losses that show late, and lie %i ms before an episode's sign, are part of it", (ms) => {
  const episodes = new Episodes();
  const raised = (...pairs) => raisedBy(episodes, ...pairs);
  expect([0, 2000, 4000, 7000].map((at) => raised([at, 12]).length)).toEqual([1, 1, 1, 0]);
  expect([1, 2].map(() => raised([7000 - ms, 500], [7000, 12]))).toEqual([[[7000 - ms, 512]], []]);
});

/** Takes of 500 ms from one peer, with `bytesAt(tick)` in each bucket. Signs are `[tick, IDs skipped, silence in ms]`. */
function watched(triggers, count, bytesAt, signs = [], cooldownUs = 0) {
  const news = [];
  const watch = new Watch((one) => news.push(one));
  const takes = new Takes({ head: () => ({ host: "h1", rack: "r1" }), name: null });
  const settings = {
    cooldownUs,
    triggers: { lostPackets: null, contendingPorts: null, stallUs: null, ...triggers },
  };
  for (let tick = 0; tick < count * 500; tick += 500) {
    const ingressBytes = Uint32Array.from({ length: 500 }, (_, at) => bytesAt(tick + at));
    const counts = { ingress: [...ingressBytes.entries()].flat(), egress: [], resent: [], resentPackets: [] };
    const exchange = {
      key: "one",
      owner: null,
      interface: "eth0",
      peer: "10.0.0.9",
      numberedFlows: Number(tick === 0),
      ...counts,
    };
    const own = signs
      .filter(([at]) => at >= tick && at < tick + 500)
      .map(([at, gap, silenceMs]) => ({
        ...{ flow: at, exchange, atUs: at * 1000, previousUs: (at - silenceMs) * 1000, sequence: 1, ahead: 0 },
        ...{ payloadBytes: 1448, segments: 1, id: { value: 1000, gap }, timestamp: 1, hops: 63, arrived: 100 },
      }));
    const ports = [{ interface: "eth0", sawIngressTcp: true, series: { ingressBytes }, flowBits: new Uint8Array(500) }];
    const reading = { tick, buckets: 500, ports, exchanges: [exchange], signs: own, signsWhole: true };
    const take = {
      run: "a",
      tick,
      buckets: 500,
      startUs: START_US + tick * 1000,
      reading,
      clock: CLOCK,
      ports: [PORT],
    };
    takes.add(take);
    watch.forBursts(takes, take, settings);
    watch.forLoss(takes, takes.judge(), settings);
    takes.settled(takes.due());
  }
  return { news, takes, watch };
}

test("a tail loss that shows in the next take triggers at its burst, and is counted there once", () => {
  // The flow was seen to number its packets long ago, in a take that is no longer held.
  const bytesAt = (tick) => (tick === 20_400 ? 100_000 : 10);
  const { news, takes } = watched({ lostPackets: 10 }, 44, bytesAt, [[20_610, 12, 5000]]);
  expect(news).toMatchObject([{ kind: "loss", atUs: START_US + 20_400_000, lostPackets: 12, senders: ["10.0.0.9"] }]);
  const sets = takes
    .unsettled()
    .slice(-4, -2)
    .map((take) => takes.stretchesOf([take], takes.judge())[0].set);
  expect(sets.map(({ ports }) => ports[0].series.lostPackets[400])).toEqual([12, 0]);
  const bytes = sets.map(({ conversations }) => conversations[0].ingress.values.reduce((a, b) => a + b));
  expect(bytes).toEqual([104_990, 5000]);
});

test("the episodes that a bad minute held back go out with its summary, once", () => {
  const ticks = [1400, 3400, 5400, 7400, 9400];
  const signs = ticks.map((tick) => [tick + 210, 12, 1000]);
  const { news, watch } = watched({ lostPackets: 10 }, 22, (tick) => (ticks.includes(tick) ? 1e5 : 10), signs, 60e6);
  for (const _ of [1, 2]) watch.tellSummary({ type: "summary" });
  expect(news.map(({ type, heldBack }) => heldBack ?? type)).toEqual(["trigger", "trigger", "trigger", 2, "summary"]);
});

test("takes make one stretch, but a NIC's drop or a step of the clock stays with its own half second", () => {
  const { takes } = watched({}, 8, (tick) => tick);
  takes.held[2].ports = [{ ...PORT, nic: { dropped: 1, missed: 0, crcErrors: null } }];
  takes.held[5].clock = { ...CLOCK, status: "stepped" };
  takes.held[7].clock = { ...CLOCK, errorUs: 99 };
  const sets = takes.stretchesOf(takes.held, takes.judge()).map(({ set }) => set);
  expect(sets.map(({ buckets }) => buckets)).toEqual([1000, 500, 1000, 500, 1000]);
  const { clock, ports, conversations } = sets[4];
  expect([clock.errorUs, ports[0].series.ingressBytes[700], conversations[0].ingress.values[700]]).toEqual([
    99, 3700, 3700,
  ]);
});

test("a stall and bursts are told only where they are triggers", () => {
  const bytesAt = (tick) => (tick >= 490 && tick < 510 ? 0 : tick === 510 ? 600_000 : 30_000);
  expect(watched({}, 3, bytesAt).news).toEqual([]);
  expect(watched({ stallUs: 30_000 }, 3, bytesAt).news).toEqual([]);
  expect(watched({ stallUs: 10_000 }, 3, bytesAt).news).toMatchObject([{ kind: "stall", atUs: START_US + 490_000 }]);
  expect(watched({ contendingPorts: 2 }, 3, bytesAt).news).toEqual([
    { type: "burst-times", startUs: START_US + 500_000, ports: [{ switch: "r1", spans: [[6, 5]] }] },
  ]);
});

test("a summary counts each burst and lost packet once, by workload, with the time that it covers", () => {
  const news = [];
  const summaries = new Summaries((one) => news.push(one));
  const add = (tick, talks) => summaries.add(stretch(tick, 400, talks).set, 1_000_000);
  add(300, [
    ["train/1", "10.0.0.1", { 10: 40_000, 399: 90_000 }],
    ["train/2", "10.0.0.1", { 10: 40_000 }],
    ["shop", "10.0.0.2", { 10: 45_000 }, { 200: 3 }],
  ]);
  add(700, [["train/1", "10.0.0.1", { 0: 90_000, 350: 90_000 }, { 0: 5 }]]);
  const workloads = [
    { workload: "train", bursts: 2, lossyBursts: 1, lostPackets: 5 },
    { workload: "shop", bursts: 0, lossyBursts: 0, lostPackets: 3 },
  ];
  expect(news).toMatchObject([{ startUs: START_US, coveredUs: 700_000, bursts: 2, lostPackets: 8, workloads }]);
  add(
    1100,
    Array.from({ length: 40 }, (_, at) => [`job${at}`, "10.0.0.1", {}, { 0: at + 1 }]),
  );
  summaries.close();
  expect(news[1]).toMatchObject({ startUs: START_US + 1e6, coveredUs: 500_000, bursts: 1, lostPackets: 820 });
  expect(news[1].workloads).toHaveLength(16);
  expect(news[1].workloads.at(-1)).toEqual({ workload: "other", bursts: 1, lossyBursts: 0, lostPackets: 325 });
});
