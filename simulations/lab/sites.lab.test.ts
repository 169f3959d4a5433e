import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { parseTimeUs } from "../../base/units.ts";
import { rackscope } from "../../testing/command.fixture.ts";
import { measured } from "./figures.fixture.ts";
import { openLab } from "./lab.ts";
import { queueCounters } from "./link.ts";
import { buildSites, LINK } from "./sites.ts";
import { startWebClient, startWebServer } from "./sites-web.ts";
import { slurmJob, systemdService } from "./tasks.ts";
import { startWorker } from "./traffic.ts";

test("mystery-traffic names the web server first, and shows the host with no agent as unexplained", async () => {
  const { status, stdout, stderr } = await rackscope(["demo", "--scenario", "mystery-traffic", "--json"]);
  expect(status, stderr).toBe(0);
  const rows = stdout.trim().split("\n").map(JSON.parse);
  const [{ link, gaps }, { unmonitoredBytes, event }] = rows.splice(-2);
  const culprit = { user: "nobody", program: expect.stringContaining("share.js") };
  expect(rows[0]).toMatchObject({ ...culprit, measuredAt: "new-york" });
  expect(event.data.top[0]).toMatchObject(culprit);
  const sent = rows.filter(({ toSite }) => toSite === "chicago").map(({ user, task }) => `${user} ${task}`);
  const told = ["research slurm:4127", "ci k8s:build/runner", "daemon systemd:cache.service"];
  expect(sent).toEqual(expect.arrayContaining([...told, "root systemd:rackscope-agent.service"]));

  const [{ routerBytes, unexplainedBytes }] = link.directions;
  const error = Math.abs(unexplainedBytes - unmonitoredBytes) / routerBytes;
  measured("unexplained less the last host's bytes, as a share of the link's", error);
  expect(gaps).toEqual([]);
  expect(unmonitoredBytes / routerBytes).toBeGreaterThan(0.04);
  expect(error).toBeLessThan(0.02);
});

describe("with an agent on every host", () => {
  const PAYLOAD_BYTES = 20;
  const UDP_HEADER_BYTES = 14 + 20 + 8;
  let lab, sites, near, far, agent;

  beforeAll(async () => {
    lab = openLab();
    sites = await buildSites(lab, { chicagoHosts: 1, newYorkHosts: 1, linkBitsPerSecond: 100e6 });
    [[near], [far]] = [sites.newYork.hosts, sites.chicago.hosts];
    [agent] = await sites.startAgents([near, far]);
  });
  afterAll(() => lab?.close());

  async function expectExplained(what, traffic) {
    const { link, series } = await sites.ask("usage", {
      link: LINK,
      series: "task",
      ...(await sites.observe(traffic)),
    });
    expect(queueCounters(sites.wan).droppedPackets).toBe(0);
    for (const { routerBytes, attributedBytes, toSites } of link.directions) {
      measured(`${what} to ${toSites}: attributed / router`, attributedBytes / routerBytes);
      expect(attributedBytes / routerBytes, JSON.stringify({ link, series })).toBeGreaterThan(0.99);
      expect(attributedBytes / routerBytes, JSON.stringify({ link, series })).toBeLessThan(1.01);
    }
  }

  /** Resolves to a function that sends small packets while `meanwhile` runs, and gives the payload sent so far. */
  async function smallPackets(from, to, task, protocol, address = to.address) {
    const sender = startWorker(from, task);
    const port = await startWorker(to, task).receive({ protocol });
    await sender.totals();
    return async (meanwhile) => {
      await sender.send({ to: [{ address, port }], protocol, bytes: 8 * PAYLOAD_BYTES, flows: 8, everyMs: 4 });
      await meanwhile();
      return (await sender.pause()).sentBytes;
    };
  }

  test("the ledger explains 99 to 101% of the router's counter for bulk TCP", async () => {
    const download = async (from, to) => {
      const [url, fetch] = await Promise.all([
        startWebServer(from, "serve.js", systemdService("web")),
        startWebClient(to, "fetch.js", systemdService("fetch")),
      ]);
      return () => fetch([{ url: `${url}/2000000`, flows: 2, everyMs: 0 }], 1500);
    };
    const bothWays = await Promise.all([download(near, far), download(far, near)]);
    await expectExplained("bulk TCP", () => Promise.all(bothWays.map((run) => run())));
  });

  test("and for small packets", async () => {
    const senders = await Promise.all([
      smallPackets(near, far, systemdService("udp"), "udp"),
      smallPackets(far, near, systemdService("tcp"), "tcp", near.address6),
    ]);
    await expectExplained("small packets", () => Promise.all(senders.map((send) => send(() => delay(2500)))));
  });

  // Periods that are sent again may arrive after newer ones.
  const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 250 });
  const route = (verb) => near.ip(`route ${verb} blackhole ${sites.chicago.remote.address}/32`);
  const onWire = (payloadBytes) => (payloadBytes / PAYLOAD_BYTES) * (PAYLOAD_BYTES + UDP_HEADER_BYTES);
  const usageOf = (task, range) => sites.ask("usage", { by: [], task, site: "new-york", ...range });

  test("an agent that is cut off, and a coordinator that is killed, lose and double nothing", async () => {
    const send = await smallPackets(near, far, slurmJob(1, "copy"), "udp");
    let payloadBytes;
    const range = await sites.observe(async () => {
      payloadBytes = await send(async () => {
        route("add");
        await sites.coordinator.process.stop("SIGKILL");
        sites.coordinator.restart();
        await delay(3000);
        route("delete");
      });
    });
    await eventually(async () => {
      expect(await usageOf("slurm:1", range)).toMatchObject({ rows: [{ bytes: onWire(payloadBytes) }], gaps: [] });
    });
    expect((await sites.ask("usage", { link: LINK, ...range })).link.routerGaps).toEqual([]);
  });

  test("kill -9 of an agent loses only the open period, and the gap is shown", async () => {
    const send = await smallPackets(near, far, slurmJob(2, "copy"), "udp");
    const sinceUs = Date.now() * 1000;
    // Cut off, so that these periods are only in its spool.
    route("add");
    const payloadBytes = await send(() => delay(500));
    // Midway through the period after the one that holds the last packet.
    await delay(1600 - (Date.now() % 1000) + (Date.now() % 1000 > 900 ? 1000 : 0));
    const killedUs = Date.now() * 1000;
    await agent.process.stop("SIGKILL");
    route("delete");
    agent.restart();
    await eventually(async () => {
      const usage = await usageOf("slurm:2", { sinceUs });
      expect(usage).toMatchObject({
        rows: [{ bytes: onWire(payloadBytes) }],
        gaps: [{ host: near.name, kind: "missing" }],
      });
      expect(parseTimeUs(usage.gaps[0].since)).toBeGreaterThanOrEqual(killedUs - 1_000_000);
    });
  });
});
