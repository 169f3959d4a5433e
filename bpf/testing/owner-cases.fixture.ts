// Whatever lies between a socket and the wire, its task gets the port's bytes, and no other task gets any.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { sum } from "../../simulations/lab/figures.fixture.ts";
import { assertNear, type Cases, PEER, type Rig } from "./rig.fixture.ts";

const SERVICE = "10.96.0.20";
const exchange = (address, port = PEER.port) => `traffic tcp ${address} ${port} 1000000 2000000`;
const datagrams = (address) => `traffic udp ${address} ${PEER.port} 1000 300`;
let pods = 0;

/** A namespace behind a routed veth of the host. */
export async function addPod(rig: Rig, mtu = 1500) {
  const pod = await rig.addNamespace();
  const [address, device] = [`10.244.${++pods}.5`, `pod${pods}`];
  rig.host.ip(
    `link add ${device} mtu ${mtu} up type veth peer name eth0 mtu ${mtu} netns ${pod.pid}`,
    `addr add 169.254.1.1/32 dev ${device}`,
    `route add ${address} dev ${device}`,
  );
  rig.host.sh("echo 1 > /proc/sys/net/ipv4/ip_forward");
  pod.ip(`addr add ${address}/32 dev eth0`, "link set eth0 up", "route add default via 169.254.1.1 dev eth0 onlink");
  return { ...pod, address };
}

/** Rules for the packets that come from one pod. */
function translate(rig: Rig, { address }, before: string, after = "") {
  const chain = (hook, rule) => `chain ${hook} { type nat hook ${hook} priority -100; ip saddr ${address} ${rule}; }`;
  rig.host.sh(`nft 'table ip pod${pods} { ${chain("prerouting", before)}; ${chain("postrouting", after)}; }'`);
}

/** Joins a pod to the far end of a tunnel, and gives that end's address. `add` makes the device on one side. */
export async function overlay(rig: Rig, device: string, add: (side, own: string, far: string) => void) {
  const pod = await addPod(rig, 1400);
  const far = `10.245.${pods}.5`;
  add(rig.host, "10.9.0.1", PEER.v4);
  add(rig.peer, PEER.v4, "10.9.0.1");
  rig.host.ip(
    `link set ${device} mtu 1400 up`,
    `addr add 10.245.${pods}.1/32 dev ${device}`,
    `route add ${far} dev ${device}`,
  );
  rig.peer.ip(`link set ${device} mtu 1400 up`, `addr add ${far}/32 dev ${device}`);
  rig.peer.ip(`route add ${pod.address} via 10.245.${pods}.1 dev ${device} onlink`);
  return () => pod.sh(rig.inCgroup("pod", `sh -c '${exchange(far)}; ${datagrams(far)}'`));
}

/** Each sets a path up, and gives what sends the traffic of the cgroup `pod` along it. */
export const PATHS = {
  async "a Service address that leads to another host, with random masquerading"(rig: Rig) {
    const pod = await addPod(rig);
    translate(rig, pod, `ip daddr ${SERVICE} dnat to ${PEER.v4}`, "masquerade fully-random");
    return () => pod.sh(rig.inCgroup("pod", `sh -c '${exchange(SERVICE)}; ${datagrams(SERVICE)}'`));
  },

  async "a neighbour that uses a Service on its own node"(rig: Rig) {
    const [cache, client] = [await addPod(rig), await addPod(rig)];
    translate(rig, client, `ip daddr ${SERVICE} dnat to ${cache.address}`);
    await cache.start(rig.inCgroup("cache", `traffic serve ${PEER.port}`));
    return () => {
      client.sh(rig.inCgroup("innocent", `sh -c '${exchange(SERVICE)}; ${datagrams(SERVICE)}'`));
      rig.host.sh(rig.inCgroup("pod", exchange(PEER.v4)));
    };
  },

  "a VXLAN that names no NIC"(rig: Rig) {
    const id = 100 + pods;
    const add = (side, own, far) =>
      side.ip(`link add vx${id} type vxlan id ${id} local ${own} remote ${far} dstport 8472`);
    return overlay(rig, `vx${id}`, add);
  },

  async "a sidecar proxy"(rig: Rig) {
    const pod = await addPod(rig);
    translate(rig, pod, "", "masquerade");
    pod.sh(`nft 'table ip mesh { chain out { type nat hook output priority -100;
      meta skuid != 1337 tcp dport ${PEER.port} redirect to 15001; }; }'`);
    await pod.start(rig.inCgroup("pod", `setpriv --reuid 1337 traffic sink 15001 ${PEER.v4} ${PEER.port}`));
    return () => pod.sh(rig.inCgroup("pod", exchange(PEER.v4)));
  },
};

