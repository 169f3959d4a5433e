import { expect, test } from "vitest";
import { rackscope } from "../../../testing/command.fixture.ts";
import { expectComplete, measured } from "../figures.fixture.ts";

async function demo(scenario) {
  const { status, stdout, stderr } = await rackscope(["demo", "--scenario", scenario, "--json"]);
  expect(status, stderr).toBe(0);
  return stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

const named = (name) => expect.stringContaining(name);
const selfContention = { kind: "self-contention", culprit: named("train"), strength: "confirmed" };

test.each([
  ["noisy-neighbour", [{ kind: "noisy-neighbour", culprit: named("shuffle"), victim: named("search") }]],
  ["incast", [{ kind: "incast", culprit: named("aggregator"), victim: named("aggregator"), hosts: ["demo-host1"] }]],
  [
    "senders",
    [
      {
        kind: "incast",
        victim: named("reduce"),
        senders: [2, 3, 4].map((n) => ({ host: `demo-host${n}`, rack: "demo", task: "slurm:7310" })),
      },
    ],
  ],
  ["shared-port", [{ kind: "noisy-neighbour", culprit: named("shuffle"), victim: named("replica") }]],
  ["nic-loss", [{ kind: "nic-loss", hosts: ["demo-host1"] }]],
  ["path-loss", [{ kind: "path-loss", hosts: ["demo-host1"] }]],
  ["stalled-host", [{ kind: "stalled-host", hosts: ["demo-host1"] }]],
  ["buffer-share", [selfContention, { kind: "buffer-share" }]],
])("%s gives its own finding, and no wrong one", async (scenario, findings) => {
  const [report] = await demo(scenario);
  expectComplete(report);
  expect(report.findings, JSON.stringify(report.findings)).toMatchObject(findings);
});

test("a busy but healthy rack gives no finding", async () => {
  const [report] = await demo("healthy");
  expectComplete(report);
  expect(report.burstCounts.all).toBeGreaterThan(100);
  expect(report.findings).toEqual([]);
});

test("spreading the job as advised at least halves the switches' drops, for the same bursts", async () => {
  const [packed, spread, { advice, before, after }] = await demo("rebalance");
  measured("drops before and after", `${before.droppedPackets} ${after.droppedPackets}`);
  expect(packed.findings).toMatchObject([selfContention]);
  expect(advice).toMatchObject({ workload: named("train"), avoidRacks: ["a"] });
  expect(after.hosts.filter((host) => host.startsWith("b-"))).toHaveLength(2);
  expect([packed.contention.max, spread.contention.max]).toEqual([4, 2]);
  // A sender skips the rounds that a stall of the machine swallows, so drops are compared per byte sent.
  expect(after.sentBytes / before.sentBytes).toBeGreaterThan(0.6);
  expect(before.droppedPackets).toBeGreaterThan(50);
  expect(after.droppedPackets / after.sentBytes).toBeLessThanOrEqual(before.droppedPackets / before.sentBytes / 2);
});
