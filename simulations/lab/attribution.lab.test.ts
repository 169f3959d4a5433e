// Each case has a host to itself, so its port's counters are the truth about its task. One window holds them all.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { makeCgroup, removeCgroup } from "./cgroup.ts";
import { MANAGEMENT_ADDRESS, startControlPlane } from "./control-plane.ts";
import { measured, portOf, sum } from "./figures.fixture.ts";
import { NAMESPACES, openLab } from "./lab.ts";
import { addLink } from "./link.ts";
import { addNamespace } from "./namespace.ts";
import { buildRack } from "./rack.ts";
import { systemdService } from "./tasks.ts";
import { startWorker } from "./traffic.ts";
import { captureDuring, transfer } from "./window.fixture.ts";

const PATTERN = { bytes: 56_000, everyMs: 20 };
const CONTAINER_ID = "5f1c".repeat(16);
const MANY = 300;

let lab;
let rack;
let plane;
let report;
const hosts = {};

/** Gets a task ready to exchange traffic with the remote in both directions, and gives the step that does it. */
async function exchange(host, task, { family = "address", protocol = "tcp", on = host } = {}) {
  const [near, far] = [startWorker(on, task), startWorker(rack.remote)];
  const [nearPort, farPort] = await Promise.all([near.receive({ protocol }), far.receive({ protocol })]);
  const order = (machine, port) => ({ ...PATTERN, protocol, to: [{ address: machine[family], port }] });
  return () => transfer([near, far], [near, far], [order(rack.remote, farPort), order(host, nearPort)]);
}

const SENDFILE = `import socket, sys
with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as peer:
    peer.sendfile(open(sys.argv[3], "rb"))
    peer.shutdown(socket.SHUT_WR)
    peer.recv(1)`;

/** Each is prepared before the agents start, so every listening socket is older than its agent. */
const CASES = {
  tcp4: (host) => exchange(host, systemdService("tcp4")),
  tcp6: (host) => exchange(host, systemdService("tcp6"), { family: "address6" }),
  udp4: (host) => exchange(host, systemdService("udp4"), { protocol: "udp" }),
  udp6: (host) => exchange(host, systemdService("udp6"), { family: "address6", protocol: "udp" }),

  /** Its connections, too, are older than the agent. */
  async older(host) {
    const [near, far] = [startWorker(host, systemdService("older")), startWorker(rack.remote)];
    await near.send({ ...PATTERN, to: [{ address: rack.remote.address, port: await far.receive() }] });
    await far.send({ ...PATTERN, to: [{ address: host.address, port: await near.receive() }] });
    return async () => {};
  },

  /** Its cgroup and process both come and go inside the window. */
  async sendfile(host) {
    const file = join(host.folder, "payload");
    writeFileSync(file, Buffer.alloc(3_000_000));
    const port = await startWorker(rack.remote).receive();
    const { cgroup } = systemdService("sendfile");
    return async () => {
      await host.spawn(["python3", "-c", SENDFILE, rack.remote.address, `${port}`, file], { cgroup }).output();
      removeCgroup(join(host.cgroupRoot, cgroup));
    };
  },

  container(host) {
    const container = addNamespace(lab, "container");
    addLink(
      { namespace: host, name: "docker0", addresses: ["172.17.0.1/16"] },
      { namespace: container, name: "eth0", addresses: ["172.17.0.2/16"] },
    );
    container.ip("route add default via 172.17.0.1");
    host.sysctl({ "ipv4/ip_forward": 1 });
    host.run(
      ["nft", "-f", "-"],
      `table ip nat {
      chain in { type nat hook prerouting priority -100; iifname "eth0" ip protocol tcp dnat to 172.17.0.2; }
      chain out { type nat hook postrouting priority 100; oifname "eth0" masquerade; }
    }\n`,
    );
    const enter = ["nsenter", `--net=${join(NAMESPACES, container.netns)}`];
    const on = { ...host, spawn: (command, options) => host.spawn([...enter, ...command], options) };
    return exchange(host, { cgroup: `system.slice/docker-${CONTAINER_ID}.scope` }, { on });
  },

  /** Busy on loopback, on the host's own address and on the management network, but never on the sampled port. */
  async local(host) {
    const [worker, manager] = [startWorker(host, systemdService("local")), startWorker(plane.namespace)];
    const port = await worker.receive();
    const to = ["127.0.0.1", "::1", host.address, host.address6].map((address) => ({ address, port }));
    to.push({ address: MANAGEMENT_ADDRESS, port: await manager.receive() });
    const beside = await exchange(host, systemdService("beside"));
    return () => Promise.all([transfer([worker], [worker, manager], [{ ...PATTERN, to }]), beside()]);
  },

  /** A socket belongs to the cgroup that it was made in, so one process that moves about can be many tasks. */
  async many(host) {
    const cgroups = Array.from({ length: MANY }, (_, index) =>
      makeCgroup(join(host.cgroupRoot, systemdService(`many${index}`).cgroup)),
    );
    const listen = `import os, socket, sys, time
sockets = []
for index, cgroup in enumerate(sys.argv[1:]):
    with open(cgroup + "/cgroup.procs", "w") as procs: procs.write(str(os.getpid()))
    sockets.append(socket.socket(type=socket.SOCK_DGRAM))
    sockets[-1].bind(("", 20000 + index))
print("ready", flush=True)
time.sleep(600)`;
    await host.spawn(["python3", "-c", listen, ...cgroups]).printed(/ready/);
    const send = `import socket, sys
out = socket.socket(type=socket.SOCK_DGRAM)
for index in range(${MANY}): out.sendto(bytes(1000 + index), (sys.argv[1], 20000 + index))`;
    // Only a few packets may wait for ARP.
    rack.remote.run(["bash", "-c", `echo > /dev/udp/${host.address}/9`]);
    return () => rack.remote.spawn(["python3", "-c", send, host.address]).output();
  },
};

