// Loss over IPv6, counted by the account of a sender in another rack, and judged by the switch's drop counter.
import { afterAll, beforeAll, expect, test } from "vitest";
import { startControlPlane, untilRecorded } from "./control-plane.ts";
import { measured } from "./figures.fixture.ts";
import { openLab } from "./lab.ts";
import { buildRack, joinRacks } from "./rack.ts";
import { shareBuffer, totalDrops } from "./shared-buffer.ts";
import { slurmJob, systemdService } from "./tasks.ts";
import { startWorkload } from "./traffic.ts";
import { waitFor } from "./wait.ts";

const lab = openLab();
afterAll(() => lab.close());

let plane, buffer, web, batch;
const events = [];

beforeAll(async () => {
  web = buildRack(lab, { name: "web", hosts: 1, linkBitsPerSecond: 20e6 });
  batch = buildRack(lab, { name: "batch", hosts: 1, number: 2 });
  joinRacks(web, batch);
  const config = { recorder: { triggers: { loss: "off" } } };
  [buffer, plane] = await Promise.all([shareBuffer(web, { bufferBytes: 200_000 }), startControlPlane(lab, { config })]);
  await plane.startAgents([...web.hosts, ...batch.hosts]);
  plane.client.subscribeReports(({ data }) => events.push(data));
});

test.each([
  ["one packet each, which leave no hole", 150, 1],
  ["five packets each", 40, 5],
])("flows of %s", async (what, flows, packets) => {
  const hosts = web.hosts.map((host) => ({ ...host, address: host.address6 }));
  const tasks = { task: systemdService(`shop${flows}`), sentBy: slurmJob(flows, "shards") };
  const workload = await startWorkload({ ...tasks, hosts, from: batch.hosts[0], flows, bytes: 0 });
  await untilRecorded(plane, ["web", "batch"]);
  const before = totalDrops(await buffer.counters());
  const startUs = (Date.now() - 500) * 1000;
  await workload.burst(flows * packets * 1400);
  const { captureId } = await plane.client.capture({ rack: "web", startUs, buckets: 2500 });
  const dropped = totalDrops(await buffer.counters()) - before;
  const revision = (number) => events.find((event) => event.captureId === captureId && event.revision === number);
  const [{ loss }] = (await waitFor("the sender's side", () => revision(2))).ports;
  measured(
    `IPv6 flows of ${what}: dropped, seen alone, with the sender`,
    `${dropped} ${revision(1).ports[0].loss.packets} ${loss.packets}`,
  );
  expect(dropped).toBeGreaterThan(10);
  expect(revision(1).ports[0].loss.exact).toBe(false);
  expect(loss).toMatchObject({ packets: dropped, exact: true, evidence: ["sender"] });
  expect(revision(2).tasks.find(({ task }) => task === `systemd:shop${flows}.service`)).toMatchObject({
    lostPackets: dropped,
    peers: [{ rack: "batch", task: `slurm:${flows}` }],
  });
  await workload.stop();
});
