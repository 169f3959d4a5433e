// The sampler in a process of its own, so that a test can choose its namespace and rights, and kill it.

import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { sampleSetOf } from "../../dist/agent/samples.js";
import { Guests } from "../../dist/agent/tasks/guests.js";
import { silentLogger } from "../../dist/base/logger.js";
import { addon } from "../../dist/bpf/addon.js";
import { openSampler, probeKernel } from "../../dist/bpf/index.js";
import { requireLink } from "../../dist/bpf/links.js";
import { BpfObject } from "../../dist/bpf/object.js";

const samplers = new Map();
const windows = new Map();
let otherTool;

const calls = {
  probe: probeKernel,
  status: () => readFileSync("/proc/self/status", "utf8"),
  held: () => ({
    descriptors: readdirSync("/proc/self/fd").length,
    mappings: readFileSync("/proc/self/maps", "utf8").match(/bpf-map/g)?.length ?? 0,
  }),
  // Loading is slow under emulation, and reuse shows that a window leaves nothing behind for the next.
  open(options) {
    const key = JSON.stringify(options);
    if (!samplers.has(key)) samplers.set(key, openSampler(options));
    return key;
  },
  arm(key, { sites, tunnels, ...window }) {
    const sampler = samplers.get(key);
    sampler.setSites(sites);
    sampler.setDevices({ interfaces: JSON.parse(key).interfaces, tunnels });
    sampler.arm(window);
    windows.set(key, window);
  },
  /** With the sample set that an agent would make, in which a task is a cgroup's id. */
  collect(key) {
    const reading = samplers.get(key).collect();
    const { buckets, intervalUs } = windows.get(key);
    const owners = new Map();
    const name = (owner) => {
      const task = owner.kind === "overflow" ? "other" : String(owner.cgroupId ?? owner.service);
      if (!owners.has(task)) owners.set(task, owner);
      return { task, workload: task, user: null };
    };
    const ports = reading.ports.map((port) => ({ interface: port.interface, linkBitsPerSecond: 1e8, nic: null }));
    const set = sampleSetOf({ buckets, intervalUs }, ports, reading, (all) => all.map(name));
    return {
      ports: reading.ports.map(({ series, ...port }) => ({ ...port, ...series })),
      owners: set.tasks.map(({ task, ingress, egressBytes }) => ({ owner: owners.get(task), ingress, egressBytes })),
      set,
    };
  },
  /** Finds the taps and their holders once, and waits until each is followed or has refused. */
  async followTaps(key) {
    const sampler = samplers.get(key);
    const guests = new Guests(sampler, JSON.parse(key).cgroupRoot, silentLogger);
    await guests.refresh();
    guests.close();
    while (sampler.taps().some(({ isFollowed, refusal }) => !isFollowed && !refusal)) await delay(5);
  },
  taps: (key) =>
    samplers
      .get(key)
      .taps()
      .map((tap) => ({ ...tap, refusal: tap.refusal?.message })),
  record: (key) => samplers.get(key).record(process.hrtime.bigint()),
  stopRecording: (key) => samplers.get(key).stopRecording(),
  drainRecording: (key) =>
    samplers
      .get(key)
      .drainRecording(0n)
      .map(({ tick, buckets, ports, exchanges }) => {
        const owned = exchanges.flatMap(({ owner, ingress }) => (owner ? ingress.filter((_, at) => at % 2 === 1) : []));
        return { tick, buckets, ingress: ports[0].series.ingressBytes, owned };
      }),
  disarm: (key) => samplers.get(key).disarm(),
  /** On TCX, or with the priority and handle that most tools pick. */
  attachOtherTool(name, hook) {
    const { ifindex } = requireLink(name);
    otherTool = new BpfObject("other-tool", { programs: ["other_tool"] });
    const program = otherTool.program("other_tool");
    if (hook === "tcx") return addon().createLink(program, ifindex, 46, 0);
    addon().createClsact(ifindex);
    return addon().addFilter({ ifindex, point: 1, handle: 1, priority: 1 }, program);
  },
  otherToolPackets() {
    const packets = new Uint32Array(1);
    addon().readMemory(otherTool.map(".bss"), packets, 0);
    return packets[0];
  },
};

process.on("message", async ([name, ...args]) => {
  try {
    process.send({ value: await calls[name](...args) });
  } catch ({ code, message, remedy }) {
    process.send({ error: { code, message, remedy } });
  }
});
