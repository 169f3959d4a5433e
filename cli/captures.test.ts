import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { formatTime, parseTimeUs } from "../base/units.ts";
import { hunt, missedInWords } from "../client/hunt.ts";
import { readConfig } from "../config/file.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { launch, startRig, until } from "../testing/rack.fixture.ts";
import { openStore } from "../transport/streams.ts";

const SHORT = ["--buckets", "50"];
const RACK = "Rack.机 1";
let rig;
let hosts;

beforeAll(async () => {
  rig = await startRig();
  hosts = await Promise.all(["a.example.com", "B", "хост"].map((host) => rig.addHost(host, RACK)));
});
afterAll(() => rig.stop());

test("a capture is reported, published, listed and shown again", async () => {
  const watch = rig.start("watch", "--json");
  await until(() => expect(watch.output.stderr).toContain("Watching"));
  const run = await rig.run("capture", RACK, ...SHORT, "--json");
  const [report] = run.rows();
  expect(run.status).toBe(0);
  expect(run.stderr).toContain(RACK);
  expect(report).toMatchObject({ rack: RACK, status: "complete", revision: 1, contention: { max: 3 } });
  expect(report.tasks[0]).toMatchObject({ task: "slurm:7", contendedBytes: 3 * 3 * 120_000 });
  expect(parseTimeUs(report.start) % 1000).toBe(0);

  await until(() => expect(watch.rows()).toHaveLength(1));
  const { bursts, ...summary } = report;
  expect(bursts).toHaveLength(3);
  expect(watch.rows()[0]).toMatchObject({ specversion: "1.0", id: `${report.captureId}:1`, data: summary });
  expect((await rig.run("show", report.captureId, "--json")).rows()).toEqual([report]);
  expect((await rig.run("show", report.captureId)).stdout).toContain("slurm:7");
  expect((await rig.run("captures", "--rack", RACK, "--since", "1h", "--json")).rows()).toMatchObject([
    { captureId: report.captureId, status: "complete", sampledHosts: 3 },
  ]);
  const events = (await rig.run("show", report.captureId, "--events", "--json")).rows().map(({ type }) => type);
  expect(events.filter((type) => type === "capture.delivered")).toHaveLength(3);
  expect([events[0], events.at(-1)]).toEqual(["capture.requested", "capture.published"]);
  expect((await watch.stop()).status).toBe(0);
});

test("requests for one rack queue, in order and with no overlap", async () => {
  const requests = [];
  for (let i = 0; i < 3; i++) requests.push(await rig.client.requestCapture({ rack: RACK, buckets: 200 }));
  const reports = await Promise.all(requests.map(({ captureId }) => rig.client.waitForReport(captureId)));
  const starts = reports.map(({ start }) => parseTimeUs(start));
  expect(reports.map(({ status }) => status)).toEqual(["complete", "complete", "complete"]);
  expect(Math.min(starts[1] - starts[0], starts[2] - starts[1])).toBeGreaterThanOrEqual(200_000);
});

test("a chosen start is kept, and holds the rack", async () => {
  const request = { host: "B", buckets: 50, startUs: Date.now() * 1000 + 2_000_123 };
  const { captureId } = await rig.client.requestCapture(request);
  await expect(rig.client.requestCapture(request)).rejects.toMatchObject({ code: "rack-busy" });
  expect((await rig.client.waitForReport(captureId)).start).toBe(formatTime(request.startUs));
});

test("a repeated key gives the same capture", async () => {
  const ask = () => rig.client.capture({ rack: RACK, buckets: 50, key: "ticket 12" });
  const [first, second] = await Promise.all([ask(), ask()]);
  expect([second, await ask()]).toEqual([first, first]);
});

test("a late sample set makes a second revision, and its repeat no third", async () => {
  hosts[1].holding = true;
  const first = await rig.client.capture({ rack: RACK, buckets: 50 });
  hosts[1].holding = false;
  expect(first).toMatchObject({ status: "partial", contention: { max: 2 } });
  expect(first.ports.find(({ host }) => host === "B")).toMatchObject({ status: "missing", reasonCode: "no-delivery" });
  const { captureId } = first;
  const confirms = () =>
    hosts[1].commands.filter((command) => command.type === "confirm" && command.captureId === captureId);
  hosts[1].deliver(hosts[1].held[0]);
  await until(async () => expect((await rig.client.report(captureId)).revision).toBe(2));
  hosts[1].deliver(hosts[1].held[0]);
  await until(() => expect(confirms()).toHaveLength(2));
  expect(await rig.client.report(captureId)).toMatchObject({ revision: 2, status: "complete", contention: { max: 3 } });
  expect((await rig.client.captures()).filter((row) => row.captureId === captureId)).toMatchObject([{ revision: 2 }]);
});

test("--until loss repeats windows until that host loses packets, and --lossy finds the capture", async () => {
  hosts[0].lossy = true;
  const hunting = rig.start("capture", "--host", "B", "--for", "10m", "--until", "loss", ...SHORT, "--json");
  await until(() => expect(hunting.output.stderr).toContain("Window 2"));
  hosts[0].lossy = false;
  hosts[1].lossy = true;
  const [report, ...more] = (await hunting.ended).rows();
  hosts[1].lossy = false;
  expect(more).toEqual([]);
  expect(report.bursts.filter(({ lossy }) => lossy).map(({ host }) => host)).toEqual(["B"]);
  const lossy = (await rig.run("captures", "--lossy", "--json")).rows();
  expect(lossy[0].captureId).toBe(report.captureId);
  expect(lossy.every(({ lossyBursts }) => lossyBursts === 1)).toBe(true);
  expect(lossy.length).toBeLessThan((await rig.client.captures()).length);
});

