import { expect, test } from "vitest";
import { clock, every, host, reportOf, wave } from "../testing/sets.fixture.ts";
import { renderReport } from "./terminal.ts";
import { verdictOf } from "./verdict.ts";

test.each([
  [0, "ok"],
  [9, "info"],
  [10, "warning"],
])("with no finding, %i lossy bursts of 20 are %s", (count, tone) => {
  const series = { ingressRetransmitBytes: wave(2000, every(100, 27, 1, 6000, count)) };
  const report = reportOf([host("a", { ingress: wave(2000, every(100, 20, 6)), series })]);
  expect(report.findings).toEqual([]);
  expect(verdictOf(report).tone).toBe(tone);
});

test("silence on a link that was down is not all clear", () => {
  const verdict = (port) => verdictOf(reportOf([host("a", { ingress: wave(50, []), port })]));
  expect(verdict({}).tone).toBe("ok");
  expect(verdict({ linkDown: true })).toMatchObject({ tone: "warning", headline: expect.stringContaining("no link") });
});

const firstSentence = (report) => verdictOf(report).headline.split(". ")[0];
const dead = ["x", "y"].map((name) => ({ host: name, ports: [], status: "missing", reasonCode: "silent", reason: "" }));
const bursting = (name, first, rest) => host(name, { tasks: { train: wave(2000, every(100, first, 6)) }, ...rest });

test("with agents dead, no verdict is green, and each first says how much was sampled", () => {
  const quiet = reportOf([host("a", { ingress: wave(2000) })], { absent: dead });
  expect(verdictOf(quiet)).toMatchObject({
    tone: "warning",
    headline: "Only 1 of 3 hosts was sampled. No bursts in what was seen.",
  });
  const apart = reportOf([bursting("a", 20), bursting("b", 60)], { absent: dead });
  expect([verdictOf(apart).tone, firstSentence(apart)]).toEqual(["warning", "Only 2 of 4 hosts were sampled"]);
  const together = reportOf(
    ["a", "b", "c", "d"].map((name) => bursting(name, 20)),
    { absent: dead },
  );
  expect(verdictOf(together).headline).toBe(`Only 4 of 6 hosts were sampled. ${together.findings[0].message}`);
});

test("bursts that were never compared are not said to be apart", () => {
  const report = reportOf([bursting("a", 20), bursting("b", 20, { clock: clock(null) })]);
  expect(firstSentence(report)).toMatch(/^20 of 40 bursts could not be compared/);
  expect(verdictOf(report).headline).not.toContain("None overlapped");
  expect(verdictOf(report).tone).toBe("warning");
});

test("bursts whose loss was not measured are not said to have lost nothing", () => {
  const report = reportOf([bursting("a", 20), bursting("b", 60, { port: { sawTcp: false } })]);
  expect(verdictOf(report).headline).toContain("No burst was seen to lose packets.");
});

test("in a large rack's heatmap, a port with no link or no clock bound is not among the quiet ones", () => {
  const idle = (name, rest) => host(name, { ingress: wave(50), ...rest });
  const odd = [idle("dark", { port: { linkDown: true } }), idle("adrift", { clock: clock(null) })];
  const report = reportOf([...odd, ...Array.from({ length: 40 }, (_, i) => idle(`h${i}`))]);
  const text = renderReport(report, { columns: 120, colour: false });
  expect(text).toMatch(/^adrift +│ +│ no clock bound\ndark +│╱+│ link down\n40 quiet +│ +│$/m);
});
