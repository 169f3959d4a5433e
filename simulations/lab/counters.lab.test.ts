// The agents' counters against the kernel's, tshark's and the switch's own.
import { availableParallelism } from "node:os";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { startControlPlane } from "./control-plane.ts";
import { measured, portOf, sum } from "./figures.fixture.ts";
import { openLab } from "./lab.ts";
import { queueCounters, shape } from "./link.ts";
import { buildRack } from "./rack.ts";
import { shareBuffer } from "./shared-buffer.ts";
import { run } from "./system.ts";
import { startTcpdump } from "./tcpdump.fixture.ts";
import { startWorker } from "./traffic.ts";
import { captureDuring, transfer } from "./window.fixture.ts";

/** Ethernet, IPv4, and TCP with timestamps. */
const HEADER_BYTES = 66;
const FRAME_BYTES = 1514;

let lab;
let plane;
let offload;
let lossy;
const workers = [];

beforeAll(async () => {
  lab = openLab();
  plane = await startControlPlane(lab);
  offload = buildRack(lab, { name: "offload", hosts: 4 });
  lossy = buildRack(lab, { name: "lossy", hosts: 2, number: 2 });
  const switches = ["left", "left", "left", "right"];
  await Promise.all([
    plane.startAgents(offload.hosts, (_host, index) => ({ args: ["--switch", `eth0=${switches[index]}`] })),
    plane.startAgents(lossy.hosts),
  ]);
});
afterEach(() => Promise.all(workers.splice(0).map((worker) => worker.process.stop())));
afterAll(() => lab?.close());

async function workerOn(machine) {
  const worker = startWorker(machine);
  workers.push(worker);
  return { ...worker, endpoint: { address: machine.address, port: await worker.receive() } };
}

/** One sender on each of two CPUs. */
async function pinnedSenders(machine) {
  expect(availableParallelism()).toBeGreaterThanOrEqual(2);
  const allowed = run(["python3", "-c", "import os; print(*sorted(os.sched_getaffinity(0))[:2])"]).trim().split(" ");
  const senders = await Promise.all(allowed.map(() => workerOn(machine)));
  for (const [index, { process }] of senders.entries())
    run(["taskset", "-acp", allowed[index], `${process.child.pid}`]);
  return senders;
}

/** What the kernel has retransmitted on a machine's open sockets, in wire bytes. */
function kernelRetransmitBytes(machine) {
  const sockets = machine.run(["ss", "-tin", "dst", "10.0.0.0/8"]);
  const total = (pattern) => sum([...sockets.matchAll(pattern)].map((match) => Number(match[1])));
  return total(/bytes_retrans:(\d+)/g) + HEADER_BYTES * total(/ retrans:\d+\/(\d+)/g);
}

test("retransmits are within 5% of the kernel's count at the sender, and of tshark's at the receiver", async () => {
  const [from, to] = lossy.hosts;
  // tshark judges frame by frame.
  from.ip("link set eth0 gso_max_segs 1");
  shape(to.port, { bitsPerSecond: 200e6, queueBytes: 30_000 });
  const [senders, receiver, tcpdump] = await Promise.all([
    pinnedSenders(from),
    workerOn(to),
    startTcpdump(to, "inout"),
  ]);
  const order = { to: [receiver.endpoint], flows: 8, bytes: 200_000, everyMs: 20 };
  const { report } = await captureDuring(plane, lossy, () => transfer(senders, [receiver], [order, order]));
  await tcpdump.stop();

  const kernelBytes = kernelRetransmitBytes(from);
  // tshark calls a repair that comes within a round trip "out of order".
  const filter = `ip.dst == ${to.address} && tcp.len > 0 && (tcp.analysis.retransmission || tcp.analysis.out_of_order || tcp.analysis.spurious_retransmission)`;
  const lengths = run(["sh", "-c", 'tshark -n -r - -Y "$1" -T fields -e frame.len < "$0"', tcpdump.file, filter]);
  const tsharkBytes = sum(lengths.split("\n").map(Number));
  const { egressRetransmitBytes } = portOf(report, from).totals;
  const { ingressRetransmitBytes } = portOf(report, to).totals;
  measured("egress retransmits, and the kernel's", `${egressRetransmitBytes} ${kernelBytes}`);
  measured("ingress retransmits, and tshark's", `${ingressRetransmitBytes} ${tsharkBytes}`);
  expect(queueCounters(to.port).droppedPackets).toBeGreaterThan(100);
  expect(Math.abs(egressRetransmitBytes / kernelBytes - 1)).toBeLessThan(0.05);
  expect(Math.abs(ingressRetransmitBytes / tsharkBytes - 1)).toBeLessThan(0.05);
  expect(report.burstCounts.lossy).toBeGreaterThan(0);
});

