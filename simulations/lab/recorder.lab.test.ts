// What a recorder holds, against tcpdump. The three hosts meet different trouble at once, so that the waits overlap.
import { afterAll, beforeAll, expect, test } from "vitest";
import { encodeJson } from "../../base/json.ts";
import { parseTimeUs } from "../../base/units.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { openConnection } from "../../transport/connection.ts";
import { startTimeClient, untilSettled } from "./chrony.ts";
import { startControlPlane, TIME_SERVER_ADDRESS, untilRecorded } from "./control-plane.ts";
import { measured, portOf, sum } from "./figures.fixture.ts";
import { openLab } from "./lab.ts";
import { buildRack } from "./rack.ts";
import { slurmJob } from "./tasks.ts";
import { expectAsTcpdump, startTcpdump } from "./tcpdump.fixture.ts";
import { startWorkload } from "./traffic.ts";
import { waitFor } from "./wait.ts";

const STEP_US = 20_000;
/** Longer than the ring, so it wraps on the hosts that go on, and runs out on the one that is stopped. */
const STALL_MS = 8500;

const lab = openLab();
afterAll(() => lab.close());

let plane, stepped, restarted, stalled, frames, fine, readsInStall;
const atMs = {};
const lookBack = (fromMs, toMs, intervalMs = 1) => {
  const [first, last] = [fromMs, toMs].map((ms) => Math.floor(ms / intervalMs));
  const window = { startUs: first * intervalMs * 1000, intervalUs: intervalMs * 1000, buckets: last - first };
  return plane.client.capture({ rack: "r1", ...window }, { series: true });
};
const until = (ms) => waitFor("the time", () => Date.now() >= ms);
const expectBoth = (report, { host }, offsetUs) => {
  for (const counter of ["ingressBytes", "egressBytes"])
    expectAsTcpdump(report, host, counter, frames[host.name][counter], offsetUs);
};

/** Asks one agent for a past moment more often than it drains, as only many people at once would. Gives its stop. */
async function keepAsking({ host }, fromMs) {
  const connection = await openConnection({ server: plane.url }, "a run of looks back");
  const window = { startUs: fromMs * 1000, intervalUs: 1000, buckets: 10 };
  let asked = 0;
  const timer = setInterval(() => {
    const command = { type: "arm", captureId: `look${asked++}`, rack: host.rack, window, sampleFormat: 2 };
    connection.bus.publish(SUBJECTS.toAgent(host.name), encodeJson(command));
  }, 150);
  return () => {
    clearInterval(timer);
    return connection.close();
  };
}

beforeAll(async () => {
  const rack = buildRack(lab, { name: "r1", hosts: 3, linkBitsPerSecond: 100e6 });
  plane = await startControlPlane(lab, { config: { recorder: { summary: "2s" } } });
  const agents = await plane.startAgents(rack.hosts);
  [stepped, restarted, stalled] = agents;
  // tcpdump shows an offload packet with one set of headers, so here every packet is one frame.
  rack.remote.ip("link set eth0 gso_max_segs 1");
  const pattern = { bytes: 84_000, flows: 10, everyMs: 100 };
  const job = await startWorkload({ task: slurmJob(1, "job"), hosts: rack.hosts, from: rack.remote, ...pattern });
  const tcpdumps = await Promise.all(
    rack.hosts.flatMap((host) => [startTcpdump(host, "in"), startTcpdump(host, "out")]),
  );
  atMs.start = Date.now();
  await untilRecorded(plane, ["r1"]);
  await until(atMs.start + 2500);

  const stopAsking = await keepAsking(stepped, atMs.start + 100);
  atMs.trouble = Date.now();
  stalled.process.child.kill("SIGSTOP");
  await restarted.process.stop();
  restarted.restart();
  // An agent that asked between the two chronyds would rightly have no bound at all.
  stepped.process.child.kill("SIGSTOP");
  await stepped.chronyd.stop();
  await untilSettled(stepped.host, startTimeClient(stepped.host, TIME_SERVER_ADDRESS, -STEP_US));
  stepped.process.child.kill("SIGCONT");
  await restarted.process.printed(/the recorder is running/);
  atMs.restarted = Date.now();
  await until(atMs.trouble + STALL_MS);
  await stopAsking();
  readsInStall = stepped.process.stderr().match(/look\d+/g)?.length;
  stalled.process.child.kill("SIGCONT");
  atMs.resumed = Date.now();
  // An armed window makes its agent ask chrony again.
  fine = await plane.capture("r1", { intervalUs: 100, buckets: 5000 });
  await until(Date.now() + 3000);
  atMs.end = Date.now();
  await job.stop();
  const all = await Promise.all(tcpdumps.map((tcpdump) => tcpdump.stop()));
  frames = Object.fromEntries(
    rack.hosts.map(({ name }, at) => [name, { ingressBytes: all[2 * at], egressBytes: all[2 * at + 1] }]),
  );
});

