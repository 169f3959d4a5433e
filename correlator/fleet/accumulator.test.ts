import fc from "fast-check";
import { expect, test } from "vitest";
import { Thresholds } from "../../events/reports/analysis-settings.ts";
import { FLEET_LIMITS, FleetSummary, ReportDigest } from "../../events/reports/fleet.ts";
import { renderFleet } from "../../formats/fleet-terminal.ts";
import { planRack } from "../../simulations/synthetic/plan.ts";
import { simulateReport } from "../../simulations/synthetic/score.ts";
import { clock, every, host, reportOf, START_US, wave } from "../../testing/sets.fixture.ts";
import { FleetAccumulator } from "./accumulator.ts";
import { digestReport } from "./digest.ts";
import { addPacked, histogramOf, histogramQuantiles } from "./histogram.ts";

function summaryOf(digests, thresholds = {}, most = undefined) {
  const fleet = new FleetAccumulator();
  for (const digest of digests) fleet.add(ReportDigest.parse(JSON.parse(JSON.stringify(digest))));
  return FleetSummary.parse(fleet.summary(Thresholds.parse(thresholds), most));
}

/** Ten hosts. `train` bursts on `busy` of them for a fifth of the time, and every other burst of it is lossy. */
function rack(name, busy, rest = {}) {
  const series = { ingressRetransmitBytes: wave(1000, every(200, 25, 1, 5000)) };
  const sets = Array.from({ length: 10 }, (_, i) => {
    const own = i < busy ? { train: wave(1000, every(100, 0, 20)) } : { [`web${i}`]: wave(1000, [], 2000) };
    return host(`h${i}`, {
      rack: name,
      tasks: { ...own, sshd: wave(1000, [[50, 1, 100]]) },
      ...(i < busy && { series }),
      ...rest,
    });
  });
  return digestReport(reportOf(sets));
}

test("racks are ranked and classed, and an unknown one is in neither class", () => {
  const fleet = summaryOf([rack("calm", 1), rack("hot", 6), rack("blind", 6, { clock: clock(null) }), rack("warm", 3)]);
  expect(fleet.racks.map((one) => [one.rack, one.contention?.mean, one.highlyContended])).toEqual([
    ["hot", 1.2, true],
    ["warm", 0.6, false],
    ["calm", 0.2, false],
    ["blind", undefined, null],
  ]);
  expect(fleet.highlyContended).toMatchObject({ racks: 1, share: 1 / 3 });
  expect(fleet.racks[0].topWorkload).toEqual({ workload: "train", hostShare: 0.6 });
  expect(fleet.bursts).toMatchObject({
    count: 160,
    contendedShare: 0.9,
    lossyShare: 0.5,
    perSecond: 10,
    lengthUs: { p50: 20_000 },
    volumeBytes: { p50: 500_000 },
  });
  expect(fleet.workloads).toMatchObject([{ workload: "train", captures: 4, blamed: 2 }]);
  expect(summaryOf([rack("warm", 3)], { highContentionShare: 0.05 }).highlyContended.racks).toBe(1);
  expect(summaryOf([rack("warm", 3)], { highContentionShare: 0.05, highContentionP90: 4 }).highlyContended.racks).toBe(
    0,
  );
});

test("a cap on the lists leaves the figures whole, and the terminal escapes names", () => {
  const fleet = summaryOf([rack("calm", 1), rack("hot\x1b[2J", 6)], {}, 1);
  expect([fleet.racks.length, fleet.bursts.count]).toEqual([1, 70]);
  const text = renderFleet(fleet, 10, { columns: 120, colour: false });
  expect(text).toMatch(/^1 of 2 racks \(50%\) is highly contended/);
  expect(text).toMatch(/hot\\u001b\[2J +high 1\.20 +60 +100% +50% +20 ms +500 KB +10\.0 +- +60% train/);
});

test("an empty fleet has no figures", () => {
  expect(summaryOf([digestReport(reportOf([]))])).toMatchObject({
    captures: 0,
    from: null,
    contention: null,
    bursts: { lossyShare: null },
  });
});

test("a rack whose newest capture sampled nothing is named, in any order", () => {
  const failed = (name, laterUs) => ({ ...digestReport(reportOf([])), rack: name, startUs: START_US + laterUs });
  const digests = [rack("fell", 1), failed("fell", 1), rack("mended", 1), failed("mended", -1), failed("dark\x1b", 0)];
  for (const order of [digests, digests.toReversed()]) {
    const unsampledRacks = { count: 2, names: ["dark\x1b", "fell"] };
    expect(summaryOf(order)).toMatchObject({ captures: 2, failedCaptures: 3, unsampledRacks });
  }
  const render = (fleet) => renderFleet(fleet, 10, { columns: 200, colour: false });
  expect(render(summaryOf(digests, {}, 1))).toContain("newest capture of 2 racks: dark\\u001b and 1 more.");
  expect(render(summaryOf([failed("dark", 0)]))).toMatch(/^No host was sampled .* 1 rack: dark\.[^\n]*$/);
});

test("a long range keeps a short trend that covers every capture, in any order", () => {
  const one = rack("r", 5);
  const digests = Array.from({ length: 500 }, (_, hour) => ({ ...one, startUs: START_US + hour * 3.6e9 }));
  const [{ trend }] = summaryOf(digests).racks;
  expect(trend.length).toBeLessThanOrEqual(FLEET_LIMITS.trendPoints);
  expect(trend.reduce((sum, point) => sum + point.captures, 0)).toBe(500);
  expect(summaryOf(digests.toReversed()).racks[0].trend).toEqual(trend);
});

test("workloads past the limit fold into other, and no burst is lost", () => {
  const one = rack("r", 1);
  const count = FLEET_LIMITS.workloads + 100;
  const { workloads } = summaryOf(
    Array.from({ length: count }, (_, i) => ({ ...one, workloads: [{ ...one.workloads[0], workload: `job${i}` }] })),
  );
  expect(workloads.length).toBeLessThanOrEqual(FLEET_LIMITS.workloads);
  expect(workloads.at(-1).workload).toBe("other");
  expect(workloads.reduce((sum, { bursts }) => sum + bursts.count, 0)).toBe(count * 10);
});

test("a busy rack's digest is a few KB", () => {
  const digest = digestReport(simulateReport(planRack({ seed: 1, rack: "r", hosts: 92, cause: "noisy-neighbour" })));
  expect(digest.simulated).toBe(true);
  expect(JSON.stringify(digest).length).toBeLessThan(6000);
});

test("merged histograms give quantiles within 10% of the exact ones", () => {
  const parts = fc.array(fc.array(fc.integer({ min: 1, max: 2 ** 40 }), { minLength: 1 }), { minLength: 1 });
  const property = fc.property(parts, (lists) => {
    const merged = new Map();
    for (const list of lists) addPacked(merged, histogramOf(list));
    const sorted = lists.flat().sort((a, b) => a - b);
    for (const [key, percent] of [
      ["p50", 50],
      ["p90", 90],
      ["max", 100],
    ]) {
      const exact = sorted[Math.ceil((sorted.length * percent) / 100) - 1];
      expect(Math.abs(histogramQuantiles(merged)[key] / exact - 1)).toBeLessThan(0.1);
    }
  });
  fc.assert(property, { seed: 3 });
});
