// Real TCP through a switch with two small queues, one for each of two tasks. The truth is the queues' drop counters.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { measured, sum } from "../../simulations/lab/figures.fixture.ts";
import { ethernet, inject, ipv4, tcp } from "./frames.fixture.ts";
import { assertNear, type Cases, type Rig } from "./rig.fixture.ts";

const PORTS = [7001, 7002];
const WINDOW = { intervalUs: 10_000, buckets: 6000 };
const FAMILIES = { 4: "10.30.0.2", 6: "fd30::2" };
const PACKET_BYTES = { 4: 1448, 6: 1428 };
const stages = new WeakMap();

/** A sender behind a switch, whose port leads to the host's `rx0`. */
async function buildStage(rig: Rig) {
  const [tor, sender] = [await rig.addNamespace(), await rig.addNamespace()];
  tor.ip(`link add port type veth peer name rx0 netns ${rig.host.pid}`);
  tor.ip(`link add uplink type veth peer name eth0 netns ${sender.pid}`);
  for (const [side, device, network, last] of [
    [tor, "port", 30, 1],
    [rig.host, "rx0", 30, 2],
    [tor, "uplink", 31, 1],
    [sender, "eth0", 31, 2],
  ]) {
    side.sh(
      `cd /proc/sys/net/ipv6/conf/${device}; echo 0 > router_solicitations; echo 0 > accept_dad; echo 0 > disable_ipv6`,
    );
    side.ip(`addr add 10.${network}.0.${last}/24 dev ${device}`, `addr add fd${network}::${last}/64 dev ${device}`);
    side.ip(`link set ${device} up`);
  }
  tor.sh("echo 1 > /proc/sys/net/ipv4/ip_forward; echo 1 > /proc/sys/net/ipv6/conf/all/forwarding");
  sender.ip("route add default via 10.31.0.1", "route add ::/0 via fd31::1");
  sender.sh("cd /proc/sys/net/ipv4; echo reno > tcp_congestion_control; echo 1 > tcp_no_metrics_save");
  rig.host.ip("route add 10.31.0.0/24 via 10.30.0.1", "route add fd31::/64 via fd30::1");
  // A veth joins packets only where its other end sends them one by one.
  tor.sh("ethtool -K port tso off");
  rig.host.sh("traffic coalesce rx0");
  for (const port of PORTS) await rig.host.start(rig.inCgroup(`task${port}`, `traffic sink ${port}`));
  return { tor, sender };
}

export async function stageOf(rig: Rig) {
  if (!stages.has(rig)) stages.set(rig, await buildStage(rig));
  return stages.get(rig);
}

/** `rule` is an nftables rule of the switch. Its priority 1:3 is a slow lane, in which a packet is overtaken. */
export async function transfer(rig: Rig, options) {
  const { flows, packets, family = 4, queueBytes = 30_000, gso = false, gro = false, rule = "" } = options;
  const { to = FAMILIES[family], tunnels = [], meanwhile = "", megabits = 20 } = options;
  const { tor, sender } = await stageOf(rig);
  const lanes = [1, 2, 3].map(
    (lane) => `class add dev port parent 1: classid 1:${lane} htb rate 10gbit quantum 60000
      qdisc add dev port parent 1:${lane} handle 1${lane}: tbf rate ${lane < 3 ? megabits : 1}mbit burst 2000 limit ${queueBytes}`,
  );
  tor.sh(`tc qdisc del dev port root 2>/dev/null || :; nft flush ruleset
    nft 'table inet lanes { chain choose { type filter hook forward priority 0; tcp dport 7002 meta priority set "1:2"; ${rule} }; }'`);
  tor.sh("tc -batch -", Buffer.from(`qdisc add dev port root handle 1: htb default 1\n${lanes.join("\n")}\n`));
  sender.ip(`link set eth0 gso_max_segs ${gso ? 64 : 1}`);
  rig.host.sh(`ethtool -K rx0 gro ${gro ? "on" : "off"}`);
  const send = `${meanwhile} traffic answer ${to} ${flows} ${packets * PACKET_BYTES[family]} ${PORTS.join(" ")}; wait`;
  const sampling = { ...WINDOW, interfaces: ["rx0"], tunnels, cgroupRoot: rig.cgroup };
  const { set } = await rig.sampler.sample(sampling, () => {
    sender.sh(send);
    while (/backlog [1-9]/.test(tor.sh("tc -s qdisc show dev port")));
  });
  const queues = JSON.parse(tor.sh("tc -s -j qdisc show dev port")).filter(({ kind }) => kind === "tbf");
  const [port] = set.ports;
  const lostBy = (task) => sum(set.conversations.flatMap((one) => (one.task === task ? [...one.lost.values] : [])));
  return {
    set,
    port,
    dropped: ["11:", "12:", "13:"].map((handle) => queues.find((queue) => queue.handle === handle).drops),
    lost: sum(port.series.lostPackets),
    lostByTask: PORTS.map((number) => lostBy(String(statSync(join(rig.cgroup, `task${number}`)).ino))),
  };
}