test("both retransmit counts are 0 when the kernel's is", async () => {
  const [to, from] = lossy.hosts;
  // TCP probes for loss when an acknowledgement is late, even with no drops, so a stall can spoil a run.
  for (let attempt = 1; ; attempt++) {
    const [senders, receiver] = await Promise.all([pinnedSenders(from), workerOn(to)]);
    const order = { to: [receiver.endpoint], flows: 2, bytes: 6000, everyMs: 4 };
    const { report } = await captureDuring(plane, lossy, () =>
      transfer(senders, [receiver], [order, { ...order, offsetMs: 2 }]),
    );
    if (kernelRetransmitBytes(from) > 0 && attempt < 5) {
      await Promise.all(workers.splice(0).map((worker) => worker.process.stop()));
      continue;
    }
    expect(kernelRetransmitBytes(from)).toBe(0);
    expect(portOf(report, to).totals.ingressBytes).toBeGreaterThan(500_000);
    expect(portOf(report, from).totals.egressRetransmitBytes).toBe(0);
    expect(portOf(report, to).totals.ingressRetransmitBytes).toBe(0);
    return;
  }
});

test("bytes are within 0.5% of the switch port's count, with GSO and GRO on and off", async () => {
  const { hosts, remote } = offload;
  const settings = [
    ["on", "off"],
    ["off", "off"],
    ["off", "on"],
    ["on", "on"],
  ];
  remote.ip("link set eth0 gso_max_size 65536");
  offload.switch.ip("link set br0 gso_max_size 65536");
  for (const [index, [gso, gro]] of settings.entries()) {
    const { port } = hosts[index];
    port.namespace.ip(`link set ${port.name} gso_max_size 65536`);
    port.namespace.tc(`qdisc replace dev ${port.name} root tbf rate 200mbit burst 80000 limit 4000000`);
    port.namespace.run(["ethtool", "-K", port.name, "tso", gso, "gso", gso]);
    hosts[index].run(["ethtool", "-K", "eth0", "gro", gro]);
  }
  const [sender, ...receivers] = await Promise.all([remote, ...hosts].map(workerOn));
  const tcpdumps = await Promise.all(hosts.map((host) => startTcpdump(host, "in")));
  const sent = () => hosts.map(({ port }) => queueCounters(port).sentBytes);
  const { report, result } = await captureDuring(plane, offload, async () => {
    const before = sent();
    await transfer([sender], receivers, [
      { to: receivers.map(({ endpoint }) => endpoint), bytes: 1_000_000, everyMs: 50 },
    ]);
    return sent().map((bytes, index) => bytes - before[index]);
  });
  const recorded = await Promise.all(tcpdumps.map((tcpdump) => tcpdump.stop()));
  for (const [index, [gso, gro]] of settings.entries()) {
    const largestBytes = recorded[index].reduce((most, { bytes }) => Math.max(most, bytes), 0);
    const ratio = portOf(report, hosts[index]).totals.ingressBytes / result[index];
    measured(`bytes / tc's with GSO ${gso}, GRO ${gro}, packets up to ${largestBytes} B`, ratio);
    expect(largestBytes > FRAME_BYTES, "whether packets were merged").toBe(gso === "on" || gro === "on");
    expect(result[index]).toBeGreaterThan(3_000_000);
    expect(Math.abs(ratio - 1)).toBeLessThan(0.005);
  }

  // All four burst together, but only three share a switch.
  expect(report.contention.max).toBe(3);
  const alone = report.bursts.filter(({ host }) => host === hosts[3].name);
  expect(new Set(alone.map(({ maxContention }) => maxContention))).toEqual(new Set([1]));
});

test("ECN-marked bytes agree with the switch's marks", async () => {
  const buffer = await shareBuffer(lossy, { ecnBytes: 20_000 });
  const [host] = lossy.hosts;
  lossy.remote.sysctl({ "ipv4/tcp_ecn": 1 });
  const [sender, receiver] = await Promise.all([lossy.remote, host].map(workerOn));
  const order = { to: [receiver.endpoint], flows: 20, bytes: 150_000, everyMs: 20 };
  const { report } = await captureDuring(plane, lossy, () => transfer([sender], [receiver], [order]));
  const [{ markedBytes }] = await buffer.counters();
  const { ingressEcnBytes } = portOf(report, host).totals;
  measured("ECN-marked bytes, and the switch's", `${ingressEcnBytes} ${markedBytes}`);
  expect(markedBytes).toBeGreaterThan(200_000);
  expect(Math.abs(ingressEcnBytes / markedBytes - 1)).toBeLessThan(0.005);
});
