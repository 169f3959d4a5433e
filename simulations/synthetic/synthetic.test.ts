import { describe, expect, test } from "vitest";
import { decodeSampleSet, encodeSampleSet } from "../../events/samples/codec.ts";
import { synthesiseHost, synthesiseRack } from "./host.ts";
import { CAUSES, planRack } from "./plan.ts";
import { scoreCause, simulateReport } from "./score.ts";

describe("the model", () => {
  const spec = { seed: 7, rack: "r1", hosts: 6, cause: "self-contention" };
  const window = { startUs: 1_800_000_000_000_000, intervalUs: 1000, buckets: 200 };

  test("gives a host the same samples alone as in its rack, and others in another window", () => {
    const alone = synthesiseHost(planRack(spec), "r1-h04", "c1", window);
    expect(synthesiseRack(planRack(spec), "c1", window)[3]).toEqual(alone);
    expect(synthesiseHost(planRack(spec), "r1-h04", "c1", { ...window, startUs: 0 }).ports).not.toEqual(alone.ports);
  });

  test.each(CAUSES)("gives valid, simulated sample sets for %s, even on one host and one bucket", (cause) => {
    for (const grid of [window, { ...window, intervalUs: 100, buckets: 1 }]) {
      const [set] = synthesiseRack(planRack({ ...spec, hosts: 1, cause }), "c1", grid);
      expect(decodeSampleSet(encodeSampleSet(set))).toEqual({ ...set, origin: "simulated" });
    }
  });

  test("has healthy racks as busy as Meta's typical ones: short bursts, mostly contended, about 1% lossy", () => {
    const reports = Array.from({ length: 9 }, (_, seed) =>
      simulateReport(planRack({ seed, rack: "r", hosts: 92, cause: "none" })),
    );
    const median = (measure) => reports.map(measure).sort((a, b) => a - b)[4];
    const length = median(
      ({ bursts }) => bursts.map((burst) => burst.lengthBuckets).sort((a, b) => a - b)[bursts.length >> 1],
    );
    expect([2, 3]).toContain(length);
    expect(median(({ burstCounts }) => burstCounts.contended / burstCounts.all)).toBeGreaterThan(0.7);
    expect(median(({ burstCounts }) => burstCounts.lossy / burstCounts.all)).toBeCloseTo(0.013, 1.7);
  });
});

describe("findings on synthetic racks", () => {
  test("name the culprit or the faulty host first in 95% of 240", () => {
    const scores = CAUSES.filter((cause) => cause !== "none").map((cause) => scoreCause(cause, 1000, 40));
    const share = (some, key) => some.reduce((sum, score) => sum + score[key], 0) / (some.length * 40);
    expect(share(scores, "namedFirst")).toBeGreaterThanOrEqual(0.95);
    expect(share(scores.slice(0, 3), "namedFirst")).toBeGreaterThanOrEqual(0.95);
    expect(share(scores, "rightKind")).toBeGreaterThanOrEqual(0.9);
    expect(share(scores, "wronglyAccused")).toBeLessThanOrEqual(0.02);
  });

  test("accuse at most 2% of 150 healthy ones", () => {
    expect(scoreCause("none", 1000, 150).wronglyAccused).toBeLessThanOrEqual(3);
  });
});
