// Made sysfs trees, read on a clock that the test moves.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { addRdmaDevice } from "../../simulations/synthetic/rdma-sysfs.ts";
import { findRdmaPorts } from "./devices.ts";
import { Poller } from "./poller.ts";
import { sourcesOf } from "./sources.ts";

const FINEST = { stepUs: 1000, share: 0.5 };

function madeRoot() {
  const root = mkdtempSync(join(tmpdir(), "rdma-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  return root;
}

function polling(sources) {
  const clock = { us: 10_000_000 };
  const poller = new Poller(() => clock.us);
  poller.setSources(new Map([["a", sources]]));
  const growths = [];
  /** Lets that much time pass, and gives each counter's spans so far. */
  const pass = (us, each = () => {}) => {
    for (const endUs = clock.us + us; clock.us < endUs; clock.us += 1000) {
      each();
      poller.poll(FINEST);
    }
    growths.push(...poller.take());
    const spans = {};
    for (const [, counter, atUs, amount] of growths) spans[counter] = [...(spans[counter] ?? []), { atUs, amount }];
    return spans;
  };
  return { clock, pass };
}

function made(model, more = {}, ethtool = undefined) {
  const root = madeRoot();
  const set = addRdmaDevice(root, "dev0", model, more);
  return { set, ...polling(sourcesOf(findRdmaPorts(root)[0], ethtool)) };
}

const totals = (spans) =>
  Object.fromEntries(Object.entries(spans).map(([name, all]) => [name, all.reduce((sum, one) => sum + one.amount, 0)]));
const stepsOf = (all) => [...new Set(all.slice(1).map(({ atUs }, i) => atUs - all[i].atUs))];

test("mlx5: data is in words of four bytes, exact beyond 2^53, and each congestion counter has its place", () => {
  const start = 2n ** 60n + 1n;
  const { set, pass } = made("mlx5", { "counters/port_rcv_data": start });
  pass(50_000);
  set({
    "counters/port_rcv_data": start + 1001n,
    "counters/port_xmit_data": 25,
    "counters/port_rcv_packets": 7,
    "counters/port_xmit_packets": 6,
    "hw_counters/np_ecn_marked_roce_packets": 5,
    "hw_counters/np_cnp_sent": 4,
    "hw_counters/rp_cnp_handled": 3,
    "hw_counters/out_of_sequence": 2,
    "hw_counters/packet_seq_err": 1,
  });
  expect(totals(pass(50_000))).toEqual({
    ingressBytes: 4004,
    egressBytes: 100,
    ingressPackets: 7,
    egressPackets: 6,
    markedPackets: 5,
    notificationsSent: 4,
    notificationsHandled: 3,
    outOfSequence: 2,
    sequenceErrors: 1,
  });
});

test("bytes are read every step, and hw_counters only once the kernel's cache has expired", () => {
  const { ingressBytes, markedPackets } = made("mlx5", { "hw_counters/lifespan": 40 }).pass(200_000);
  expect(stepsOf(ingressBytes)).toEqual([1000]);
  expect(Math.min(...stepsOf(markedPackets))).toBeGreaterThan(40_000);
  expect(Math.max(...stepsOf(markedPackets))).toBeLessThanOrEqual(50_000);
});

test("irdma: bytes are bytes, of IPv4 and IPv6 together, and a counter that it lacks is absent", () => {
  const { set, pass } = made("irdma");
  pass(50_000);
  set({ "hw_counters/ip4InOctets": 1000, "hw_counters/ip6InOctets": 234, "hw_counters/cnpSent": 9 });
  expect(totals(pass(50_000))).toEqual({
    ingressBytes: 1234,
    egressBytes: 0,
    markedPackets: 0,
    notificationsSent: 9,
    notificationsHandled: 0,
  });
});

test("bnxt: a count that is renewed once a second is neither idleness nor a spike", () => {
  const { set, pass, clock } = made("bnxt");
  const renew = () => clock.us % 1e6 === 500_000 && set({ "hw_counters/rx_bytes": Math.floor(clock.us / 1e6) * 1e9 });
  set({ "hw_counters/rx_bytes": 9e9 });
  const spans = pass(4e6, renew).ingressBytes.filter(({ atUs }) => atUs > 10e6);
  expect(spans.map(({ amount }) => amount)).toEqual([1e9, 1e9, 1e9, 1e9]);
  for (const stepUs of stepsOf(spans)) expect(Math.abs(stepUs - 1e6)).toBeLessThan(30_000);
});

test.each([
  ["was reset", 3],
  ["has stopped at 32 bits", 0xffff_ffff],
  ["has no agent behind it", "N/A (no PMA)"],
])("a counter that %s is unknown for that step, not 0", (_, value) => {
  const { set, pass } = made("mlx5", { "counters/port_rcv_data": 100 });
  pass(3000);
  set({ "counters/port_rcv_data": value });
  expect(pass(1000).ingressBytes.map(({ amount }) => amount)).toEqual([null, 0, 0, null]);
});

test("pause frames are added over the priorities, and their durations are left out", () => {
  const counts = { rx_prio3_pause: 0n, rx_prio3_pause_duration: 0n, rx_global_pause: 0n, tx_prio3_pause: 0n };
  const ethtool = { names: () => Object.keys(counts), values: () => BigUint64Array.from(Object.values(counts)) };
  const { pass } = made("mlx5", { "gid_attrs/ndevs/0": "made0" }, ethtool);
  pass(1000);
  Object.assign(counts, {
    rx_prio3_pause: 10n,
    rx_prio3_pause_duration: 5000n,
    rx_global_pause: 1n,
    tx_prio3_pause: 2n,
  });
  expect(totals(pass(150_000))).toMatchObject({ pausesReceived: 11, pausesSent: 2 });
});

test("slow firmware makes the steps longer, so that reading keeps to its share of the time", () => {
  const source = { restUs: 0, cacheUs: 0, heldUs: {}, read: () => slowly() };
  const { clock, pass } = polling([source]);
  const slowly = () => {
    clock.us += 5000;
    return { ingressBytes: 0n };
  };
  expect(stepsOf(pass(100_000).ingressBytes)).toEqual([10_000]);
});

test("a reading in the midst of which the thread lost its core is not used", () => {
  let reads = 0;
  const read = () => {
    // The value is from before the wait, so dating it by the reading's middle would halve one rate and double the next.
    const value = BigInt(clock.us);
    if (++reads === 5) clock.us += 50_000;
    return { ingressBytes: value };
  };
  const { clock, pass } = polling([{ restUs: 0, cacheUs: 0, heldUs: {}, read }]);
  const spans = pass(100_000).ingressBytes;
  expect(new Set(spans.slice(1).map(({ atUs, amount }, i) => amount / (atUs - spans[i].atUs)))).toEqual(new Set([1]));
});

test("ports that are down are left out, and virtual functions come last", () => {
  const root = madeRoot();
  addRdmaDevice(root, "a_vf", "mlx5", { "../../device/physfn": "" });
  addRdmaDevice(root, "down", "mlx5", { state: "1: DOWN" });
  addRdmaDevice(root, "ib", "mlx5", {
    link_layer: "InfiniBand",
    rate: "2.5 Gb/sec (1X SDR)",
    "../../device/net/ib0/dev_port": 0,
  });
  addRdmaDevice(root, "rxe0", "bare", { "../../parent": "eth0" });
  expect(findRdmaPorts(root)).toMatchObject([
    { name: "ib/1", kind: "infiniband", links: ["ib0"], linkBitsPerSecond: 2.5e9 },
    { name: "rxe0/1", kind: "software", links: ["eth0"], linkBitsPerSecond: null },
    { name: "a_vf/1", kind: "ethernet", driver: "mlx5_core", linkBitsPerSecond: 100e9 },
  ]);
});
