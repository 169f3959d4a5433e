// What needs the guest's kernel, or a whole machine of its own.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { release } from "node:os";
import { promisify } from "node:util";
import { expectChurnNamed } from "../../agent/wan/testing/harness.fixture.ts";
import { count } from "../../bpf/testing/frames.fixture.ts";
import { stageOf, transfer } from "../../bpf/testing/loss-cases.fixture.ts";
import { expectPod, overlay } from "../../bpf/testing/owner-cases.fixture.ts";
import { assertNear, type Cases, PEER } from "../../bpf/testing/rig.fixture.ts";
import { addTap, FRAME } from "../../bpf/testing/safety-cases.fixture.ts";
import { expectTunnel } from "../../bpf/testing/socket-cases.fixture.ts";
import { cgroupMount } from "../lab/cgroup.ts";
import { measured, sum } from "../lab/figures.fixture.ts";
import { RACKSCOPE } from "../lab/system.ts";

const CAPABILITIES = "-all,+bpf,+net_admin,+perfmon";
/** Gives what adds a WireGuard device on either of two sides. */
function wireGuard(device: string, port: number, ...sides) {
  const keys = sides.map((side) => side.sh("wg genkey"));
  return (side, _own: string, far: string) => {
    const own = sides.indexOf(side);
    const farKey = side.sh("wg pubkey", keys[1 - own]).trim();
    side.ip(`link add ${device} type wireguard`);
    side.sh(`echo '${keys[own].trim()}' > /wg.key
      wg set ${device} listen-port ${port} private-key /wg.key peer ${farKey} endpoint ${far}:${port} allowed-ips 0.0.0.0/0`);
  };
}

export const AS_USER = [
  ...["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"],
  ...["--inh-caps", "--ambient-caps", "--bounding-set"].map((set) => `${set}=${CAPABILITIES}`),
];

/** In the guest's own namespace, which is the one that /sys shows. */
const ip = (...lines) => execFileSync("ip", ["-batch", "-"], { input: `${lines.join("\n")}\n` });

/** Bonds two veths between a side and a new namespace, with a VLAN on top. The far end is 10.7.0.2. */
async function addBond(rig, near) {
  const far = await rig.addNamespace();
  near.ip(...[0, 1].map((n) => `link add leg${n} type veth peer name leg${n} netns ${far.pid}`));
  [near, far].forEach((side, n) => {
    side.ip(
      "link add bond0 type bond mode balance-xor xmit_hash_policy layer3+4",
      ...["link set leg0 master bond0", "link set leg1 master bond0", "link set bond0 up"],
      ...[
        "link add link bond0 name vlan7 type vlan id 7",
        `addr add 10.7.0.${n + 1}/24 dev vlan7`,
        "link set vlan7 up",
      ],
    );
  });
  await far.start(`exec traffic serve ${PEER.port}`);
  return far;
}

