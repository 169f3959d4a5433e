import assert from "node:assert/strict";
import { sum } from "../../simulations/lab/figures.fixture.ts";
import { count, ethernet, inject, ipv4, ipv6, join, tcp, udp, zeros } from "./frames.fixture.ts";
import type { Cases } from "./rig.fixture.ts";

const bytesOf = (frames) => sum(frames.map((each) => (each.frame ?? each).length));
const plain = (segment, ip = {}) => ethernet(ipv4(6, segment, ip));
const extension = (next: number, words = 0) => join([next, words], zeros(6 + words * 8));
const vxlan = (inner, from, to = 4789) => ipv4(17, udp(join([8, 0, 0, 0, 0, 0, 1, 0], inner), { from, to }));
const geneve = (inner, from) => ipv6(17, udp(join([2, 0, 0x65, 0x58], zeros(4 + 8), inner), { from, to: 6081 }));

/** Each wraps a TCP segment. `n` differs from frame to frame, as a tunnel's source port may. */
const WRAPPINGS = {
  IPv4: plain,
  IPv6: (segment) => ethernet(ipv6(6, segment)),
  "a VLAN": (segment) => ethernet(ipv4(6, segment), [0x8100]),
  QinQ: (segment) => ethernet(ipv6(6, segment), [0x88a8, 0x8100]),
  "IPv4 options": (segment) => plain(segment, { options: 12 }),
  "IPv6 extension headers": (segment) =>
    ethernet(ipv6(0, join(extension(43), extension(60, 2), extension(51), [6, 4], zeros(22), segment))),
  VXLAN: (segment, n) => ethernet(vxlan(plain(segment), 50_000 + n)),
  "VXLAN on Linux's port, with a VLAN inside": (segment, n) =>
    ethernet(vxlan(ethernet(ipv6(6, segment), [0x8100]), 50_000 + n, 8472)),
  "Geneve with options": (segment, n) => ethernet(geneve(plain(segment), 50_000 + n)),
  "IP in IP": (segment) => ethernet(ipv4(4, ipv4(6, segment, { from: 7, to: 8 }))),
};

/** Two flows, of which the first sends its first segment again. That is found only if ports and sequence are. */
function twoFlows(wrap, payloadBytes = 100) {
  const first = tcp(1000, payloadBytes);
  const segments = [first, tcp(1000 + payloadBytes, payloadBytes), tcp(1000, payloadBytes, { from: 40_001 }), first];
  return segments.map((segment, n) => wrap(segment, n));
}

async function expectTwoFlows(rig, frames, options = {}) {
  const { bytes, retransmitted, flows } = await count(rig, frames, options);
  const expected = { bytes: bytesOf(frames), retransmitted: bytesOf(frames.slice(3)), flows: 2 };
  assert.deepEqual({ bytes, retransmitted, flows }, expected);
}

const wrapped = Object.entries(WRAPPINGS).map(([name, wrap]) => [
  `finds flows and retransmits in ${name}, both ways`,
  async (rig) => {
    for (const direction of ["ingress", "egress"]) await expectTwoFlows(rig, twoFlows(wrap), { direction });
  },
]);

