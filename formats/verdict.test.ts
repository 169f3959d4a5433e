import { expect, test } from "vitest";
import { every, host, reportOf, wave } from "../testing/sets.fixture.ts";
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
