// A guest here is a network namespace, and its machine a process that carries its frames through a real tap.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { sum } from "../../simulations/lab/figures.fixture.ts";
import { waitFor } from "../../simulations/lab/wait.ts";
import { assertNear, type Cases, PEER, type Rig } from "./rig.fixture.ts";
import { attached } from "./safety-cases.fixture.ts";

const exchange = (address, scale = 1) => `traffic tcp ${address} ${PEER.port} ${200_000 * scale} ${400_000 * scale}`;
const datagrams = (address) => `traffic udp ${address} ${PEER.port} 1000 100`;
let guests = 0;

/** Each joins a guest's device to the host, and gives the guest's routes. */
const JOINS = {
  bridged(rig: Rig, { device }) {
    rig.host.ip(`link set ${device} master br0`);
    return [];
  },
  routed(rig: Rig, { device, address }) {
    rig.host.sh("echo 1 > /proc/sys/net/ipv4/ip_forward");
    rig.host.ip(`addr add 169.254.1.1/32 dev ${device}`, `route add ${address} dev ${device}`);
    rig.peer.ip(`route add ${address} via 10.9.0.1`);
    return [`route add ${PEER.v4} via 169.254.1.1 dev eth0 onlink`];
  },
  masqueraded(rig: Rig, guest) {
    const rule = `ip saddr ${guest.address} masquerade fully-random`;
    rig.host.sh(`nft 'table ip ${guest.device} { chain out { type nat hook postrouting priority 100; ${rule}; }; }'`);
    return JOINS.routed(rig, guest);
  },
  macvtap: () => [],
};

export async function addGuest(rig: Rig, how: keyof typeof JOINS, cgroup = `vm${guests + 1}`) {
  const n = ++guests;
  const inside = await rig.addNamespace();
  const [device, address, address6] = [`vnet${n}`, `10.9.0.${100 + n}`, `fd09::${100 + n}`];
  const mac = `52:54:00:00:00:${n.toString(16).padStart(2, "0")}`;
  let opened = device;
  if (how === "macvtap") {
    rig.host.ip(`link add link eth0 name ${device} address ${mac} type macvtap mode bridge`);
    opened = `/dev/tap${JSON.parse(rig.host.sh(`ip -j link show ${device}`))[0].ifindex}`;
  }
  const script = rig.inCgroup(cgroup, `traffic machine ${opened} ${inside.pid}`);
  // With no subshell, the child is the machine itself.
  const machine = await rig.host.start(script.slice(1, -1));
  rig.host.ip(`link set ${device} up`);
  const routes = JOINS[how](rig, { device, address });
  inside.sh(
    "cd /proc/sys/net/ipv6/conf/eth0; for off in router_solicitations accept_dad disable_ipv6; do echo 0 > $off; done",
  );
  inside.ip(
    ...[`link set eth0 address ${mac} up`, `addr add ${address}/24 dev eth0`, `addr add ${address6}/64 dev eth0 nodad`],
    ...routes,
  );
  const cgroupId = statSync(join(rig.cgroup, cgroup), { bigint: true }).ino;
  async function stop() {
    machine.kill("SIGKILL");
    if (how === "macvtap") rig.host.ip(`link del ${device}`);
    await waitFor(`${device} to go`, () => !rig.host.sh("ip link").includes(`${device}:`));
  }
  return { ...inside, device, address, address6, mac, machine, cgroupId, stop };
}

/** Runs `act` with the host's port in a bridge. */
export async function withBridge(rig: Rig, act) {
  // With any other address, the peer might learn it for the host's and keep it after the bridge has gone.
  const [{ address }] = JSON.parse(rig.host.sh("ip -j link show eth0"));
  rig.host.ip(`link add br0 address ${address} up type bridge mcast_snooping 0`, "link set eth0 master br0");
  try {
    await act();
  } finally {
    rig.host.ip("link del br0");
  }
}

/** What each cgroup is charged while `act` runs, what the qdiscs saw, and the taps at the end. */
async function charges(rig: Rig, act) {
  const options = { interfaces: ["eth0"], cgroupRoot: rig.cgroup };
  const key = await rig.sampler.call("open", options);
  let taps;
  const { owners, wire, set } = await rig.sampleWire(options, async () => {
    await rig.sampler.call("followTaps", key);
    await act();
    taps = await rig.sampler.call("taps", key);
  });
  const bytes = owners.map(({ owner, ingress, egressBytes }) => [
    owner.cgroupId,
    { ingress: sum(ingress), egress: egressBytes },
  ]);
  return { charged: new Map(bytes), wire, taps, set };
}

async function expectGuest(rig: Rig, how: keyof typeof JOINS, addresses = [PEER.v4]) {
  const guest = await addGuest(rig, how);
  const script = addresses.flatMap((address) => [exchange(address), datagrams(address)]).join("\n");
  const { charged, wire, taps, set } = await charges(rig, () => guest.sh(script));
  await guest.stop();
  assert.deepEqual([...charged.keys()], [guest.cgroupId]);
  for (const way of ["ingress", "egress"]) assertNear(charged.get(guest.cgroupId)[way], wire[way], 0.005);
  for (const address of addresses) assert.ok(set.conversations.some((one) => one.address === address));
  const own = addresses.map((address) => (address === PEER.v4 ? guest.address : guest.address6));
  assert.deepEqual(
    taps.flatMap((tap) => tap.addresses.filter((address) => /^(10|fd09)/.test(address))),
    own,
  );
}

export const tapCases: Cases = {
  "charges a machine with its guest's traffic, on a bridge": (rig) =>
    withBridge(rig, () => expectGuest(rig, "bridged", [PEER.v4, PEER.v6])),
};