export const packetCases: Cases = {
  ...Object.fromEntries(wrapped),

  async "counts IP bytes on a device with no Ethernet header"(rig) {
    for (const ip of [ipv4, ipv6])
      await expectTwoFlows(
        rig,
        twoFlows((segment) => ip(6, segment)),
        { device: "tun0" },
      );
  },

  async "reads a packet with only 15 linear bytes"(rig) {
    await expectTwoFlows(
      rig,
      twoFlows((segment) => ({ frame: plain(segment), linearBytes: 15 }), 8000),
    );
  },

  async "does not read a later fragment's payload as ports"(rig) {
    const pieces = [1, 2, 3].map((n) => tcp(1000, 96, { from: n }));
    const v4 = pieces.map((piece, n) => plain(piece, { fragment: 0x2000 + n * 16 }));
    const v6 = pieces.map((piece, n) => ethernet(ipv6(44, join([6, 0, n, 1, 0, 0, 0, 9], piece))));
    const frames = [...v4, ...v6, ...v4.slice(1), ...v6.slice(1)];
    const { bytes, retransmitted, flows } = await count(rig, frames);
    assert.deepEqual({ bytes, retransmitted, flows }, { bytes: bytesOf(frames), retransmitted: 0, flows: 2 });
  },

  async "counts what it cannot parse as bytes"(rig) {
    const endless = join(...Array.from({ length: 20 }, () => extension(60)));
    const frames = [
      ethernet(zeros(28), [], 0x0806),
      ethernet(zeros(1), [], 0x0800),
      ethernet(join([0x42], zeros(60))),
      plain(zeros(5)),
      ethernet(ipv6(60, endless)),
      ethernet(ipv4(6, tcp(1, 1)), Array(8).fill(0x8100)),
    ];
    const { bytes, flows, sawTcp } = await count(rig, frames);
    assert.deepEqual({ bytes, flows, sawTcp }, { bytes: bytesOf(frames), flows: 0, sawTcp: false });
  },

  async "counts a GSO packet as the segments that it stands for, BIG TCP and VLAN tags included"(rig) {
    const jumbo = (segment) => ethernet(ipv6(0, join([6, 0, 0xc2, 4, 0, 1, 0x09, 0xc8], segment)));
    for (const [wrap, onWire, version, payloadBytes] of [
      [WRAPPINGS.IPv4, WRAPPINGS.IPv4, 4, 7100],
      [WRAPPINGS["a VLAN"], WRAPPINGS["a VLAN"], 4, 7100],
      [WRAPPINGS.IPv4, WRAPPINGS.IPv4, 4, 68_000],
      [WRAPPINGS.IPv6, WRAPPINGS.IPv6, 6, 68_000],
      [jumbo, WRAPPINGS.IPv6, 6, 68_000],
    ]) {
      const frame = wrap(tcp(0, payloadBytes));
      const packet = { frame, gso: { version, tcpAt: frame.length - payloadBytes - 32, segmentBytes: 1400 } };
      let wire = 0;
      for (let left = payloadBytes; left > 0; left -= 1400) wire += onWire(tcp(0, Math.min(left, 1400))).length;
      const { bytes, retransmitted } = await count(rig, [packet, packet]);
      assert.deepEqual({ bytes, retransmitted }, { bytes: 2 * wire, retransmitted: wire });
    }
  },

  async "counts only the old segments of a packet that joins old and new"(rig) {
    const joined = { frame: plain(tcp(1000, 5000)), gso: { version: 4, tcpAt: 34, segmentBytes: 1000 } };
    const { retransmitted } = await count(rig, [plain(tcp(0, 3000)), joined]);
    assert.equal(retransmitted, 2 * plain(tcp(0, 1000)).length);
  },

  async "follows a flow from CPU to CPU, and across the wrap of its sequence"(rig) {
    const sequences = [2 ** 32 - 150, 2 ** 32 - 50, 50, 2 ** 32 - 50, 150];
    const frames = sequences.map((sequence, n) => ({ frame: plain(tcp(sequence, 100)), cpu: Math.min(n, 3) % 2 }));
    const { bytes, retransmitted, flows } = await count(rig, frames);
    assert.deepEqual({ bytes, retransmitted, flows }, { bytes: 5 * 166, retransmitted: 166, flows: 1 });
  },

  async "sees no retransmit in padding, the other direction, or a new connection on the same ports"(rig) {
    const padded = join(plain(tcp(5000, 0)), zeros(6));
    const reply = plain(tcp(10, 100, { from: 80, to: 40_000 }), { from: 2, to: 1 });
    const again = [plain(tcp(99, 0, { flags: 2 })), plain(tcp(100, 100))];
    const { retransmitted, flows } = await count(rig, [plain(tcp(5000, 100)), padded, padded, reply, ...again]);
    assert.deepEqual({ retransmitted, flows }, { retransmitted: 0, flows: 1 });
  },

  async "sees no retransmit in a keep-alive, or in a flow that returns from another port far ahead"(rig) {
    const keepAlives = [tcp(5000, 100), tcp(5099, 1), tcp(5099, 1), tcp(5100, 100)];
    const returned = [tcp(5000 + 2.5 * 2 ** 30, 100), tcp(5100 + 2.5 * 2 ** 30, 100)];
    const frames = [...keepAlives, ...returned, returned[0]].map((segment) => plain(segment));
    assert.equal((await count(rig, frames)).retransmitted, frames.at(-1).length);
  },

  async "counts bytes marked CE, and not those that are only ECN-capable"(rig) {
    const each = [0, 1, 2, 3].flatMap((ecn) => [ipv4, ipv6].map((ip) => ethernet(ip(17, udp(zeros(ecn)), { ecn }))));
    const outerMark = ethernet(ipv4(4, ipv4(6, tcp(0, 9)), { ecn: 3 }));
    assert.equal((await count(rig, [...each, outerMark])).congested, bytesOf([...each.slice(6), outerMark]));
  },

  async "matches the peer's longest prefix, and follows a change of prefixes"(rig) {
    const frames = [0x101, 0x201, 0x301].flatMap((peer, n) =>
      [ipv4, ipv6].map((ip) => ethernet(ip(17, udp(zeros(100 << n)), { from: peer, to: 0x301 }))),
    );
    const crossing = async (rules, direction = "ingress") => {
      const sites = Object.entries(rules).map(([prefix, far]) => ({ name: far ? "far" : null, prefixes: [prefix] }));
      return (await count(rig, [...frames, ...frames], { sites, direction })).crossSite / 2;
    };
    const only = (...picked) => bytesOf(picked.map((n) => frames[n]));
    assert.equal(await crossing({ "10.0.0.0/16": true, "10.0.2.9/24": false, "fd00::200/120": true }), only(0, 3, 4));
    assert.equal(await crossing({ "10.0.0.0/8": true, "10.0.1.0/32": false, "10.0.2.0/31": false }), only(0, 4));
    assert.equal(await crossing({ "::/0": true, "fd00::301": false }), only(1, 3));
    assert.equal(await crossing({ "10.0.3.0/24": true }, "egress"), only(0, 2, 4));
    await assert.rejects(crossing({ "10.0.0.0/33": true }), { code: "bad-prefix" });
  },

  async "puts a packet in the bucket of its time, and counts nothing outside the window"(rig) {
    const frame = plain(tcp(0, 100));
    for (const buckets of [2000, 10_000]) {
      const options = { interfaces: ["tap0"], intervalUs: 10_000, buckets };
      const startNs = process.hrtime.bigint() - BigInt(buckets - 1800) * 10_000_000n;
      const bucketNow = () => Number((process.hrtime.bigint() - startNs) / 10_000_000n);
      const bounds = [];
      const { ports } = await rig.sampler.sample({ ...options, startNs }, () => {
        bounds.push(bucketNow());
        inject(rig, [frame]);
        bounds.push(bucketNow());
      });
      const bucket = ports[0].ingressBytes.indexOf(frame.length);
      assert.ok(bucket >= bounds[0] && bucket <= bounds[1], `bucket ${bucket} is outside ${bounds}`);
    }
    for (const shiftNs of [-1_000_001n, 600_000_000_000n]) {
      const window = { startNs: process.hrtime.bigint() + shiftNs, intervalUs: 1000 };
      assert.equal((await count(rig, [frame], window)).bytes, 0);
    }
  },
};