export const guestCases: Cases = {
  async "runs on Linux 6.1, on clsact, as a user with three capabilities and with CPUs offline"(rig) {
    assert.match(release(), /^6\.1\./);
    assert.deepEqual(await rig.sampler.call("probe"), { usable: true, hook: "clsact" });
    const status = await rig.sampler.call("status");
    assert.match(status, /^Uid:\t1000\t1000\t/m);
    assert.match(status, /^CapEff:\t000000c000001000$/m);
    assert.equal(rig.host.sh("cd /sys/devices/system/cpu; busybox cat online possible"), "0\n0-3\n");
  },

  async "counts a VLAN over a bond once, member by member, tags included"(rig) {
    await addBond(rig, rig.host);
    const flows = Array(24).fill(`traffic udp 10.7.0.2 ${PEER.port} 1000 5`).join("\n");
    const legs = ["leg0", "leg1"];
    // A veth's own counters leave out the tag, which it carries beside the frame.
    const counters = () =>
      legs.map((leg) => {
        const { rx, tx } = JSON.parse(rig.host.sh(`ip -s -j link show ${leg}`))[0].stats64;
        return [rx, tx].map(({ bytes, packets }) => bytes + 4 * packets);
      });
    const before = counters();
    const { ports } = await rig.sampler.sample({ interfaces: legs }, () => rig.host.sh(flows));
    counters().forEach(([received, sent], leg) => {
      assertNear(sum(ports[leg].ingressBytes), received - before[leg][0], 0.002);
      assertNear(sum(ports[leg].egressBytes), sent - before[leg][1], 0.002);
    });
    assertNear(sum(ports.map((port) => sum(port.ingressBytes))), 24 * 5 * 1046, 0.002);
  },

  "counts the outer headers of each segment in a real Geneve tunnel": (rig) => expectTunnel(rig, "geneve"),

  async "charges a pod once, with IP in IP"(rig) {
    const add = (side, own, far) => side.ip(`link add ipip1 type ipip local ${own} remote ${far}`);
    await expectPod(rig, await overlay(rig, "ipip1", add));
  },

  async "charges a pod once, with WireGuard"(rig) {
    const add = wireGuard("wg0", 51820, rig.host, rig.peer);
    await expectPod(rig, await overlay(rig, "wg0", add), { tunnels: ["wg0"] });
  },

  async "charges a pod once, with ipvlan"(rig) {
    for (const [n, mode] of ["l2", "l3"].entries()) {
      const pod = await rig.addNamespace();
      rig.host.ip(`link add link eth0 name pod netns ${pod.pid} type ipvlan mode ${mode}`);
      pod.ip(`addr add 10.9.0.${50 + n}/24 dev pod`, "link set pod up");
      rig.peer.ip(`route add 10.9.0.${50 + n} via 10.9.0.1`);
      const both = `traffic tcp ${PEER.v4} ${PEER.port} 1000000 2000000; traffic udp ${PEER.v4} ${PEER.port} 1000 300`;
      await expectPod(rig, () => pod.sh(rig.inCgroup("pod", `sh -c '${both}'`)));
      pod.ip("link del pod");
    }
  },

  async "counts the switch's drops and names their sender, with IP in IP, WireGuard and ipvlan"(rig) {
    const { sender } = await stageOf(rig);
    const expectLoss = async (options, address: string) => {
      // Neighbours and keys are settled the first time.
      await transfer(rig, { flows: 2, packets: 1, ...options });
      const { lost, dropped, set } = await transfer(rig, { flows: 10, packets: 50, ...options });
      measured(`to ${options.to}`, `lost ${lost} of ${sum(dropped)} dropped`);
      assert.ok(lost > 0);
      assertNear(lost, sum(dropped), 0.02);
      const losers = set.conversations.filter((one) => one.lost.values.length > 0);
      assert.deepEqual([...new Set(losers.map((one) => one.address))], [address]);
    };
    const ipip = (side, own, far) => side.ip(`link add ipip2 type ipip local ${own} remote ${far}`);
    for (const [device, network, add, tunnels] of [
      ["ipip2", "10.32.0", ipip, []],
      ["wg1", "10.33.0", wireGuard("wg1", 51821, rig.host, sender), ["wg1"]],
    ]) {
      add(rig.host, "10.30.0.2", "10.31.0.2");
      add(sender, "10.31.0.2", "10.30.0.2");
      for (const [n, side] of [rig.host, sender].entries())
        side.ip(`link set ${device} mtu 1400 gso_max_segs 1 up`, `addr add ${network}.${n + 1}/24 dev ${device}`);
      await expectLoss({ to: `${network}.1`, tunnels }, `${network}.2`);
    }
    const pod = await rig.addNamespace();
    rig.host.ip(`link add link rx0 name pod netns ${pod.pid} type ipvlan mode l2`);
    pod.ip("addr add 10.30.0.50/24 dev pod", "link set pod up", "route add default via 10.30.0.1");
    for (const port of [7001, 7002]) await pod.start(rig.inCgroup(`task${port}`, `traffic sink ${port}`));
    await expectLoss({ to: "10.30.0.50" }, "10.31.0.2");
    pod.ip("link del pod");
  },

  async "keeps another kind of filter at the first priority, and refuses an ingress qdisc"(rig) {
    for (const name of ["tap6", "tap7"]) addTap(rig, name);
    const addFilter = (name) =>
      `tc filter add dev ${name} ingress prio 1 protocol ip u32 match ip dport 9 0xffff classid 1:1`;
    rig.host.sh(
      `tc qdisc add dev tap6 clsact; tc qdisc add dev tap7 ingress; ${addFilter("tap6")}; ${addFilter("tap7")}`,
    );
    const filters = () => rig.host.sh("tc filter show dev tap6 ingress; tc filter show dev tap7 ingress");
    const before = filters();
    assert.equal((await count(rig, [FRAME], { device: "tap6" })).bytes, FRAME.length);
    await assert.rejects(count(rig, [FRAME], { device: "tap7" }), {
      code: "attach-failed",
      message: /ingress qdisc/,
    });
    assert.equal(filters(), before);
  },

  async "names the kernel's own NFS client"(rig) {
    const server = await rig.addNamespace();
    rig.host.ip(
      `link add nfs0 type veth peer name eth0 netns ${server.pid}`,
      "addr add 10.6.0.1/24 dev nfs0",
      "link set nfs0 up",
    );
    server.ip("addr add 10.6.0.2/24 dev eth0", "link set eth0 up");
    await server.start("exec traffic serve 2049");
    // The server hangs up on the client's first call, so the mount fails.
    const mount =
      "busybox timeout 5 busybox mount -i -t nfs4 -o vers=4.1,addr=10.6.0.2,soft,retrans=0,timeo=5 10.6.0.2:/ /mnt";
    const options = { interfaces: ["nfs0"], cgroupRoot: cgroupMount() };
    const { owners } = await rig.sampler.sample(options, () => rig.host.sh(`${rig.inCgroup("mount", mount)} || :`));
    const nfs = owners.find(({ owner }) => owner.service === "nfs");
    assert.ok(nfs?.egressBytes > 0, "nothing was charged to nfs");
  },

  async "finds the members of a real team"() {
    // Loaded late, as a larger process makes every fork dearer.
    const { resolvePorts } = await import("../../agent/host/interfaces.ts");
    ip("link add team0 type team", "link add mate0 type veth peer name mate1");
    ip("link set mate0 master team0", "link set mate1 master team0");
    const ports = resolvePorts({ rack: "r", interface: ["team0"], linkSpeed: 1e9 });
    ip("link del team0", "link del mate0");
    assert.deepEqual(
      ports.map((port) => port.interface),
      ["mate0", "mate1"],
    );
  },

  async "`rackscope sample` and `doctor` need no flags: they find the bond's members and the root cgroup"(rig) {
    await addBond(rig, { ip });
    ip("link set lo up", "route add default via 10.7.0.2");
    const download = rig.inCgroup("system.slice/copy.service", `traffic udp 10.7.0.2 ${PEER.port} 1000 5`);
    const load = execFile("sh", ["-c", `while :; do ${download}; busybox sleep 0.2; done`]);
    const rackscope = (...args) => promisify(execFile)(AS_USER[0], [...AS_USER.slice(1), ...RACKSCOPE, ...args]);
    try {
      const [sample, doctor] = await Promise.all([rackscope("sample", "--json"), rackscope("doctor")]);
      const { ports, tasks, status } = JSON.parse(sample.stdout);
      assert.deepEqual(
        [status, ...ports.map((port) => `${port.interface} ${port.status}`)],
        ["complete", "leg0 sampled", "leg1 sampled"],
      );
      assert.ok(tasks.find(({ task }) => task.endsWith("copy.service"))?.ingressBytes > 0, JSON.stringify(tasks));
      for (const expected of [/leg0/, /leg1/, /clsact/]) assert.match(doctor.stdout, expected);
    } finally {
      load.kill();
    }
  },
};

