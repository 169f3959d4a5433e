import { randomFillSync } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { RackscopeError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { burstingSet } from "../../testing/sample-set.fixture.ts";
import { decodePorts, decodeSampleSet, encodeSampleSet } from "./codec.ts";
import { formatOf, seal } from "./envelope.ts";
import { FORMAT_2 } from "./format-2.ts";
import { sparseOf, sumSparse } from "./sparse.ts";

const setOf = (buckets) =>
  burstingSet({ captureId: "c1", host: "höst.1", rack: "r", window: { startUs: 1e15, intervalUs: 1000, buckets } });

test("any counters survive the round trip", () => {
  const property = (values) => {
    const set = setOf(values.length);
    set.ports[0].series.flows = values;
    set.tasks[0].ingress = values.toReversed();
    for (const format of [1, 2]) expect(decodeSampleSet(encodeSampleSet(set, format))).toEqual(set);
  };
  fc.assert(fc.property(fc.uint32Array({ minLength: 1, maxLength: 50 }), property), { seed: 1 });
});

test("the ports can be read alone, whether their series pack well or not at all", () => {
  for (const flows of [new Uint32Array(5000), randomFillSync(new Uint32Array(5000))]) {
    const set = setOf(5000);
    Object.assign(set.ports[0].series, { flows, egressBytes: flows });
    set.tasks[0].ingress = randomFillSync(new Uint32Array(5000));
    for (const format of [1, 2]) expect(decodePorts(encodeSampleSet(set, format))).toEqual({ ...set, tasks: null });
  }
});

test("every truncation and every changed byte is refused with a remedy", () => {
  const bytes = encodeSampleSet(setOf(20));
  for (let at = 0; at < bytes.length; at++) {
    expect(() => decodeSampleSet(bytes.subarray(0, at))).toThrow(/truncated/);
    const changed = Uint8Array.from(bytes);
    changed[at] ^= 0x10;
    expect(() => decodeSampleSet(changed), `byte ${at}`).toThrow(RackscopeError);
  }
});

test("a set that would not fit a message folds its smallest tasks, and keeps every byte", () => {
  const set = setOf(10_000);
  set.tasks = Array.from({ length: 100 }, (_, i) => {
    const ingress = randomFillSync(new Uint32Array(10_000)).map((value) => (value >>> 16) * (i === 42 ? 9 : 1));
    return { task: `t${i}`, workload: "w", user: null, egressBytes: 1, ingress };
  });
  const total = ({ tasks }) =>
    tasks.reduce((sum, task) => task.ingress.reduce((a, b) => a + b, sum + task.egressBytes), 0);
  const bytes = encodeSampleSet(set);
  const folded = decodeSampleSet(bytes);
  expect(bytes.length).toBeLessThanOrEqual(LIMITS.messageBytes);
  expect([folded.tasks[0].task, folded.tasks.at(-1).task]).toEqual(["t42", "other"]);
  expect(total(folded)).toBe(total(set));
});

const talk = (address, ingress, lost = []) => ({
  ...{ interface: "eth0", task: "t", address, egressBytes: 1, resentBytes: 0, lossExact: true },
  ingress: sparseOf(ingress),
  lost: sparseOf(lost),
});

test("sparse and coarse arrays survive, and an older reader gets the format that it knows", () => {
  const set = { ...setOf(20), conversations: [talk("10.0.0.1", [[0, 5]], [[19, 2]]), talk("fd00::1", [])] };
  set.ports[0].coarse = { lostPackets: { step: 8, values: Uint32Array.of(1, 2, 3) } };
  expect(decodeSampleSet(encodeSampleSet(set))).toEqual(set);
  expect(decodeSampleSet(encodeSampleSet(set, 1))).toEqual(setOf(20));
  expect([1, 2, 99].map((newest) => formatOf(encodeSampleSet(set, newest)))).toEqual([1, 2, 2]);
});

test("arrays of an unknown name, owner or layout are skipped, and a newer format is named", () => {
  const set = setOf(20);
  const { head, arrays } = FORMAT_2.write(set);
  const known = JSON.parse(inflateRawSync(head));
  const strangers = [{ name: "quanta" }, { of: "queues" }, { layout: "runs" }].map((change) => ({
    ...known.arrays[0],
    ...change,
    cells: 3,
  }));
  const later = deflateRawSync(JSON.stringify({ ...known, more: 1, arrays: [...strangers, ...known.arrays] }));
  const cells = [...strangers.map(() => Uint32Array.of(7, 8, 9)), ...arrays];
  expect(decodeSampleSet(seal(2, later, cells))).toEqual(set);
  expect(() => decodeSampleSet(seal(3, later, cells))).toThrow(expect.objectContaining({ code: "newer-format" }));
});

test("peers fold before tasks do, those that lost packets last, and nothing is left out", () => {
  const noise = () => randomFillSync(new Uint32Array(2000)).map((value) => value >>> 16);
  const conversations = Array.from({ length: 600 }, (_, i) => talk(`peer${i}`, noise().entries()));
  const set = { ...setOf(2000), conversations: [...conversations, talk("victim", [[1, 1]], [[1, 4]])] };
  const total = (some) => some.conversations.reduce((sum, one) => sum + sumSparse(one.ingress) + one.egressBytes, 0);
  const folded = decodeSampleSet(encodeSampleSet(set));
  expect(folded.conversations.map(({ address }) => address)).toEqual(expect.arrayContaining(["victim", "other"]));
  expect([total(folded), folded.tasks]).toEqual([total(set), set.tasks]);
});