beforeAll(async () => {
  lab = openLab();
  rack = buildRack(lab, { name: "r1", hosts: Object.keys(CASES).length });
  plane = await startControlPlane(lab);
  for (const [index, name] of Object.keys(CASES).entries()) hosts[name] = rack.hosts[index];
  const steps = await Promise.all(Object.entries(CASES).map(([name, prepare]) => prepare(hosts[name])));
  await plane.startAgents(rack.hosts);
  ({ report } = await captureDuring(plane, rack, () => Promise.all(steps.map((step) => step()))));
});
afterAll(() => lab?.close());

const taskNamed = (name) => report.tasks.find(({ task }) => task.startsWith(name));

test.each([
  ["TCP over IPv4", "tcp4", "systemd:tcp4.service"],
  ["TCP over IPv6", "tcp6", "systemd:tcp6.service"],
  ["UDP over IPv4", "udp4", "systemd:udp4.service"],
  ["UDP over IPv6", "udp6", "systemd:udp6.service"],
  ["connections older than the agent", "older", "systemd:older.service"],
  ["sendfile, by a process and cgroup that are gone", "sendfile", "systemd:sendfile.service"],
  ["a container behind veth and NAT", "container", `container:${CONTAINER_ID.slice(0, 12)}`],
  ["a task beside local traffic", "local", "systemd:beside.service"],
])("%s: 99 bytes in 100 go to the right task", (title, name, taskName) => {
  const { totals } = portOf(report, hosts[name]);
  const task = taskNamed(taskName);
  expect(task?.hosts, `among ${report.tasks.slice(0, 20).map((each) => each.task)}`).toEqual([hosts[name].name]);
  const ratio = (task.ingressBytes + task.egressBytes) / (totals.ingressBytes + totals.egressBytes);
  measured(`attributed / port bytes, ${title}`, ratio);
  expect(totals.egressBytes).toBeGreaterThan(500_000);
  expect(Math.abs(task.egressBytes / totals.egressBytes - 1)).toBeLessThan(0.01);
  expect(Math.abs(ratio - 1)).toBeLessThan(0.01);
});

test("traffic that never crosses the sampled port is charged to nobody", () => {
  expect(taskNamed("systemd:local.service")).toBeUndefined();
  expect(taskNamed("systemd:rackscope-agent.service")).toBeUndefined();
  expect(taskNamed("systemd:chrony.service")).toBeUndefined();
});

test("at least 64 tasks are kept apart, each with its own bytes, and the rest fold into other", () => {
  const wireBytes = (index) => 42 + 1000 + index;
  const apart = report.tasks.filter(({ task }) => task.startsWith("systemd:many"));
  measured(`tasks kept apart, of ${MANY}`, apart.length);
  expect(apart.length).toBeGreaterThanOrEqual(64);
  for (const { task, ingressBytes } of apart) expect(ingressBytes, task).toBe(wireBytes(Number(/\d+/.exec(task)[0])));
  const all = sum(Array.from({ length: MANY }, (_, index) => wireBytes(index)));
  expect(taskNamed("other").ingressBytes).toBe(all - sum(apart.map(({ ingressBytes }) => ingressBytes)));
});
