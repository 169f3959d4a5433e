import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ethernet, inject, ipv4, ipv6, tcp } from "../../bpf/testing/frames.fixture.ts";
import { PEER } from "../../bpf/testing/rig.fixture.ts";
import { sum } from "../../simulations/lab/figures.fixture.ts";
import { waitFor } from "../../simulations/lab/wait.ts";
import {
  ALICE,
  as,
  attachedCount,
  BOB,
  bytesOf,
  count,
  HERE,
  ON,
  openRig,
  PYTHON,
  runOnHost,
  startLedger,
  THERE,
  udp,
  withLedger,
} from "./testing/harness.fixture.ts";

let rig;
beforeAll(async () => {
  rig = await openRig();
});
afterAll(() => rig?.close());

test("what does not fit goes to `other` with exact totals, and the slots are then free again", async () => {
  const script = join(rig.folder, "names.py");
  writeFileSync(
    script,
    `import ctypes, socket
for n in range(3000):
    ctypes.CDLL(None).prctl(15, b"name-%d" % n)
    with socket.socket(type=socket.SOCK_DGRAM) as s:
        s.sendto(bytes(58), ("${PEER.v4}", ${PEER.port}))
        s.recv(100)
`,
  );
  const { rows } = await count(rig, async (ledger) => {
    // While the agent stands still, one table must hold them all.
    ledger.child.kill("SIGSTOP");
    await runOnHost(rig, rig.inCgroup("many.service", as(ALICE, `${PYTHON} ${script}`)));
    ledger.child.kill("SIGCONT");
    await ledger.settle();
    await runOnHost(rig, rig.inCgroup("later.service", as(BOB, udp(958, 1))));
  });
  const of = (user) => bytesOf(rows.filter((row) => row.user === user));
  expect(bytesOf(rows)).toEqual({ ingress: 301_000, egress: 301_000 });
  expect(of("other").egress).toBeGreaterThan(90_000);
  expect(of(`${ALICE}`).egress).toBeGreaterThan(140_000);
  expect(of(`${BOB}`)).toEqual({ ingress: 1000, egress: 1000 });
});

test("the ports' totals are in wire bytes and packets, with VLAN tags, with GSO, and with no link header", async () => {
  const segment = tcp(1, 100);
  const large = { frame: ethernet(ipv4(6, tcp(1, 10_000))), gso: { version: 4, tcpAt: 34, segmentBytes: 1000 } };
  const tagged = [[0x8100], [0x88a8, 0x8100]].map((tags) => ethernet(ipv4(6, segment), tags));
  const bare = [ipv4(6, segment), ipv6(6, segment)];
  await withLedger(rig, { interfaces: ["tap0", "tun0"] }, async (ledger) => {
    await ledger.configure({ ...ON, sites: [HERE, { name: "far", prefixes: ["10.0.0.1/32", "fd00::1/128"] }] });
    inject(rig, [large, ...tagged, ethernet(ipv4(6, segment, { from: 3 }))]);
    inject(rig, bare, "tun0");
    await ledger.stop();
    const ports = ledger.all("ports");
    const plainBytes = sum([...tagged, ...bare].map((frame) => frame.length));
    expect(bytesOf(ports)).toEqual({ ingress: 10 * 1066 + plainBytes, egress: 0 });
    expect(sum(ports.map((port) => port.packets))).toBe(14);
  });
});

test("a change of sites applies to an open socket, by the longest match, with no gap", async () => {
  await withLedger(rig, {}, async (ledger) => {
    const sender = `${PYTHON} -uc 'import socket, sys
s = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
print()
for line in sys.stdin:
    for to in ["::ffff:${PEER.v4}", "${PEER.v6}"]:
        s.sendto(bytes(int(line)), (to, ${PEER.port}))
        s.recv(2000)
    print()'`;
    const socket = await rig.host.start(rig.execIn("open.service", sender));
    const far = { name: "far", prefixes: [`${PEER.v6}/127`] };
    const unused = { name: "unused", prefixes: ["10.0.0.0/8", "fd00::/8"] };
    const steps = [
      [100, [HERE, THERE]],
      [200, [HERE, { ...THERE, prefixes: [THERE.prefixes[0]] }, far]],
      [400, [HERE, unused]],
    ];
    for (const [bytes, sites] of steps) {
      await ledger.configure({ ...ON, sites });
      socket.stdin.write(`${bytes}\n`);
      await once(socket.stdout, "data");
    }
    socket.stdin.end();
    await ledger.stop();
    const sentTo = (site) => bytesOf(ledger.all("rows").filter((row) => row.remoteSite === site)).egress;
    expect(["there", "far", "unused"].map(sentTo)).toEqual([142 + 162 + 242, 262, 0]);
    const periods = [...ledger.periods.values()];
    expect(periods.slice(1).map((period) => period.startUs)).toEqual(periods.slice(0, -1).map((it) => it.endUs));
  });
});

test("nothing is attached while it is off, on a host in no site, or after kill -9", async () => {
  await withLedger(rig, {}, async (ledger) => {
    const attached = () => attachedCount(rig, rig.cgroup);
    for (const [settings, said] of [
      [{ ...ON, ledger: null }, /is off/],
      [{ ...ON, sites: [THERE] }, /in no site/],
    ]) {
      await ledger.configure(ON);
      expect(attached()).toBe(4);
      expect(await ledger.configure(settings)).toMatch(said);
      expect(attached()).toBe(0);
    }
    await ledger.configure(ON);
    await ledger.kill();
    await waitFor("the programs to be detached", () => attached() === 0);
  });
});

test("killed while cut off, it resumes from its kept settings and delivers its spool", async () => {
  await withLedger(rig, {}, async (first, state) => {
    first.link.confirms = false;
    await first.configure(ON);
    await runOnHost(rig, rig.inCgroup("before.service", udp(958, 2)));
    await first.settle();
    await waitFor("the settings to be kept", () => existsSync(join(state, "settings.json")));
    await first.kill();
    const killedUs = Date.now() * 1000;

    const second = startLedger(rig, state);
    try {
      await second.until("it to count", () => second.logs.some(({ message }) => /counting/.test(message)));
      await runOnHost(rig, rig.inCgroup("after.service", udp(958, 3)));
      await second.settle();
      await second.stop();
    } finally {
      await second.kill();
    }
    for (const [startUs, period] of first.periods) expect(second.periods.get(startUs)).toEqual(period);
    expect(bytesOf(second.all("rows"))).toEqual({ ingress: 5000, egress: 5000 });
    const periods = [...second.periods.values()].sort((a, b) => a.startUs - b.startUs);
    expect(periods.slice(0, -1).filter(({ endUs }) => endUs % 1_000_000 !== 0)).toEqual([]);
    expect(periods.filter(({ startUs, endUs }) => startUs < killedUs && endUs > killedUs)).toEqual([]);
  });
});

// Last, as the link loses its IPv6 address.
test("a link that is down keeps its host in its site", async () => {
  await withLedger(rig, {}, async (ledger) => {
    await ledger.configure(ON);
    rig.host.ip("link set eth0 down");
    try {
      expect(await ledger.configure({ ...ON, ledger: { periodUs: 2_000_000 } })).toBe("the ledger is counting");
    } finally {
      rig.host.ip("link set eth0 up");
    }
  });
});