/** The cgroup `pod` alone is charged, with all but a thousandth of the port's bytes. */
export async function expectPod(rig: Rig, send: () => unknown, options = {}) {
  const sampling = { cgroupRoot: rig.cgroup, intervalUs: 20_000, buckets: 2000, ...options };
  // Neighbours and keys are settled the first time, in packets that have no socket.
  await send();
  const { owners, ports, set } = await rig.sampler.sample(sampling, send);
  assert.deepEqual(
    owners.map(({ owner }) => owner.cgroupId),
    [statSync(join(rig.cgroup, "pod"), { bigint: true }).ino],
  );
  const [{ ingress, egressBytes }, port] = [owners[0], ports[0]];
  for (const [charged, crossed] of [
    [sum(ingress), sum(port.ingressBytes)],
    [egressBytes, sum(port.egressBytes)],
  ]) {
    assert.ok(charged <= crossed, `${charged} B were charged, and only ${crossed} B crossed`);
    if (crossed > 100_000) assertNear(charged, crossed, 0.001);
  }
  return set;
}

const paths = Object.entries(PATHS).map(([name, build]) => [
  `charges a pod once, with ${name}`,
  async (rig) => expectPod(rig, await build(rig)),
]);

export const ownerCases: Cases = {
  ...Object.fromEntries(paths),

  async "charges MPTCP"(rig) {
    await rig.peer.start("MPTCP=1 exec traffic serve 5002");
    for (const address of [PEER.v4, PEER.v6]) {
      await expectPod(rig, () => rig.host.sh(`export MPTCP=1; ${rig.inCgroup("pod", exchange(address, 5002))}`));
    }
  },

  async "charges datagrams that only come in, whole or in fragments, and names their sender"(rig) {
    await rig.host.start(rig.inCgroup("pod", "traffic sink 5003"));
    for (const [own, peer] of [
      ["10.9.0.1", PEER.v4],
      ["fd09::1", PEER.v6],
    ]) {
      const send = () => rig.peer.sh(`traffic tell ${own} 5003 1000 150; traffic tell ${own} 5003 8000 150`);
      const { conversations } = await expectPod(rig, send);
      assert.equal(conversations[0].address, peer);
    }
  },

  async "charges no task with datagrams that only look like its own"(rig) {
    // Over IPv6 they have no ID, so all of these have the same length and first bytes, and nothing else to go by.
    await rig.host.start(rig.inCgroup("pod", "traffic sink 5005"));
    await rig.host.start(rig.inCgroup("local", "traffic sink 5006"));
    const tell = (to, port) => `traffic tell ${to} ${port} 938 100`;
    const { owners } = await rig.sampler.sample({ cgroupRoot: rig.cgroup }, () => {
      rig.peer.sh(`${tell("fd09::1", 5999)} & ${tell("fd09::1", 5005)}; wait; ${tell("fd09::1", 5998)}`);
      rig.host.sh(tell("fd09::1", 5006));
    });
    assert.deepEqual(
      owners.map(({ owner }) => owner.cgroupId),
      [statSync(join(rig.cgroup, "pod"), { bigint: true }).ino],
    );
    const charged = sum(owners[0].ingress);
    assert.ok(charged > 90_000 && charged <= 100_000, `${charged} B were charged, of 100,000`);
  },

  async "counts a packet once that passes the port's hook twice, by way of an ifb device"(rig) {
    rig.host.sh(`ip link add shaper up type ifb; tc qdisc replace dev eth0 clsact
      tc filter add dev eth0 egress prio 9 u32 match u32 0 0 action mirred egress redirect dev shaper`);
    try {
      const send = () => rig.host.sh(rig.inCgroup("pod", exchange(PEER.v4)));
      const { set, wire } = await rig.sampleWire({ cgroupRoot: rig.cgroup }, send);
      assertNear(sum(set.ports[0].series.egressBytes), wire.egress, 0.005);
      assertNear(set.tasks[0].egressBytes, wire.egress, 0.005);
      assert.ok(sum(set.ports[0].series.egressRetransmitBytes) < wire.egress / 10);
    } finally {
      rig.host.sh("tc filter del dev eth0 egress prio 9; ip link del shaper");
    }
  },

  async "charges a broadcast once, however many sockets read it"(rig) {
    for (const reader of ["a", "b"]) await rig.host.start(rig.inCgroup(reader, "traffic listen 5004"));
    const send = () => rig.peer.sh("traffic tell 10.9.0.255 5004 958 100");
    const { owners } = await rig.sampler.sample({ cgroupRoot: rig.cgroup }, send);
    assert.equal(sum(owners.map(({ ingress }) => sum(ingress))), 100_000);
  },
};
