import { describe, expect, test } from "vitest";
import { Report, withoutSeries } from "../events/reports/report.ts";
import { FLOWS_SATURATED } from "../events/samples/sample-set.ts";
import { clock, host, LINE, reportOf, START_US, wave } from "../testing/sets.fixture.ts";

const spans = (report) => report.bursts.map((burst) => [burst.startBucket, burst.lengthBuckets, burst.bytes]);

describe("bursts", () => {
  test("exactly half of line rate is not one", () => {
    expect(spans(reportOf([host("a", { ingress: [12_500, 0, 12_501] })]))).toEqual([[2, 1, 12_501]]);
  });

  test("the excess is carried back, what passes bucket 0 is dropped, and the series stays raw", () => {
    const ingress = [60_000, 0, 0, 0, 3000, 0, 62_000, 0];
    const report = reportOf([host("a", { ingress })]);
    expect(spans(report)).toEqual([
      [0, 1, LINE],
      [4, 3, 65_000],
    ]);
    expect(report.ports[0].series.ingressBytes).toEqual(ingress);
  });

  test("a retransmit counts up to the end of the repair window, and no later", () => {
    const lossyWith = (bucket) => {
      const series = { ingressRetransmitBytes: wave(30, [[bucket, 1, 1514]]) };
      return reportOf([host("a", { ingress: wave(30, [[5, 2]]), series })]).bursts[0].lossy;
    };
    expect([4, 5, 16, 17].map(lossyWith)).toEqual([false, true, true, false]);
  });

  test("what was not measured is null", () => {
    const report = reportOf([host("a", { ingress: [LINE], port: { sawTcp: false } })]);
    expect(report.bursts[0]).toMatchObject({ lossy: null, maxFlows: null, ecnBytes: null });
    expect(report.burstCounts.lossy).toBeNull();
    expect(report.ports[0]).toMatchObject({ nicDrops: null, totals: { egressBytes: null }, series: { flows: null } });
  });

  test("a full sketch is marked", () => {
    const series = { flows: Uint32Array.of(FLOWS_SATURATED) };
    expect(reportOf([host("a", { ingress: [LINE], series })]).bursts[0].flowsSaturated).toBe(true);
  });
});

describe("contention", () => {
  const bursting = (name, rest = {}) => host(name, { ingress: wave(10, [[2, 5]]), ...rest });

  test("one saturated leg of a bond is a burst, and ports on different switches do not contend", () => {
    const bonded = bursting("a");
    bonded.ports.push({ ...bonded.ports[0], interface: "eth1", switch: "other", series: { ingressBytes: wave(10) } });
    const report = reportOf([bonded, bursting("b", { port: { switch: "other" } })]);
    expect(report.ports.map((port) => port.burstCount)).toEqual([1, 0, 1]);
    expect(report.contention.max).toBe(1);
  });

  test("a host with no clock bound keeps its bursts and is left out", () => {
    const report = reportOf([bursting("a"), bursting("b"), bursting("c", { clock: clock(null) })]);
    expect(report.bursts.map((burst) => burst.maxContention)).toEqual([2, 2, null]);
    const blind = reportOf([bursting("c", { clock: clock(null) })]);
    expect([blind.contention.mean, blind.burstCounts.contended, blind.tasks[0].contendedBytes]).toEqual([
      null,
      null,
      null,
    ]);
  });

  test("hosts that follow one server are bound against it, and otherwise against UTC", () => {
    const following = (name, id) => bursting(name, { clock: clock(4000, { id, errorUs: 1000 }) });
    const shared = reportOf([following("a", "ntp1"), following("b", "ntp1"), bursting("c", { clock: clock(null) })]);
    expect(shared.ports.map((port) => port.clockErrorUs)).toEqual([1000, 1000, null]);
    expect(shared.contention.certain).toEqual({ mean: 0.6, max: 2 });
    expect(reportOf([following("a", "ntp1"), following("b", "ntp2")]).contention).toMatchObject({
      max: 2,
      certain: { max: 0 },
    });
  });
});

describe("tasks", () => {
  test("the one that bursts ranks above a steady one that moves more", () => {
    const tasks = { steady: wave(100, [], 5000), bursty: wave(100, [[10, 3, 20_000]]) };
    const [first, second] = reportOf([host("a", { tasks }), host("b", { tasks })]).tasks;
    expect(first).toMatchObject({ task: "bursty", hosts: ["a", "b"], contendedBytes: 120_000 });
    expect(second).toMatchObject({ task: "steady", ingressBytes: 1_000_000, contendedBytes: 30_000 });
  });

  test("bytes with no socket are unattributed, never spread", () => {
    const report = reportOf([host("a", { ingress: [20_000], tasks: { small: [5000] } })]);
    expect(report.bursts[0].tasks).toEqual([
      { task: "unattributed", bytes: 15_000 },
      { task: "small", bytes: 5000 },
    ]);
  });
});

describe("status", () => {
  const absent = [{ host: "b", ports: [], status: "missing", reasonCode: "silent", reason: "No answer." }];

  test("a missing host is named, and never reads as idle", () => {
    const report = Report.parse(reportOf([host("a", { ingress: [0] })], { absent }));
    expect(report.status).toBe("partial");
    expect(report.ports[1]).toMatchObject({
      host: "b",
      status: "missing",
      burstCount: null,
      totals: { ingressBytes: null },
    });
    expect(Report.parse(reportOf([], { absent })).status).toBe("failed");
  });

  test("a lost port, and samples of another window, are missing with their reasons", () => {
    const lost = host("b", {
      ingress: [0],
      port: { series: {}, failure: { reasonCode: "vanished", reason: "Gone." } },
    });
    const report = reportOf([host("a", { ingress: [0] }), lost, host("c", { ingress: [0], startUs: START_US + 1000 })]);
    expect(report.ports.map((port) => port.reasonCode)).toEqual([undefined, "vanished", "wrong-window"]);
  });

  test("series are the only difference that asking for them makes", () => {
    const sets = [host("a", { ingress: [LINE, 9], tasks: { job: [7, 7] } })];
    expect(withoutSeries(reportOf(sets))).toStrictEqual(reportOf(sets, { series: false }));
  });
});
