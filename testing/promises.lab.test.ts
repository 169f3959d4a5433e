// Each release's own code, built from its commit, beside today's.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { PACKAGE_ROOT } from "../base/package.ts";
import { SAMPLE_FORMAT } from "../events/samples/codec.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { hostFlags, startControlPlane, startDaemon } from "../simulations/lab/control-plane.ts";
import { openLab } from "../simulations/lab/lab.ts";
import { buildRack } from "../simulations/lab/rack.ts";
import { systemdService } from "../simulations/lab/tasks.ts";
import { startWorkload } from "../simulations/lab/traffic.ts";
import { launch, startRig, until } from "./rack.fixture.ts";

const RELEASES = readFileSync(new URL("releases.txt", import.meta.url), "utf8")
  .trim()
  .split("\n");

describe.each(RELEASES)("the release %s", (commit) => {
  const root = join(PACKAGE_ROOT, ".tools/releases", commit);
  let lab;
  let plane;
  let rack;
  const released = async (...args) => {
    const result = await launch(args, { NATS_URL: plane.url }, root).ended;
    expect(result.status, `${args[0]}: ${result.stderr}`).toBe(0);
    return result;
  };

  beforeAll(async () => {
    lab = openLab();
    const sites = { here: ["10.1.0.0/24"], there: ["10.1.255.0/24"] };
    plane = await startControlPlane(lab, { config: { sites, ledger: { period: "1s" } } });
    rack = buildRack(lab, { name: "mixed", hosts: 2 });
    const rackscope = [process.execPath, join(root, "dist/cli/main.js")];
    await plane.startAgents(rack.hosts, (_host, index) => (index === 0 ? { rackscope } : {}));
    const { hosts, remote } = rack;
    await startWorkload({ task: systemdService("web"), hosts, from: remote, bytes: 200_000, everyMs: 100 });
  });
  afterAll(() => lab?.close());

  test("its agent shares a report with today's, and its subscriber gets the event", async () => {
    const { default: entry } = JSON.parse(readFileSync(join(root, "package.json"))).exports["."];
    const library = await (await import(join(root, entry))).connect({ server: plane.url });
    onTestFinished(() => library.close());
    const events = [];
    await library.subscribeReports((event) => events.push(event));
    const report = await library.capture({ rack: rack.name, startUs: (Date.now() + 1500) * 1000 }, { series: true });
    expect(report.status).toBe("complete");
    const hosts = rack.hosts.map(({ name }) => name);
    expect(report.tasks[0]).toMatchObject({ task: "systemd:web.service", hosts });
    await until(() => expect(events).toMatchObject([{ data: { captureId: report.captureId, status: "complete" } }]));
    expect((await plane.client.hosts()).at(-1).sampleFormat).toBe(SAMPLE_FORMAT);
  });

  test("its command line works against today's coordinator", async () => {
    const [{ captureId, status }] = (await released("capture", rack.name, "--buckets", "500", "--json")).rows();
    expect(status).toMatch(/complete|partial/);
    const rows = async (...args) => (await released(...args, "--json")).rows();
    expect(await rows("hosts")).toMatchObject([{ alive: true }, { alive: true }]);
    expect(await rows("captures")).toContainEqual(expect.objectContaining({ captureId }));
    for (const args of [["show", captureId], ["show", captureId, "--events"], ["fleet"], ["advice"]]) {
      await released(...args);
    }
    const hosts = async () => (await rows("wan", "--by", "host", "--since", "10m")).map(({ host }) => host);
    await until(async () => expect(await hosts()).toEqual(expect.arrayContaining(rack.hosts.map(({ name }) => name))));
  });

  test("its command line reads the history of today's agent", async () => {
    const [host] = buildRack(lab, { name: "own", hosts: 1 }).hosts;
    plane.attach(host);
    const flags = ["--rack", "own", "--host", host.name, ...hostFlags(host), "--history-period", "1s"];
    startDaemon(host, "agent", plane.innerUrl, flags);
    const [{ captureId }] = await until(async () => {
      const runs = (await released("history", host.name, "--json")).rows();
      expect(runs).not.toEqual([]);
      return runs;
    });
    expect((await released("history", host.name, captureId, "--json")).rows()).toMatchObject([{ captureId }]);
  });

  test("what its coordinator stored opens whole, and it can take over again", async () => {
    const rig = await startRig("sites: { a: [10.1.0.0/16], b: [10.2.0.0/16] }", undefined, root);
    onTestFinished(() => rig.stop());
    await rig.addHost("h1", "r1", { lossy: true });
    await rig.addHost("h2", "r1");
    const [{ captureId }] = (await rig.run("capture", "r1", "--buckets", "100", "--json")).rows();
    const endUs = Math.floor(Date.now() / 10_000) * 10e6 - 60e6;
    const moved = { remoteSite: "b", direction: "egress", bytes: 900 };
    const rows = [{ user: "eve", program: "scp", task: "user:eve", ...moved }];
    const span = { startUs: endUs - 10e6, endUs };
    const period = { version: 1, host: "h1", rack: "r1", site: "a", ...span, rows, candidates: [] };
    rig.bus.publish(SUBJECTS.ledger("h1"), JSON.stringify({ ...period, ports: [{ ...moved, packets: 1 }] }));
    const ask = async (...args) => (await rig.run(...args, "--json")).rows();
    const stored = async () => ({
      report: await ask("show", captureId, "--series"),
      wan: (await ask("wan", "--since", "1h")).map(({ user, bytes }) => ({ user, bytes })),
      captures: (await ask("captures")).filter((row) => row.captureId === captureId),
    });
    await until(async () => expect((await stored()).wan).toContainEqual({ user: "eve", bytes: 900 }));
    const before = await stored();
    expect(before.report[0].burstCounts.lossy).toBeGreaterThan(0);
    for (const next of [PACKAGE_ROOT, root]) {
      await rig.coordinator.stop();
      rig.root = next;
      await rig.startCoordinator();
      expect(await stored()).toMatchObject(before);
      expect((await rig.run("capture", "r1", "--buckets", "100")).status).toBe(0);
    }
  });
});
