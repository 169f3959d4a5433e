import { randomFillSync } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { RackscopeError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { burstingSet } from "../../testing/sample-set.fixture.ts";
import { decodeSampleSet, encodeSampleSet } from "./codec.ts";

const setOf = (buckets) =>
  burstingSet({ captureId: "c1", host: "höst.1", rack: "r", window: { startUs: 1e15, intervalUs: 1000, buckets } });

test("any counters survive the round trip", () => {
  const property = (values) => {
    const set = setOf(values.length);
    set.ports[0].series.flows = values;
    set.tasks[0].ingress = values.toReversed();
    expect(decodeSampleSet(encodeSampleSet(set))).toEqual(set);
  };
  fc.assert(fc.property(fc.uint32Array({ minLength: 1, maxLength: 50 }), property), { seed: 1 });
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
