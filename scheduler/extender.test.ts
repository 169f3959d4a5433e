import fc from "fast-check";
import { expect, test } from "vitest";
import { silentLogger } from "../base/logger.ts";
import { Board } from "./board.ts";
import { adviceEvent, HOUR_US, pod } from "./events.fixture.ts";
import { extenderApp } from "./extender.ts";

const T0 = 1_800_000_000e6;
const TRAIN = "k8s:ml/train";
const NODES = ["an01", "bn01", "cn01", "unknown"];
const ALIKE = [10, 10, 10, 10];

function setUp({ nowUs = T0, current = true, dryRun = false, maxAgeUs = undefined } = {}) {
  const board = new Board(maxAgeUs);
  const logged = [];
  const log = { ...silentLogger, info: (fields) => logged.push(fields) };
  const app = extenderApp({ board, current: () => current, dryRun, clock: { nowUs: () => nowUs }, log });
  let seq = 0;
  const take = (rack, harms, options) =>
    board.take({ seq: ++seq, data: adviceEvent(rack, harms, { atUs: T0, ...options }) }, nowUs);
  take("a", { [TRAIN]: 1 });
  take("b", { [TRAIN]: 0.5 });
  take("c");
  const post = (body) => app.request("/prioritize", { method: "POST", body });
  const scores = async (Pod = pod("train-7d9f8c6b5-x2x4z"), nodes = { Nodes: null, NodeNames: NODES }) => {
    const answer = await (await post(JSON.stringify({ Pod, ...nodes }))).json();
    expect(answer.map(({ Host }) => Host)).toEqual(NODES);
    return answer.map(({ Score }) => Score);
  };
  return { take, post, scores, logged };
}

test("a node scores lower the more its rack was harmed, and only for that workload", async () => {
  const { scores } = setUp();
  for (const name of ["train-7d9f8c6b5-x2x4z", "train-3", "train-x2x4z", "train"]) {
    expect(await scores(pod(name))).toEqual([0, 5, 10, 10]);
  }
  const Nodes = { items: NODES.map((name) => ({ metadata: { name }, status: {} })) };
  expect(await scores(undefined, { Nodes, NodeNames: null })).toEqual([0, 5, 10, 10]);
  expect(await scores(pod("web-3"))).toEqual(ALIKE);
  expect(await scores(pod("train-3", "other"))).toEqual(ALIKE);
});

test("all nodes score alike with expired or old advice, with no feed, and in a dry run", async () => {
  expect(await setUp({ nowUs: T0 + 6 * HOUR_US - 1 }).scores()).toEqual([0, 5, 10, 10]);
  expect(await setUp({ nowUs: T0 + 6 * HOUR_US }).scores()).toEqual(ALIKE);
  expect(await setUp({ nowUs: T0 + 2 * HOUR_US, maxAgeUs: HOUR_US }).scores()).toEqual(ALIKE);
  expect(await setUp({ current: false }).scores()).toEqual(ALIKE);
  const dry = setUp({ dryRun: true });
  expect(await dry.scores()).toEqual(ALIKE);
  expect(dry.logged).toMatchObject([{ workload: TRAIN, racks: ["a", "b"], nodes: 2 }]);
});

test("newer advice withdraws older, and a node that has moved goes by its new rack", async () => {
  const { take, scores } = setUp();
  take("b", {}, { atUs: T0 + 1 });
  expect(await scores()).toEqual([0, 10, 10, 10]);
  take("c", {}, { atUs: T0 + 1, nodes: ["an01", "cn01"] });
  expect(await scores()).toEqual(ALIKE);
  take("d", { [TRAIN]: 0.01 }, { nodes: ["UNKNOWN"] });
  expect(await scores()).toEqual([10, 10, 10, 9]);
});

test("advice from a clock that was ahead gives way to the rack's next", async () => {
  const { take, scores } = setUp();
  take("c", { [TRAIN]: 1 }, { atUs: T0 + HOUR_US });
  take("c", {}, { atUs: T0 + 1 });
  expect(await scores()).toEqual([0, 5, 10, 10]);
});

test("the order of events, and repeats, make no difference", () => {
  const event = fc.tuple(fc.constantFrom("a", "b"), fc.constantFrom(0, 0.5, 1), fc.nat(3));
  const property = fc.property(fc.array(event, { minLength: 1 }), fc.array(fc.nat()), (specs, picks) => {
    const events = specs.map(([rack, harm, at], seq) => ({
      seq,
      data: adviceEvent(rack, harm ? { [TRAIN]: harm } : {}, { atUs: T0 + at }),
    }));
    const board = new Board();
    for (const one of [...picks.map((pick) => events[pick % events.length]), ...events.toReversed()])
      board.take(one, T0);
    const newest = (rack) =>
      specs
        .filter((spec) => spec[0] === rack)
        .toSorted((x, y) => x[2] - y[2])
        .at(-1);
    const expected = ["a", "b"]
      .map(newest)
      .filter((spec) => spec?.[1])
      .map(([rack, harm]) => [rack, harm]);
    expect(
      board
        .avoid(TRAIN, T0)
        .map(({ rack, harm }) => [rack, harm])
        .sort(),
    ).toEqual(expected);
  });
  fc.assert(property, { seed: 5 });
});

test("a malformed or oversized request is refused", async () => {
  const { post } = setUp();
  for (const body of ["", "{", "{}", '{"Pod":{"metadata":{}},"NodeNames":[1]}'])
    expect((await post(body)).status).toBe(400);
  expect((await post(" ".repeat(33 * 1024 * 1024))).status).toBe(413);
});
