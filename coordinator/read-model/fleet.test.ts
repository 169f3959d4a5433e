import fc from "fast-check";
import { expect, test } from "vitest";
import { formatTime } from "../../base/units.ts";
import { digestReport } from "../../correlator/fleet/digest.ts";
import { addPacked, histogramOf, histogramQuantiles } from "../../correlator/fleet/histogram.ts";
import { fleetSummary } from "../../correlator/fleet/summary.ts";
import { Thresholds } from "../../events/reports/analysis-settings.ts";
import { FLEET_LIMITS, FleetSummary } from "../../events/reports/fleet.ts";
import { renderFleet } from "../../formats/fleet-terminal.ts";
import { planRack } from "../../simulations/synthetic/plan.ts";
import { simulateReport } from "../../simulations/synthetic/score.ts";
import { clock, every, host, reportOf, START_US, wave } from "../../testing/sets.fixture.ts";
import { fleetOfReports } from "./fleet-of-reports.ts";

async function summaryOf(captures, thresholds = {}, most = undefined, selection = {}) {
  return FleetSummary.parse(
    fleetSummary(await fleetOfReports(captures, selection), Thresholds.parse(thresholds), most),
  );
}

const digested = (report) => ({ report, digest: digestReport(report) });
const changed = ({ report }, changes) => digested({ ...report, ...changes });
const startingAt = (capture, startUs) => ({ ...capture, report: { ...capture.report, start: formatTime(startUs) } });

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
  return digested(reportOf(sets));
}

test("racks are ranked and classed, and an unknown one is in neither class", async () => {
  const fleet = await summaryOf([
    rack("calm", 1),
    rack("hot", 6),
    rack("blind", 6, { clock: clock(null) }),
    rack("warm", 3),
  ]);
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
  expect((await summaryOf([rack("warm", 3)], { highContentionShare: 0.05 })).highlyContended.racks).toBe(1);
  expect(
    (await summaryOf([rack("warm", 3)], { highContentionShare: 0.05, highContentionP90: 4 })).highlyContended.racks,
  ).toBe(0);
});