/** What the lab shows with whole agents, for the older kernel. */
export const longGuestCases: Cases = {
  async "gives each of three senders its share of 40 flows"(rig) {
    const { sender } = await stageOf(rig);
    const flows = { "10.31.0.11": 20, "10.31.0.12": 12, "10.31.0.13": 8 };
    const addresses = Object.keys(flows);
    const counters = addresses.map((address) => `ip saddr ${address} counter;`).join(" ");
    rig.host.sh(`nft 'table ip shares { chain seen { type filter hook prerouting priority 0; ${counters} }; }'`);
    // A flow's source address follows from the address that it goes to.
    const commands = Object.entries(flows).map(([address, flowCount], n) => {
      rig.host.ip(`addr add 10.30.0.${60 + n}/24 dev rx0`);
      sender.ip(`addr add ${address}/24 dev eth0`, `route add 10.30.0.${60 + n} via 10.31.0.1 src ${address}`);
      return `traffic answer 10.30.0.${60 + n} ${flowCount} 5600 7001 &`;
    });
    const { set } = await transfer(rig, { flows: 0, packets: 0, meanwhile: commands.join(" ") });
    const truths = [...rig.host.sh("nft list table ip shares").matchAll(/bytes (\d+)/g)].map(([, bytes]) =>
      Number(bytes),
    );
    const counted = addresses.map((address) =>
      sum(set.conversations.flatMap((one) => (one.address === address ? [...one.ingress.values] : []))),
    );
    const errors = counted.map((bytes, n) => Math.abs(bytes / sum(counted) - truths[n] / sum(truths)));
    measured("the largest error in a sender's share, in points", 100 * Math.max(...errors));
    assert.ok(Math.max(...errors) < 0.05);
  },

  // At the lab's pace the guest's one slow CPU cannot run both them and the agent.
  "keeps the names of 5,000 short-lived cgroups": (rig) => expectChurnNamed(rig, { user: AS_USER, lifeUs: 3000 }),
};
