import { afterAll, expect, test } from "vitest";
import { parseTimeUs } from "../../base/units.ts";
import { startControlPlane } from "./control-plane.ts";
import { measured, portOf, sum } from "./figures.fixture.ts";
import { openLab } from "./lab.ts";
import { buildRack } from "./rack.ts";
import { systemdService } from "./tasks.ts";
import { startTcpdump } from "./tcpdump.fixture.ts";
import { startWorkload } from "./traffic.ts";

const lab = openLab();
afterAll(() => lab.close());

test("with 40 flows from three addresses, each sender's share of a burst is tcpdump's", async () => {
  const rack = buildRack(lab, { name: "r1", hosts: 3, linkBitsPerSecond: 50e6 });
  const [receiver, second, third] = rack.hosts;
  const plane = await startControlPlane(lab);
  await plane.startAgents([receiver, second]);
  for (const [from, flows] of [
    [rack.remote, 20],
    [second, 12],
    [third, 8],
  ]) {
    const tasks = { task: systemdService("reduce"), sentBy: systemdService("map") };
    await startWorkload({ ...tasks, hosts: [receiver], from, flows, bytes: flows * 7000, everyMs: 200 });
  }
  const tcpdump = await startTcpdump(receiver, "in");
  const report = await plane.capture(rack.name, { intervalUs: 4000, buckets: 500 });
  const frames = await tcpdump.stop();

  const bursts = report.bursts.filter(({ host, bytes }) => host === receiver.name && bytes > 200_000);
  expect(bursts.length).toBeGreaterThan(4);
  const errors = bursts.flatMap(({ startBucket, lengthBuckets, senders, bytes }) => {
    const fromUs = parseTimeUs(report.start) + startBucket * 4000;
    const own = frames.filter(({ timeUs }) => timeUs >= fromUs && timeUs < fromUs + lengthBuckets * 4000);
    const seen = (address) => sum(own.filter(({ source }) => !address || source === address).map(({ bytes }) => bytes));
    return [rack.remote, second, third].map(({ address }) =>
      Math.abs((senders.find((one) => one.address === address)?.bytes ?? 0) / bytes - seen(address) / seen()),
    );
  });
  measured("the largest error in a sender's share of a burst, in points", 100 * Math.max(...errors));
  expect(Math.max(...errors)).toBeLessThan(0.05);

  const reduce = report.tasks.find(({ task }) => task === "systemd:reduce.service");
  expect(reduce.peers).toMatchObject([
    { address: rack.remote.address, host: null, task: null },
    { address: second.address, host: second.name, rack: "r1", task: "systemd:map.service" },
    { address: third.address, host: null, task: null },
  ]);
  for (const key of ["ingressBytes", "egressBytes"]) {
    const ports = sum([receiver, second].map((host) => portOf(report, host).totals[key]));
    expect(sum(report.tasks.map((task) => task[key])), key).toBe(ports);
  }
});
