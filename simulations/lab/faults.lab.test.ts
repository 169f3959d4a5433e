import { afterAll, beforeAll, expect, test } from "vitest";
import { parseTimeUs } from "../../base/units.ts";
import { rackscope } from "../../testing/command.fixture.ts";
import { startControlPlane, TIME_SERVER_ADDRESS } from "./control-plane.ts";
import { portOf } from "./figures.fixture.ts";
import { openLab } from "./lab.ts";
import { buildRack } from "./rack.ts";
import { systemdService } from "./tasks.ts";
import { startWorkload } from "./traffic.ts";
import { waitFor } from "./wait.ts";

let lab;
let plane;
let rack;
let agents;
let clocks;

beforeAll(async () => {
  lab = openLab();
  plane = await startControlPlane(lab);
  rack = buildRack(lab, { name: "kills", hosts: 3 });
  clocks = buildRack(lab, { name: "clocks", hosts: 5, number: 2 });
  const chrony = ["synchronised", "unsynchronised", "synchronised", "synchronised", "absent"];
  const [started, timed] = await Promise.all([
    plane.startAgents(rack.hosts),
    plane.startAgents(clocks.hosts, (_host, index) => ({ chrony: chrony[index] })),
  ]);
  agents = started;
  // Both need time to show, so they begin now and their test comes last.
  clocks.hosts[2].ip(`route add blackhole ${TIME_SERVER_ADDRESS}`);
  timed[3].chronyd.child.kill("SIGSTOP");
  for (const { hosts, remote } of [rack, clocks]) {
    await startWorkload({ task: systemdService("web"), hosts, from: remote, bytes: 100_000, everyMs: 100 });
  }
});
afterAll(() => lab?.close());

/** Asks for a 2 s window, and returns a quarter of the way into it. */
async function intoWindow() {
  const startUs = (Date.now() + 2000) * 1000;
  const { captureId } = await plane.client.requestCapture({ rack: rack.name, startUs });
  await waitFor("the window to open", () => Date.now() * 1000 > startUs + 500_000);
  return { captureId, startUs };
}

test("a coordinator that is killed mid-window completes the capture from the log", async () => {
  const { captureId, startUs } = await intoWindow();
  await plane.coordinator.process.stop("SIGKILL");
  await waitFor("the window to close", () => Date.now() * 1000 > startUs + 2_200_000);
  plane.coordinator.restart();
  // A restart may pass the deadline, and then the sample sets that waited for it make a second revision.
  await plane.client.waitForReport(captureId);
  const report = await waitFor("a complete report", async () => {
    const newest = await plane.client.report(captureId);
    return newest.status === "complete" && newest;
  });
  expect(parseTimeUs(report.start)).toBe(startUs);
  for (const host of rack.hosts) expect(portOf(report, host).totals.ingressBytes).toBeGreaterThan(1_000_000);
});

test("agents that are killed before and during the window are named in a partial report", async () => {
  const [survivor, before, during] = agents;
  await before.process.stop("SIGKILL");
  const { captureId } = await intoWindow();
  await during.process.stop("SIGKILL");
  const report = await plane.client.waitForReport(captureId);
  expect(report.status).toBe("partial");
  expect(portOf(report, survivor.host).totals.ingressBytes).toBeGreaterThan(1_000_000);
  for (const { host } of [before, during]) {
    expect(portOf(report, host)).toMatchObject({ status: "missing", totals: { ingressBytes: null } });
  }
  const shown = await rackscope(["show", captureId, "--server", plane.url]);
  expect(shown.status).toBe(0);
  for (const { host } of [before, during]) expect(shown.stdout).toContain(host.name);
});

test("unsynchronised, stale, hung and absent chrony each show in the report, and none stops the capture", async () => {
  const expected = ["synchronised", "unsynchronised", "stale", "hung", "absent"];
  const statuses = (report) => clocks.hosts.map((host) => portOf(report, host).clock?.status);
  await expect
    .poll(
      async () => {
        const report = await plane.client.capture({ rack: clocks.name, buckets: 1000 });
        return {
          status: report.status,
          clocks: statuses(report),
          bursts: report.ports.map((port) => port.burstCount > 0),
        };
      },
      { timeout: 90_000 },
    )
    .toEqual({ status: "complete", clocks: expected, bursts: expected.map(() => true) });
});