export const longTapCases: Cases = {
  "charges a machine with its guest's traffic, routed": (rig) => expectGuest(rig, "routed"),
  "charges a machine with its guest's traffic, behind NAT": (rig) => expectGuest(rig, "masqueraded"),

  async "tells two machines and their host apart, and charges none for what stays inside the host"(rig) {
    const [small, large] = [await addGuest(rig, "routed"), await addGuest(rig, "routed")];
    await large.start(`exec traffic serve ${PEER.port}`);
    small.ip(`route add ${large.address} via 169.254.1.1 dev eth0 onlink`);
    large.ip(`route add ${small.address} via 169.254.1.1 dev eth0 onlink`);
    const from = (guest, command) => `${guest.enter.join(" ")} ${command} &`;
    const script = `${from(small, exchange(PEER.v4))} ${from(large, exchange(PEER.v4, 3))}
      ${from(small, exchange(large.address, 5))} ${rig.inCgroup("own", exchange(PEER.v4, 2))}; wait`;
    const { charged, wire } = await charges(rig, () => rig.host.sh(script));
    await Promise.all([small.stop(), large.stop()]);
    assert.equal(charged.size, 3);
    for (const way of ["ingress", "egress"]) {
      assertNear(charged.get(small.cgroupId)[way], wire[way] / 6, 0.05);
      assertNear(charged.get(large.cgroupId)[way], wire[way] / 2, 0.05);
    }
  },

  "charges no machine with what a bridge floods, nor with a broadcast": (rig) =>
    withBridge(rig, async () => {
      const both = [await addGuest(rig, "bridged"), await addGuest(rig, "bridged")];
      rig.peer.ip("neighbour replace 10.9.0.99 lladdr 52:54:00:00:ff:ff dev eth0");
      // No socket of the host reads this port.
      const tell = (address) => `traffic tell ${address} 5014 958 100`;
      const { charged, wire } = await charges(rig, () =>
        rig.peer.sh(`${tell("10.9.0.99")} & ${tell("10.9.0.255")}; wait`),
      );
      await Promise.all(both.map((guest) => guest.stop()));
      assert.ok(wire.ingress >= 200_000);
      // A flood shows only at the second tap, so each CPU's first frame is lost to the first.
      const wrong = sum([...charged.values()].map(({ ingress }) => ingress));
      assert.ok(wrong <= 5000, `${wrong} B were charged`);
    }),

  "notes no address that a machine's guest only forwards for": (rig) =>
    withBridge(rig, async () => {
      const [router, behind] = [await addGuest(rig, "bridged"), await rig.addNamespace()];
      router.sh("cd /proc/sys/net; echo 1 > ipv4/ip_forward; echo 1 > ipv6/conf/all/forwarding");
      router.ip(`link add eth1 type veth peer name eth0 netns ${behind.pid}`);
      for (const [n, [side, device]] of [
        [router, "eth1"],
        [behind, "eth0"],
      ].entries()) {
        side.sh(`cd /proc/sys/net/ipv6/conf/${device}; echo 0 > accept_dad; echo 0 > disable_ipv6`);
        side.ip(
          `addr add 10.77.0.${n + 1}/24 dev ${device}`,
          `addr add fd77::${n + 1}/64 dev ${device}`,
          `link set ${device} up`,
        );
      }
      behind.ip("route add default via 10.77.0.1", "route add default via fd77::1");
      rig.peer.ip(`route add 10.77.0.2 via ${router.address}`, `route add fd77::2 via ${router.address6}`);
      const { charged, wire, taps } = await charges(rig, () => behind.sh(`${exchange(PEER.v4)}; ${exchange(PEER.v6)}`));
      await router.stop();
      assertNear(charged.get(router.cgroupId).ingress, wire.ingress, 0.005);
      assert.deepEqual(
        taps.flatMap((tap) => tap.addresses.filter((address) => /^(10\.77|fd77)/.test(address))),
        [],
      );
    }),

  async "leaves nothing on a machine's tap after a window, nor after a recording is killed"(rig) {
    const guest = await addGuest(rig, "routed");
    const onTap = () => attached(rig, guest.device, "/");
    await charges(rig, () => assert.equal(onTap(), 2));
    await waitFor("the tap to be let go", () => onTap() === 0);

    const doomed = rig.startSampler();
    const key = await doomed.call("open", { interfaces: ["eth0"], cgroupRoot: rig.cgroup });
    await doomed.call("record", key);
    await doomed.call("followTaps", key);
    assert.equal(onTap(), 2);
    await doomed.kill();
    await waitFor("the programs to go", () => onTap() === 0);
    await guest.stop();
  },
};

/** These need the older kernel, or make a file in /dev. */
export const guestTapCases: Cases = {
  "charges a machine with its guest's traffic, on a macvtap": (rig) => expectGuest(rig, "macvtap", [PEER.v4, PEER.v6]),

  async "samples on where one machine's tap has an ingress qdisc"(rig) {
    const [limited, free] = [await addGuest(rig, "routed"), await addGuest(rig, "routed")];
    rig.host.sh(`tc qdisc add dev ${limited.device} ingress`);
    const { charged, taps } = await charges(rig, () => [limited, free].map((guest) => guest.sh(exchange(PEER.v4))));
    await Promise.all([limited.stop(), free.stop()]);
    assert.deepEqual([...charged.keys()], [free.cgroupId]);
    assert.match(taps.find(({ name }) => name === limited.device).refusal, /ingress qdisc/);
  },
};