test("a past window equals tcpdump's series, on a host whose agent has since restarted or stalled too", async () => {
  const report = await lookBack(atMs.start, atMs.trouble - 100);
  expect(report).toMatchObject({ status: "complete", cause: { kind: "request", past: true } });
  for (const agent of [stepped, restarted, stalled]) expectBoth(report, agent);
  const job = report.tasks.find(({ task }) => task === "slurm:1");
  expect(job.ingressBytes / sum(report.ports.map(({ totals }) => totals.ingressBytes))).toBeGreaterThan(0.999);
});

test("it does across the ring's wrap, through a run of looks back, and at a longer interval", async () => {
  expect(readsInStall).toBeGreaterThan(STALL_MS / 500);
  expectBoth(await lookBack(atMs.trouble - 100, atMs.trouble + STALL_MS), stepped);
  expectBoth(await lookBack(atMs.trouble - 100, atMs.trouble + STALL_MS, 5), stepped);
});

test("it does after a restart, and for the first seconds of a stall", async () => {
  expectBoth(await lookBack(atMs.restarted + 100, atMs.restarted + 2100), restarted);
  expectBoth(await lookBack(atMs.trouble - 1000, atMs.trouble + 4000), stalled);
});

test("it does across a step of the clock, under a bound that covers the step, and after it", async () => {
  const across = await lookBack(atMs.trouble - 100, atMs.end, 2);
  const { clock } = portOf(across, stepped.host);
  expect(clock.status).toBe("stepped");
  expect(clock.errorUs).toBeGreaterThanOrEqual(STEP_US);
  expectBoth(across, stepped);

  const after = await lookBack(atMs.end - 2500, atMs.end);
  expect(portOf(after, stepped.host).clock.errorUs).toBeLessThan(STEP_US / 10);
  expectBoth(after, stepped, STEP_US);
});

test("a window at 100 µs is sampled beside the recording", () => {
  expect(fine.status, fine.ports.map(({ reason }) => reason).join()).toBe("complete");
  const port = portOf(fine, restarted.host);
  const fromUs = parseTimeUs(fine.start);
  const within = (marginUs) =>
    frames[port.host].ingressBytes.filter(
      ({ timeUs }) => timeUs >= fromUs - marginUs && timeUs < fromUs + 500_000 + marginUs,
    );
  const [least, most] = [-400, 400].map((marginUs) => sum(within(marginUs).map(({ bytes }) => bytes)));
  expect(least).toBeGreaterThan(0);
  expect(port.totals.ingressBytes).toBeGreaterThanOrEqual(least);
  expect(port.totals.ingressBytes).toBeLessThanOrEqual(most);
});

test("a gap is missing by name, with the times that are held", async () => {
  const held = "It holds 20\\S+ to 20\\S+, 20\\S+ to 20";
  const report = await lookBack(atMs.trouble - 200, atMs.resumed);
  expect(report.status).toBe("partial");
  for (const [{ host }, why] of [
    [restarted, "was not running"],
    [stalled, "was stalled"],
  ]) {
    measured(host.name, portOf(report, host).reason);
    expect(portOf(report, host)).toMatchObject({
      status: "missing",
      reasonCode: "not-recorded",
      reason: expect.stringMatching(`${why}.*${held}`),
    });
  }
  const before = await lookBack(atMs.start - 600_000, atMs.start - 599_000);
  expect(portOf(before, stepped.host).reason).toContain("before all that it keeps");
});

test("a link that went down is in the window of that moment", async () => {
  // So that no drain falls inside the window, however slow `ip` is.
  stalled.process.child.kill("SIGSTOP");
  await until(Date.now() + 50);
  const downMs = Date.now();
  stalled.host.ip("link set eth0 down", "link set eth0 up");
  const upMs = Date.now();
  await until(upMs + 50);
  stalled.process.child.kill("SIGCONT");
  const linkDown = async (fromMs, toMs) => portOf(await lookBack(fromMs, toMs), stalled.host).linkDown;
  expect([await linkDown(downMs, upMs + 1), await linkDown(atMs.end - 100, atMs.end)]).toEqual([true, undefined]);
});

test("a pause detaches it, and a resume starts it again", async () => {
  const hooks = () => stepped.process.stderr().match(/the recorder (is running|has stopped)/g);
  await plane.client.control("pause", { reason: "a test" });
  await waitFor("the recorder to stop", () => hooks().length === 2);
  const pausedMs = Date.now();
  await plane.client.control("resume", {});
  await waitFor("the recorder to start", () => hooks().length === 3);
  await until(pausedMs + 700);
  expect(portOf(await lookBack(pausedMs - 300, pausedMs + 300), stepped.host).reason).toContain("sampling was paused");
});