test("a cap on the lists leaves the figures whole, and the terminal escapes names", async () => {
  const fleet = await summaryOf([rack("calm", 1), rack("hot\x1b[2J", 6)], {}, 1);
  expect([fleet.racks.length, fleet.bursts.count]).toEqual([1, 70]);
  const text = renderFleet(fleet, 10, { columns: 160, colour: false });
  expect(renderFleet(fleet, 10, { columns: 120, colour: false })).toMatch(/ 50% +- +train /);
  expect(text).toMatch(/^1 of 2 racks \(50%\) is highly contended/);
  expect(text).toMatch(/hot\\u001b\[2J +10 +high 1\.20 +60 +100% +50% +20 ms +500 KB +10\.0 +- +train +\w+/);
});

test("an empty fleet has no figures", async () => {
  expect(await summaryOf([digested(reportOf([]))])).toMatchObject({
    captures: 0,
    from: null,
    contention: null,
    bursts: { lossyShare: null },
  });
});

test("a rack whose newest capture sampled nothing is named, in any order", async () => {
  const failed = (name, laterUs) => startingAt(digested({ ...reportOf([]), rack: name }), START_US + laterUs);
  const captures = [rack("fell", 1), failed("fell", 1), rack("mended", 1), failed("mended", -1), failed("dark\x1b", 0)];
  for (const order of [captures, captures.toReversed()]) {
    const unsampledRacks = { count: 2, names: ["dark\x1b", "fell"] };
    expect(await summaryOf(order)).toMatchObject({ captures: 2, failedCaptures: 3, unsampledRacks });
  }
  const render = (fleet) => renderFleet(fleet, 10, { columns: 200, colour: false });
  expect(render(await summaryOf(captures, {}, 1))).toContain("newest capture of 2 racks: dark\\u001b and 1 more.");
  expect(render(await summaryOf([failed("dark", 0)]))).toMatch(
    /^No host was sampled .* 1 rack: dark\..*\ndark \(\w+\): The rack had no hosts.$/,
  );
});

test("a long range keeps a short trend that covers every capture, in any order", async () => {
  const one = rack("r", 5);
  const captures = Array.from({ length: 500 }, (_, hour) => startingAt(one, START_US + hour * 3.6e9));
  const [{ trend }] = (await summaryOf(captures)).racks;
  expect(trend.length).toBeLessThanOrEqual(FLEET_LIMITS.trendPoints);
  expect(trend.reduce((sum, point) => sum + point.captures, 0)).toBe(500);
  expect((await summaryOf(captures.toReversed())).racks[0].trend).toEqual(trend);
});

test("workloads past the limit fold into other, and no burst is lost", async () => {
  const one = rack("r", 1);
  const count = FLEET_LIMITS.workloads + 100;
  const { workloads } = await summaryOf(
    Array.from({ length: count }, (_, i) => ({
      ...one,
      digest: { ...one.digest, workloads: [{ ...one.digest.workloads[0], workload: `job${i}` }] },
    })),
  );
  expect(workloads.length).toBeLessThanOrEqual(FLEET_LIMITS.workloads);
  expect(workloads.at(-1).workload).toBe("other");
  expect(workloads.reduce((sum, { bursts }) => sum + bursts.count, 0)).toBe(count * 10);
});

test("a rack's blamed workload is the one that its captures blame, with the capture that shows it", async () => {
  const hot = rack("r", 6);
  const losing = (captureId, culprit, packets) =>
    changed(hot, {
      captureId,
      ports: hot.report.ports.map((port) => ({ ...port, loss: { packets, exact: true, tasks: [] } })),
      findings: [{ ...hot.report.findings[0], kind: "incast", culprit }],
    });
  const captures = [
    losing("a", "small", 5),
    losing("b", "small", 90),
    ...[..."cde"].map((id) => losing(id, "train", 0)),
  ];
  const { racks, workloads } = await summaryOf(captures);
  expect(racks).toMatchObject([
    {
      topWorkload: { workload: "train" },
      blamed: { workload: "small", captures: 2, kind: "incast", captureId: "b" },
      worstCaptureId: "b",
    },
  ]);
  expect(workloads.find(({ workload }) => workload === "small").evidence).toEqual({
    rack: "r",
    captureId: "b",
    kind: "incast",
  });
});

test("hosts that were missing and links that were down do not pass for quiet ones", async () => {
  const whole = rack("r", 2);
  const withPorts = (change) =>
    changed(whole, { ports: whole.report.ports.map((port, i) => ({ ...port, ...change(i) })) });
  const loss = { packets: 0, exact: true, tasks: [] };
  const fleet = await summaryOf([withPorts((i) => (i >= 8 ? { status: "missing" } : { loss, linkDown: i >= 4 }))]);
  const [partly] = fleet.racks;
  expect(renderFleet(fleet, 10, { columns: 120, colour: false })).toMatch(/\nr +4 of 10, 4 links down .* ≥0 /);
  expect(partly).toMatchObject({ hosts: 4, expectedHosts: 10, linksDown: 4, contention: { portShare: 0.4 / 4 } });
  const dark = await summaryOf([withPorts(() => ({ linkDown: true, burstCount: 0 }))]);
  expect(dark).toMatchObject({ captures: 0, unsampledRacks: { racks: [{ rack: "r", reason: "The link was down." }] } });
});

test("a rack that was hardly seen is named, though it is too quiet for any list", async () => {
  const missing = (capture, count) =>
    changed(capture, {
      ports: capture.report.ports.map((port, i) => (i < count ? { ...port, status: "missing" } : port)),
    });
  const fleet = await summaryOf([missing(rack("hot", 6), 1), missing(rack("thin", 0), 8), rack("whole", 0)]);
  expect(renderFleet(fleet, 1, { columns: 200, colour: false })).toMatch(
    /\nThe newest capture of 2 racks did not see every host.*: thin \(2 of 10\), hot \(9 of 10\)\.\n/,
  );
});

test("the terminal puts the rack that lost the most packets first, however little it is contended", async () => {
  const losing = (capture, packets) =>
    changed(capture, {
      ports: capture.report.ports.map((port) => ({ ...port, loss: { packets, exact: true, tasks: [] } })),
    });
  const first = async (...captures) =>
    /MOST LOSSY.*\n(.*)/.exec(renderFleet(await summaryOf(captures), 1, { columns: 120, colour: false }))?.[1];
  const [hot, idle] = [rack("hot", 6), rack("idle", 0)];
  expect(await first(losing(hot, 1), losing(idle, 9))).toMatch(/^idle .* 90 /);
  const unharmed = rack("hot", 6, { series: {} });
  expect(await first(losing(unharmed, 0), losing(idle, 9))).toMatch(/^idle /);
});

test("captures that were picked for their trouble are evidence, and in no rate", async () => {
  const calm = rack("r", 1);
  const picked = [
    { kind: "trigger", trigger: "loss", host: "h0", at: calm.report.start },
    { kind: "request", past: true },
  ];
  const [alone, fleet] = await Promise.all(
    [[], picked].map((causes) =>
      summaryOf([calm, ...causes.map((cause) => changed(rack("r", 6), { cause, captureId: "hot" }))]),
    ),
  );
  const [{ blamed, worstCaptureId }] = fleet.racks;
  expect([blamed.captureId, worstCaptureId]).toEqual(["hot", "hot"]);
  expect(fleet).toEqual({
    ...alone,
    pickedCaptures: 2,
    racks: [{ ...alone.racks[0], blamed, worstCaptureId }],
    workloads: [{ ...alone.workloads[0], evidence: expect.objectContaining({ captureId: "hot" }) }],
  });
});

test("a workload selects the captures in which it ran, whatever its name holds", async () => {
  const odd = rack("odd", 1);
  const tasks = ["'; DROP --$rack", "\ud800\\ud800\0"].map((task) => ({
    ...odd.report.tasks[0],
    task,
    workload: "jobs",
  }));
  const captures = [rack("some", 3), rack("none", 0), changed(odd, { tasks })];
  const racksOf = async (workload) => (await summaryOf(captures, {}, 9, { workload })).racks.map((one) => one.rack);
  const names = ["train", "jobs", ...tasks.map(({ task }) => task), "nobody"];
  expect(await Promise.all(names.map(racksOf))).toEqual([["some"], ["odd"], ["odd"], ["odd"], []]);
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
