import assert from "node:assert/strict";
import { once } from "node:events";
import { statSync } from "node:fs";
import { join } from "node:path";
import { removeCgroup } from "../../simulations/lab/cgroup.ts";
import { sum } from "../../simulations/lab/figures.fixture.ts";
import { assertNear, type Cases, PEER } from "./rig.fixture.ts";

const idOf = (rig, path = "") => statSync(join(rig.cgroup, path), { bigint: true }).ino;
const exchange = (address = PEER.v4, how = "") => `traffic tcp ${address} ${PEER.port} 600000 900000 ${how}`;
const brief = (port = PEER.port) => `traffic tcp ${PEER.v4} ${port} 10 10`;

/** One cgroup, and no other owner, gets the bytes that the qdiscs saw. */
async function expectCharged(rig, path: string, act: () => unknown) {
  const { owners, wire } = await rig.sampleWire({ cgroupRoot: rig.cgroup, intervalUs: 20_000, buckets: 2000 }, act);
  assert.deepEqual(
    owners.map(({ owner }) => owner.cgroupId),
    [idOf(rig, path)],
  );
  assertNear(sum(owners[0].ingress), wire.ingress, 0.01);
  assertNear(owners[0].egressBytes, wire.egress, 0.01);
}

async function expectWireBytes(rig, address: string) {
  const { ports, wire } = await rig.sampleWire({}, () => rig.host.sh(exchange(address)));
  assertNear(sum(ports[0].ingressBytes), wire.ingress, 0.005);
  assertNear(sum(ports[0].egressBytes), wire.egress, 0.005);
}

export async function expectTunnel(rig, type: string) {
  [rig.host, rig.peer].forEach((side, n) => {
    side.ip(`link add tunnel type ${type} id 1 remote 10.9.0.${2 - n}`, "link set tunnel mtu 1400 up");
    side.ip(`addr add 10.8.0.${n + 1}/24 dev tunnel`);
    // This qdisc cuts GSO packets up, after the egress hook, and so counts real frames.
    side.sh("tc qdisc replace dev eth0 root tbf rate 400mbit burst 2000 limit 50m");
  });
  try {
    await expectWireBytes(rig, "10.8.0.2");
  } finally {
    for (const side of [rig.host, rig.peer])
      side.sh("ip link del tunnel; tc qdisc replace dev eth0 root pfifo limit 10000");
  }
}

const KINDS = {
  "TCP over IPv4": exchange(),
  "TCP over IPv6": exchange(PEER.v6),
  sendfile: exchange(PEER.v4, "sendfile"),
  "UDP over IPv4": `traffic udp ${PEER.v4} ${PEER.port} 300 400`,
  "fragmented UDP over IPv4": `traffic udp ${PEER.v4} ${PEER.port} 8000 30`,
  "fragmented UDP over IPv6": `traffic udp ${PEER.v6} ${PEER.port} 8000 30`,
};

const kinds = Object.entries(KINDS).map(([name, command]) => [
  `charges ${name} to its cgroup, in wire bytes`,
  (rig) => expectCharged(rig, "job", () => rig.host.sh(rig.inCgroup("job", command))),
]);

