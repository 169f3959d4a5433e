import { stripVTControlCharacters } from "node:util";
import { describe, expect, test } from "vitest";
import { withoutSeries } from "../events/reports/report.ts";
import { planRack } from "../simulations/synthetic/plan.ts";
import { simulateReport } from "../simulations/synthetic/score.ts";
import { clock, countingHost, every, host, reportOf, wave } from "../testing/sets.fixture.ts";
import { renderReport } from "./terminal.ts";
import { widthOf } from "./text.ts";
import { verdictOf } from "./verdict.ts";

const render = (report, columns = 120, colour = false) => renderReport(report, { columns, colour });
const tasks = { steady: wave(2000, [], 1000), train: wave(2000, every(100, 20, 6, 20_000)) };
const rack = (count, rest = {}) => Array.from({ length: count }, (_, i) => host(`h${i + 1}`, { tasks, ...rest }));
const away = (name, reason) => ({ host: name, ports: [], status: "missing", reasonCode: "silent", reason });

describe("the verdict", () => {
  test.each([
    [[host("a", { ingress: [5] })], "No bursts: no port received more than half of its line rate."],
    [rack(1), "20 bursts; train received 95% of those bytes. No burst lost packets."],
    [
      rack(2),
      "40 of 40 bursts contended for the switch's buffer, on up to 2 ports at once; train received 95% of those bytes. No burst lost packets.",
    ],
    [
      rack(2, { clock: clock(null), port: { sawTcp: false } }),
      "40 of 40 bursts could not be compared, for want of a bound on a clock's error. 40 bursts; train received 95% of those bytes. Loss was not measured.",
    ],
    [[], "Nothing was sampled, so there is no verdict."],
  ])("says what happened (%#)", (sets, headline) => {
    expect(verdictOf(reportOf(sets)).headline).toBe(headline);
  });

  test("comes first, then the hosts sampled, the heatmap, the tasks and who is missing", () => {
    const talks = Object.entries(tasks).map(([task, ingress]) => ({ task, address: "10.9.0.1", ingress }));
    const sets = ["h1", "h2", "h3", "h4"].map((name) => countingHost(name, talks));
    const text = render(reportOf(sets, { absent: [away("h9", "Its agent did not answer.")] }));
    expect(text).toMatch(
      /^Only 4 of 5 hosts were sampled\. train bursts on up to 4 hosts at once, 20 times.*Sampled 4 of 5 hosts.*\nh1 +│.*\nTASK.*\ntrain .*\nsteady .*Next: Spread train.*h9: missing\. Its agent did not answer\.$/s,
    );
  });
});

describe("the heatmap", () => {
  test("keeps a burst of one bucket visible, in its place", () => {
    const text = render(reportOf([host("a", { ingress: wave(2000, [[1000, 1]]) })]));
    const cells = /^a +│(.*)│/m.exec(text)[1];
    expect([cells.trim(), cells.indexOf("▒")]).toEqual(["▒", cells.length / 2]);
  });

  test.each([80, 120])("fits 92 hosts into %i columns and a page, and says that they are simulated", (columns) => {
    const text = render(
      simulateReport(planRack({ seed: 1, rack: "r1", hosts: 92, cause: "self-contention" })),
      columns,
    );
    expect(Math.max(...text.split("\n").map(widthOf))).toBeLessThanOrEqual(columns);
    const labels = [...text.split("Peak rate")[0].matchAll(/^(r1-h\d+|(\d+) \w+) +│/gm)];
    expect(labels.length).toBeLessThanOrEqual(32);
    expect(labels.reduce((sum, [, , merged]) => sum + Number(merged ?? 1), 0)).toBe(92);
    expect(text).toContain("Simulated data");
  });

  test("gives way to a note once the samples have expired", () => {
    const text = render({ ...withoutSeries(reportOf(rack(3))), bursts: [], samplesExpired: true });
    expect(text).toMatch(/passed their retention.*60 on 3 hosts/s);
    expect(text).not.toContain("│");
  });
});

test("each kind of clock trouble is named", () => {
  const clocks = [
    clock(null, null, "unsynchronised"),
    clock(3000, null, "stale"),
    clock(200, null, "hung"),
    clock(null, null, "absent"),
    clock(4000),
  ];
  const text = render(reportOf(clocks.map((one, i) => host(`h${i}`, { tasks, clock: one }))));
  expect(text.slice(text.indexOf("Clocks")).split("\n")).toEqual([
    "Clocks",
    "  h0: the clock is unsynchronised. With no error bound, left out of contention.",
    "  h1: chrony's last update is stale (within 3 ms).",
    "  h2: chrony is hung (within 200 µs).",
    "  h3: chrony is absent. With no error bound, left out of contention.",
    "  h4: the clock's error may move bursts by a bucket or more (within 4 ms).",
  ]);
  expect(text).toContain("certain under the clocks' bounds");
});

test("colour changes no text, and users' text never reaches the terminal raw", () => {
  const evil = "x\x1b]0;owned\x07\u202e";
  const sets = [1, 2, 3].map((i) => host(`${evil}${i}`, { rack: evil, tasks: { [evil]: tasks.train } }));
  const report = reportOf(sets, { absent: [away(evil, evil)] });
  expect(render(report).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(render(report, 120, true)).toContain("\x1b[31m█");
  expect(stripVTControlCharacters(render(report, 120, true))).toBe(render(report));
});
