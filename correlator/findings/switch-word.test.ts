import { expect, test } from "vitest";
import { Report } from "../../events/reports/report.ts";
import { renderReport } from "../../formats/terminal.ts";
import { verdictOf } from "../../formats/verdict.ts";
import { countingHost, every, host, reportOf, wave } from "../../testing/sets.fixture.ts";
import { countedReport } from "../../testing/switch-counts.fixture.ts";

/** 3 MB, in 20 bursts. */
const rounds = wave(2000, every(100, 20, 6));
const udp = (name, traffic = rounds) => host(name, { tasks: { video: traffic }, port: { sawTcp: false } });
const tcp = (name, ingress, lost) => countingHost(name, [{ task: "web", address: "10.0.0.9", ingress, lost }]);
const idle = (name) => udp(name, wave(2000, [], 100));
const findings = (sets, counts) => countedReport(sets, counts).findings;
const text = (report) => renderReport(report, { columns: 80, colour: false });

test("discards are the window's where the port sent nothing else, and otherwise only may be", () => {
  const drops = (counts) => findings([udp("a"), idle("b")], { a: { outDiscards: 500, ...counts } });
  const shared = { kind: "switch-drops", hosts: ["a"], evidence: { switchDiscards: 500, switchSpanUs: 10e6 } };
  expect(drops({ outside: 1000 })).toMatchObject([
    { ...shared, severity: "critical", strength: "confirmed", victim: "video" },
  ]);
  for (const counts of [{ outside: 1e6 }, { outBytes: null }]) {
    const [finding, ...rest] = drops(counts);
    expect([finding, ...rest]).toMatchObject([{ ...shared, severity: "warning", strength: "overlap" }]);
    expect(finding.message).toMatch(/500 packets .* within 10 s around the window.*may have come outside it/);
    expect(finding.victim).toBeUndefined();
  }
  expect(drops({ outside: 1e9 })).toMatchObject([{ severity: "info" }]);
  expect(drops({ outDiscards: 4 })).toEqual([]);
});

test("the host's own count ties discards to the window, if it is anywhere near the switch's", () => {
  const set = tcp("a", rounds, wave(2000, [[22, 1, 60]]));
  const strength = (outDiscards) => findings([set], { a: { outDiscards, outside: 1e7 } })[0].strength;
  expect([100, 5000].map(strength)).toEqual(["confirmed", "overlap"]);
  const isShort = (outDiscards) => /lost elsewhere too/.test(findings([set], { a: { outDiscards } })[0].message);
  expect([10, 60].map(isShort)).toEqual([true, false]);
});

test("a port with no burst gets no finding for its discards, but the verdict is not all clear", () => {
  const report = countedReport([idle("a")], { a: { outDiscards: 900 } });
  expect(report.findings).toEqual([]);
  expect(verdictOf(report)).toMatchObject({
    tone: "info",
    headline: expect.stringMatching(/^No bursts.* The switch discarded 900 packets within 10 s around the window.$/),
  });
  expect(verdictOf(countedReport([idle("a")], {})).tone).toBe("ok");
});

test("the switch confirms a contention over UDP only with discards that are the window's", () => {
  const rack = ["a", "b", "c"].map((name) => udp(name));
  const contention = (a) => findings(rack, { a });
  expect(contention({ outDiscards: 400 })).toMatchObject([
    { kind: "self-contention", strength: "confirmed", severity: "critical", evidence: { switchDiscards: 400 } },
  ]);
  expect(contention({ outDiscards: 400, outside: 1e7 })).toMatchObject([
    { strength: "overlap", message: expect.stringMatching(/discarded 400 packets.*may have come outside/) },
  ]);
  const large = ["a", "b", "c"].map((name) => udp(name, wave(2000, every(100, 20, 10))));
  expect(findings(large, { a: { outDiscards: 5 } })).toMatchObject([{ kind: "self-contention", strength: "overlap" }]);
  expect(contention({})).toMatchObject([{ strength: "overlap", message: expect.stringMatching(/no discards/) }]);
});

test("a contention is not confirmed by a port that another workload also bursts on", () => {
  const tasks = { video: rounds, backup: wave(2000, every(500, 60, 20)) };
  const rack = [host("a", { tasks, port: { sawTcp: false } }), udp("b"), udp("c")];
  const found = findings(rack, { a: { outDiscards: 400 } });
  expect(found.map(({ kind, strength, victim }) => [kind, strength, victim])).toEqual([
    ["switch-drops", "confirmed", undefined],
    ["self-contention", "overlap", undefined],
  ]);
});

test("loss on the path is laid on the cable, the queue or what lies beyond, by the switch's counts", () => {
  const set = tcp("a", wave(2000, [], 3000), wave(2000, every(50, 7, 1, 1)));
  const step = (a) => findings([set], { a }).map(({ kind, nextStep }) => `${kind}: ${nextStep}`);
  expect(step({ inErrors: 40 })).toEqual([expect.stringMatching(/^path-loss: Check the cable .* Et-a of r1/)]);
  expect(step({ outDiscards: 40 })).toEqual([expect.stringMatching(/^path-loss: Check the queues at Et-a of r1/)]);
  for (const outDiscards of [0, 5]) {
    expect(step({ outDiscards })).toEqual([expect.stringMatching(/^path-loss: .* the rack's uplinks/)]);
  }
  expect(step({ inErrors: null })).toEqual([expect.stringMatching(/^path-loss: .* its switch port/)]);
});

test("damaged frames are a finding of their own, and errors on the way out are not", () => {
  expect(findings([idle("a"), idle("b")], { a: { inErrors: 30 }, b: { outErrors: 30 } })).toMatchObject([
    { kind: "port-errors", hosts: ["a"], evidence: { switchErrors: 30 } },
  ]);
});

test("counters that show less than the host received are not believed", () => {
  const report = countedReport([udp("a")], { a: { outDiscards: 500, outBytes: 1e6 } });
  expect(report.findings).toEqual([]);
  expect(report.ports[0].switchSide).toEqual({ port: "Et-a", counts: null, reason: expect.stringMatching(/stale/) });
});

test("the terminal puts the switch's count beside the host's, and says why any is missing", () => {
  const sets = [tcp("a", rounds, wave(2000, [[22, 1, 60]])), idle("b"), idle("c")];
  const report = countedReport(sets, { a: { outDiscards: 75, outside: 1e6 }, c: { reason: "No \u001b[2Janswer." } });
  expect(Report.parse(report)).toEqual(report);
  const shown = text(report);
  expect(shown.replace(/\s+/g, " ")).toContain(
    "Switch 75 discards towards hosts and 0 damaged frames from hosts, on 2 of 3 ports, within 10 s around the window",
  );
  expect(shown).toMatch(/AT THE SWITCH +PORT +TCP LOST +DISCARDS +SPAN +WINDOW\na +Et-a +60 +75 +10 s +75%\n\n/);
  expect(shown).toMatch(/c: no counts from the switch. No .*answer/);
  expect(shown).not.toContain("\u001b");
  expect(text(reportOf(sets, { switchesDue: ["r1"] }))).toMatch(/a, b and c: no counts from the switch. They follow/);
  expect(JSON.stringify(reportOf(sets))).not.toContain("switchSide");
});