export const socketCases: Cases = {
  async "counts bulk TCP with GSO as the qdiscs do"(rig) {
    for (const address of [PEER.v4, PEER.v6]) await expectWireBytes(rig, address);
  },

  "counts the outer headers of each segment in a real VXLAN": (rig) => expectTunnel(rig, "vxlan dstport 4789"),

  ...Object.fromEntries(kinds),

  async "charges a socket that was open before the window"(rig) {
    const client = await rig.host.start(rig.inCgroup("old", exchange(PEER.v4, "pause")));
    await expectCharged(rig, "old", () => client.stdin.end("\n") && once(client, "close"));
  },

  async "charges a container behind veth and NAT, and nobody for what stays on the host"(rig) {
    const container = await rig.addNamespace();
    rig.host.ip(
      `link add c0 type veth peer name eth0 netns ${container.pid}`,
      "addr add 172.17.0.1/24 dev c0",
      "link set c0 up",
    );
    container.ip("addr add 172.17.0.2/24 dev eth0", "link set eth0 up", "route add default via 172.17.0.1");
    rig.host.sh(`echo 1 > /proc/sys/net/ipv4/ip_forward
      nft 'table ip nat { chain out { type nat hook postrouting priority 100; ip saddr 172.17.0.2 masquerade; }; }'`);
    await rig.host.start(rig.inCgroup("local", `traffic serve ${PEER.port}`));
    await expectCharged(rig, "container", () => {
      container.sh([exchange(), exchange("172.17.0.1")].map((each) => rig.inCgroup("container", each)).join("\n"));
      rig.host.sh(["127.0.0.1", "::1", "10.9.0.1"].map((to) => rig.inCgroup("local", exchange(to))).join("\n"));
    });
  },

  async "keeps the ancestors and the user of a cgroup that is gone"(rig) {
    const script = rig.inCgroup("slurm/job_7/step_0", `setpriv --reuid 1234 ${brief()}`);
    const ids = ["slurm/job_7/step_0", "slurm/job_7", "slurm", ""].map((path) => idOf(rig, path));
    const { owners } = await rig.sampler.sample({ cgroupRoot: rig.cgroup }, () => {
      rig.host.sh(script);
      removeCgroup(join(rig.cgroup, "slurm"));
    });
    const { cgroupId, ancestorIds, uid } = owners[0].owner;
    assert.deepEqual([cgroupId, ...ancestorIds.slice(0, 3), uid], [...ids, 1234]);
  },

  async "keeps the 255 largest tasks apart, and folds the rest into `other`"(rig) {
    const paths = Array.from({ length: 260 }, (_, n) => `many/${n}`);
    for (const path of paths) rig.inCgroup(path, "");
    const command = `traffic spread ${PEER.v4} ${PEER.port} ${join(rig.cgroup, "many")} ${paths.length}`;
    const { owners } = await rig.sampler.sample({ cgroupRoot: rig.cgroup }, () => rig.host.sh(command));
    // Cgroup n sends n bytes, and gets them back.
    const frameBytes = paths.map((_, n) => 42 + n);
    assert.deepEqual(
      owners.map(({ owner, ingress, egressBytes }) => [owner?.cgroupId ?? "other", sum(ingress), egressBytes]),
      [
        ...paths
          .map((path, n) => [idOf(rig, path), frameBytes[n], frameBytes[n]])
          .slice(5)
          .reverse(),
        ["other", sum(frameBytes.slice(0, 5)), sum(frameBytes.slice(0, 5))],
      ],
    );
  },

  async "names the kernel's sockets by service port, and leaves a task's own to the task"(rig) {
    for (const port of [2049, 445, 6801, 3260]) await rig.peer.start(`exec traffic serve ${port}`);
    const ownersOf = async (...scripts) => {
      const { owners } = await rig.sampler.sample({ cgroupRoot: rig.cgroup }, () => rig.host.sh(scripts.join("\n")));
      return new Set(owners.map(({ owner }) => owner.service ?? owner.cgroupId));
    };
    const kernel = [2049, 6801, PEER.port].map((port) => rig.inCgroup("", brief(port)));
    const handedOver = [445, 3260].map((port) => rig.inCgroup("mounter", brief(port)));
    assert.deepEqual(await ownersOf(...handedOver, ...kernel), new Set(["nfs", "smb", "ceph", "iscsi", idOf(rig)]));
    const own = [brief(2049), `setpriv --reuid 1234 ${brief(445)}`].map((command) => rig.inCgroup("own", command));
    assert.deepEqual(await ownersOf(...own), new Set([idOf(rig, "own")]));
  },
};
