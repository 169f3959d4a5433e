import { expect, test } from "vitest";
import { rackscope } from "../../testing/command.fixture.ts";

test.each([
  [["--scenario", "colocated"], "Did you mean collocated?"],
  [["--scenario", "constructor"], "The scenarios are:"],
  [["--scenario", "rebalance", "--simulated"], "Leave out --simulated"],
])("demo %j is wrong usage", async (args, remedy) => {
  expect(await rackscope(["demo", ...args])).toMatchObject({ status: 2, stderr: expect.stringContaining(remedy) });
});

test.each([
  [[], "incast"],
  [["--scenario", " Collocated "], "self-contention"],
])("demo --simulated %j says that it is simulated, and finds %s", async (args, kind) => {
  const { status, stdout, stderr, pages } = await rackscope(["demo", "--simulated", "--json", ...args]);
  expect(status, stderr).toBe(0);
  const report = JSON.parse(stdout);
  expect(report.origin).toBe("simulated");
  expect(pages).toEqual([expect.stringContaining(report.captureId)]);
  expect(report.findings[0].kind).toBe(kind);
});