function report(what: string, { lost, lostByTask, dropped, port }) {
  measured(
    what,
    `lost ${port.loss.exact ? "" : "at least "}${lost} (${lostByTask}) of ${sum(dropped)} dropped (${dropped})`,
  );
}

const OFFLOADS = [false, true].flatMap((gso) => [false, true].map((gro) => ({ gso, gro })));
const onOrOff = ({ gso, gro }) => `GSO ${gso ? "on" : "off"} and GRO ${gro ? "on" : "off"}`;
const SHAPES = [
  { flows: 120, packets: 1 },
  { flows: 60, packets: 3 },
  { flows: 10, packets: 100 },
];
const REORDER = `meta l4proto tcp numgen inc mod 20 == 0 meta priority set "1:3";`;

async function expectNone(rig, options) {
  const { lost, dropped, port } = await transfer(rig, { queueBytes: 8_000_000, ...options });
  assert.deepEqual({ lost, dropped: sum(dropped) }, { lost: 0, dropped: 0 });
  return port;
}

async function expectLowerBound(rig, shape, what: string) {
  const result = await transfer(rig, { family: 6, ...shape });
  report(`IPv6, ${what} of ${shape.packets} packets, ${onOrOff(shape)}`, result);
  assert.ok(result.lost <= sum(result.dropped));
  assert.deepEqual(result.port.loss, { exact: false, evidence: ["sequence"] });
  return result;
}

/** They take minutes under emulation. */
export const longLossCases: Cases = {
  async "comes close over IPv6 for long flows"(rig) {
    // As slow start ends, a flow loses the tail of a flight, which leaves no hole. That is up to 15 packets however long it
    // lasts, so to stand for much longer ones, these start with the threshold that an earlier connection has left.
    const { sender } = await stageOf(rig);
    const forget = (on: number) =>
      sender.sh(`cd /proc/sys/net/ipv4; echo ${on} > tcp_no_metrics_save; echo ${on} > tcp_no_ssthresh_metrics_save`);
    sender.ip("route change ::/0 via fd31::1 ssthresh lock 10");
    forget(0);
    try {
      await transfer(rig, { family: 6, flows: 2, packets: 1 });
      for (const offload of OFFLOADS) {
        const shape = { flows: 2, packets: 12_000, megabits: 60, queueBytes: 45_000, ...offload };
        const { lost, dropped } = await expectLowerBound(rig, shape, "settled flows");
        assertNear(lost, sum(dropped), 0.05);
      }
    } finally {
      forget(1);
      sender.ip("route change ::/0 via fd31::1", "tcp_metrics flush all");
    }
  },
};