test("a hunt says why its host was not sampled", async () => {
  const { sample } = hosts[1];
  onTestFinished(() => Object.assign(hosts[1], { sample, refusal: undefined }));
  hosts[1].sample = (set) => {
    hosts[1].refusal = { reasonCode: "duty-cycle", reason: "It has sampled enough." };
    return set;
  };
  // The hunt's time is up after two windows, however long they take.
  let windows = 0;
  const { clock } = rig.client;
  const client = Object.create(rig.client, { clock: { value: { ...clock, monotonicMs: () => windows } } });
  const outcome = await hunt(
    client,
    { host: "B", buckets: 50 },
    { forUs: 2000, until: "loss", onReport: () => windows++ },
  );
  expect(missedInWords(outcome, "B")).toBe("B was not sampled in 1 more. It has sampled enough.");
});

test("malformed messages are logged and counted, and stop nothing", async () => {
  const junk = [SUBJECTS.fromAgent("B"), SUBJECTS.samples("B"), SUBJECTS.control, SUBJECTS.reports("r"), SUBJECTS.log];
  for (const subject of junk) rig.bus.publish(subject, Buffer.from('{"type":'));
  const counted = () =>
    [...rig.coordinator.output.stderr.matchAll(/"subject":"([^"]+)","count":\d+/g)].map(([, subject]) => subject);
  await until(() => expect(new Set(counted())).toEqual(new Set(junk)));
  expect((await rig.client.capture({ rack: RACK, buckets: 50 })).status).toBe("complete");
});

test("a deleted or damaged read model loses nothing", async () => {
  const before = await rig.client.captures();
  const fleet = await rig.client.reports("fleet", {});
  expect(fleet.captures).toBe(before.length);
  const damage = () => {
    rmSync(join(rig.stateDir, "read-model.duckdb.wal"), { force: true });
    writeFileSync(join(rig.stateDir, "read-model.duckdb"), "not a database".repeat(2000));
  };
  const file = join(rig.stateDir, "read-model.duckdb");
  // These two still open, and fail only when the tables are read.
  const halve = () => truncateSync(file, statSync(file).size >> 1);
  const flipBits = () =>
    writeFileSync(
      file,
      readFileSync(file).map((byte, at) => (at > 270_000 && at % 65_537 === 0 ? byte ^ 1 : byte)),
    );
  for (const harm of [() => rmSync(rig.stateDir, { recursive: true }), damage, halve, flipBits]) {
    expect((await rig.coordinator.stop()).status).toBe(0);
    harm();
    await rig.startCoordinator();
    expect(await rig.client.captures()).toEqual(before);
  }
  expect((await rig.client.reports("fleet", {})).bursts).toEqual(fleet.bursts);
});

test("a capture can be cancelled while it waits, but not once it is over", async () => {
  const { captureId } = await rig.client.requestCapture({ rack: RACK, startUs: (Date.now() + 3600_000) * 1000 });
  expect((await rig.run("captures", "cancel", captureId)).status).toBe(0);
  const { status, ports } = await rig.client.waitForReport(captureId);
  expect([status, ports[0].reasonCode]).toEqual(["failed", "cancelled"]);
  expect(await rig.run("captures", "cancel", captureId)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("neither"),
  });
});

test("a report outlives its sample sets", async () => {
  const report = await rig.client.capture({ rack: RACK, buckets: 50 });
  const { samples } = await openStore(rig.client.connection, readConfig(undefined));
  await rig.coordinator.stop();
  await samples.trim((await samples.bounds()).last + 1);
  await rig.startCoordinator();
  expect(await rig.client.report(report.captureId)).toEqual({ ...report, bursts: [], samplesExpired: true });
  expect((await rig.run("show", report.captureId)).status).toBe(0);
});

test.each([
  [["capture", "Rack.机 2"], 1, /no rack named "Rack.机 2".*\nDid you mean "Rack.机 1"/],
  [["capture", "--host", "C"], 1, /no host named "C"/],
  [["capture"], 2, /Name a rack/],
  [["capture", RACK, "--interval", "50us"], 2, /out of range.*\n.*100us to 10ms/],
  [["capture", RACK, "--interval", "10ms", "--buckets", "9000"], 2, /too long/],
  [["capture", RACK, "--at", "2020-01-01T00:00:00Z"], 2, /in the past.*\n.*a start in the future.*`recorder`/],
  [["show", "nothing"], 1, /no capture nothing.*\n.*rackscope captures/],
  [["hosts", "--server", "nats://user:secret@127.0.0.1:1"], 1, /NATS at nats:\/\/127.0.0.1:1.*\n.*rackscope up/],
])("%j says what is wrong and what to do", async (args, status, message) => {
  const run = await launch(args, { NATS_URL: rig.server.url }).ended;
  expect(run).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(message) });
  expect(run.stderr.trimEnd().split("\n")).toHaveLength(2);
});

test("a rack's queue has a limit", async () => {
  const ask = (i) => rig.client.requestCapture({ rack: RACK, startUs: Date.now() * 1000 + (i + 1) * 600e6 });
  for (let i = 0; i < 16; i++) await ask(i);
  await expect(ask(16)).rejects.toMatchObject({ code: "queue-full" });
});

test("a blank variable is as good as none", async () => {
  const run = await launch(["hosts", "--json"], {
    NATS_URL: rig.server.url,
    RACKSCOPE_CREDS: " ",
    RACKSCOPE_SERVER: "",
  }).ended;
  expect(run.rows()).toHaveLength(3);
});
