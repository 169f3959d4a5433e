// Single episodes of loss at random times, judged by the switch's drop counter. `npm run test:episodes` runs 100.
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseTimeUs } from "../../base/units.ts";
import { Random } from "../synthetic/random.ts";
import { startControlPlane, untilRecorded } from "./control-plane.ts";
import { measured, portOf, sum } from "./figures.fixture.ts";
import { openLab } from "./lab.ts";
import { buildRack, joinRacks } from "./rack.ts";
import { shareBuffer, totalDrops } from "./shared-buffer.ts";
import { slurmJob, systemdService } from "./tasks.ts";
import { startWorkload } from "./traffic.ts";
import { waitFor } from "./wait.ts";

const EPISODES = Number(process.env.EPISODES || 4);
const QUIET_MS = 1000 * Number(process.env.QUIET_SECONDS || 3);
const THRESHOLD = 10;
/** An episode's capture reaches a second each way, and its repairs may lose packets too. */
const APART_MS = 2200;
const GIVE_UP_MS = 20_000;

const lab = openLab();
afterAll(() => lab.close());

const events = [];
let plane, buffer, web, batch, pairs;
const drops = async () => totalDrops(await buffer.counters());

beforeAll(async () => {
  web = buildRack(lab, { name: "web", hosts: 2, linkBitsPerSecond: 50e6 });
  batch = buildRack(lab, { name: "batch", hosts: 1, number: 2 });
  joinRacks(web, batch);
  const config = { recorder: { cooldown: "0s", budget: 1000 } };
  [buffer, plane] = await Promise.all([shareBuffer(web, { bufferBytes: 200_000 }), startControlPlane(lab, { config })]);
  await plane.startAgents([...web.hosts, ...batch.hosts]);
  plane.client.subscribeReports(({ data }) => events.push({ ...data, heardMs: Date.now() }));
  // Each host has a task with idle flows and one with busy ones, and all four senders share a host.
  pairs = await Promise.all(
    [0, 1, 2, 3].map(async (at) => {
      const [host, busy] = [web.hosts[at >> 1], at % 2 === 1];
      const tasks = { task: systemdService(`shop${at}`), sentBy: slurmJob(100 + at, `job${at}`) };
      const pattern = { flows: 40, bytes: 40 * 300, ...(busy && { everyMs: 20 }) };
      const workload = await startWorkload({ ...tasks, hosts: [host], from: batch.hosts[0], ...pattern });
      return { host, busy, workload, victim: `systemd:shop${at}.service`, sender: `slurm:${100 + at}` };
    }),
  );
  await untilRecorded(plane, ["web", "batch"]);
});

const triggered = () => events.filter(({ cause }) => cause.kind === "trigger");

test("busy time with no loss triggers nothing", { timeout: QUIET_MS + 60_000 }, async () => {
  // Bursts at line rate that the queue holds.
  const bursts = { task: systemdService("bulk"), hosts: web.hosts, bytes: 28_000, flows: 4, everyMs: 12, staggerMs: 6 };
  const bulk = await startWorkload({ ...bursts, from: web.remote });
  await delay(QUIET_MS);
  const { sentBytes } = await bulk.sender.pause();
  measured("Mbit/s to each host with no loss", (sentBytes * 8) / web.hosts.length / QUIET_MS / 1000);
  await untilRecorded(plane, ["web"]);
  expect(await drops()).toBe(0);
  expect(triggered()).toEqual([]);
});

test("single episodes are captured, with their victim and sender", {
  timeout: 60_000 + EPISODES * 30_000,
}, async () => {
  const random = new Random(12);
  const results = [];
  while (results.length < EPISODES) {
    const pair = pairs[results.length % pairs.length];
    const before = await drops();
    const startMs = Date.now();
    await pair.workload.burst(40 * 1400 * (4 + Math.floor(random.next() * 5)));
    const ours = ({ cause }) => Math.abs(parseTimeUs(cause.at) / 1000 - startMs) < 1000;
    await delay(APART_MS + random.next() * 500);
    const dropped = (await drops()) - before;
    // TCP may have held back enough, and then there was no episode.
    if (dropped < THRESHOLD) continue;
    const first = await waitFor("a report", () => triggered().find(ours), GIVE_UP_MS).catch(() => undefined);
    const report = first && (await plane.client.waitForReport(first.captureId));
    const [victim] = report?.tasks.toSorted((a, b) => b.lostPackets - a.lostPackets) ?? [];
    const named = victim?.task === pair.victim && victim.peers.every(({ task }) => task === pair.sender);
    const lost = report && portOf(report, pair.host).loss.packets;
    const captures = new Set(
      triggered()
        .filter(ours)
        .map(({ captureId }) => captureId),
    ).size;
    results.push({ busy: pair.busy, dropped, lost, captures, named, afterMs: first?.heardMs - startMs });
  }
  const captured = results.filter(({ captures }) => captures > 0);
  const named = results.filter((result) => result.named);
  const delays = captured.map(({ afterMs }) => afterMs).sort((a, b) => a - b);
  measured("episodes, captured, and rightly named", `${results.length} ${captured.length} ${named.length}`);
  measured("ms from the burst to the report: median, most", `${delays[delays.length >> 1]} ${delays.at(-1)}`);
  measured(
    "packets lost / dropped",
    `${sum(captured.map(({ lost }) => lost))} / ${sum(captured.map(({ dropped }) => dropped))}`,
  );
  const wrong = JSON.stringify(results.filter((result) => !result.named || result.captures !== 1));
  expect(captured.length, wrong).toBeGreaterThanOrEqual(0.99 * EPISODES);
  expect(named.length, wrong).toBeGreaterThanOrEqual(0.95 * EPISODES);
  expect(
    captured.every(({ captures }) => captures === 1),
    wrong,
  ).toBe(true);
});