export const lossCases: Cases = {
  ...Object.fromEntries(
    OFFLOADS.map((offload) => [
      `counts the switch's drops over IPv4, for each task, with ${onOrOff(offload)}`,
      async (rig) => {
        for (const shape of SHAPES) {
          const result = await transfer(rig, { ...shape, ...offload });
          report(`IPv4, ${shape.packets} packets a flow, ${onOrOff(offload)}`, result);
          assertNear(result.lost, sum(result.dropped), 0.02);
          for (const [task, lost] of result.lostByTask.entries()) assertNear(lost, result.dropped[task], 0.02);
          assert.deepEqual(result.port.loss.evidence, ["ip-id"]);
        }
      },
    ]),
  ),

  async "gives a lower bound over IPv6"(rig) {
    for (const shape of SHAPES) await expectLowerBound(rig, shape, "new flows");
  },

  async "counts nothing for needless retransmits"(rig) {
    for (const family of [4, 6]) {
      const port = await expectNone(rig, { family, flows: 200, packets: 3 });
      assert.ok(sum(port.series.ingressRetransmitBytes) > 0);
      assert.equal(port.loss.exact, family === 4);
    }
  },

  async "counts nothing for reordering"(rig) {
    for (const family of [4, 6]) {
      const port = await expectNone(rig, { family, flows: 2, packets: 400, rule: REORDER });
      assert.ok(sum(port.series.ingressRetransmitBytes) > 0);
    }
  },

  async "trusts no IDs that are random or constant"(rig) {
    const { tor } = await stageOf(rig);
    const kinds = { random: "tcp checksum", constant: "7", zero: "0" };
    for (const [kind, id] of Object.entries(kinds)) {
      const rule = `iifname uplink ip id set ${id}; iifname uplink ip id > 100 counter;`;
      for (const shape of SHAPES) {
        const { loss } = await expectNone(rig, { ...shape, rule });
        assert.equal(loss.exact, false, kind);
      }
      const varied = /counter packets [1-9]/.test(tor.sh("nft list ruleset"));
      assert.equal(varied, kind === "random", kind);
      const { lost, dropped } = await transfer(rig, { flows: 4, packets: 200, rule });
      assert.ok(lost > 0 && lost <= sum(dropped), `${lost} lost of ${dropped} with ${kind} IDs`);
    }
  },

  async "trusts no IDs that connections share"(rig) {
    let id = 1000;
    const sequences = [1, 1, 1];
    const send = (flow: number, payloadBytes: number, flags = 0x10) => {
      const frame = ethernet(ipv4(6, tcp(sequences[flow], payloadBytes, { from: 41_000 + flow, flags })));
      frame.writeUInt16BE(id++, 18);
      sequences[flow] += payloadBytes || 1;
      return frame;
    };
    const { set } = await rig.sampler.sample({ interfaces: ["tap0"] }, async () => {
      inject(
        rig,
        [...sequences.keys()].flatMap((flow) => [send(flow, 0, 2), send(flow, 1000)]),
      );
      for (let round = 0; round < 3; round++) {
        // As long as a timeout, so that only the IDs tell these from retransmits.
        await setTimeout(210);
        inject(
          rig,
          [...sequences.keys()].flatMap((flow) => [send(flow, 1000), send(flow, 1000)]),
        );
      }
    });
    const [{ loss, series }] = set.ports;
    assert.deepEqual([sum(series.lostPackets), loss.exact], [0, false]);
  },

  async "counts last packets that a lowered timeout sends again early"(rig) {
    const { sender } = await stageOf(rig);
    sender.ip("route change default via 10.31.0.1 rto_min 20ms");
    const result = await transfer(rig, SHAPES[0]).finally(() => sender.ip("route change default via 10.31.0.1"));
    report("IPv4, 1 packet a flow, with a timeout of 20 ms", result);
    assertNear(result.lost, sum(result.dropped), 0.02);
  },

  async "invents no loss in a flood of new flows, and charges the flood to no task"(rig) {
    const { tor } = await stageOf(rig);
    // Each datagram comes from another address, and reaches no socket.
    const rule = "udp dport 9 ip saddr set numgen inc mod 60000 offset 0x0a200000;";
    const meanwhile = "traffic flood 10.30.0.2 9 20000 &";
    const { set, lost, dropped } = await transfer(rig, {
      flows: 4,
      packets: 200,
      queueBytes: 8_000_000,
      rule,
      meanwhile,
    });
    tor.sh("nft flush ruleset");
    assert.deepEqual({ lost, dropped: sum(dropped) }, { lost: 0, dropped: 0 });
    assertNear(sum(set.tasks.map(({ ingress }) => sum(ingress))), 4 * 200 * 1514, 0.02);
    assert.ok(set.conversations.some(({ task, address }) => task === "unattributed" && address === "other"));
  },
};
