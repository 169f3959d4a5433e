import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { silentLogger } from "../../base/logger.ts";
import { addRdmaDevice } from "../../simulations/synthetic/rdma-sysfs.ts";
import { host, wave } from "../../testing/sets.fixture.ts";
import { rdmaCheck } from "../doctor/rdma.ts";
import { findHolders } from "./holders.ts";
import { RdmaWatch, RECORDING } from "./watch.ts";

const threads = vi.hoisted(() => ({ started: 0, crash: false }));
vi.mock("node:worker_threads", async (original) => {
  const real = await original();
  class Worker extends real.Worker {
    constructor(...args) {
      super(...(threads.crash ? ["throw new Error('no')", { eval: true }] : args));
      threads.started++;
    }
  }
  return { ...real, Worker };
});

const PAIRS = [
  { device: "dev0", port: 1, holder: "nvme_rdma" },
  { device: "dev0", port: null, holder: "nvme_rdma" },
  { device: "dev0", port: 1, holder: null },
  { device: "dev0", port: 2, holder: "another_port" },
  { device: "dev01", port: null, holder: "another_device" },
];

async function watching(prepare, deps = {}) {
  const root = mkdtempSync(join(tmpdir(), "rdma-"));
  const made = prepare(root);
  const list = vi.fn(async () => ({ pairs: PAIRS, whole: true }));
  const shared = { log: silentLogger, root, interfaces: () => ["made0"], findHolders: () => findHolders(null, list) };
  const watch = await RdmaWatch.open({ ...shared, ...deps });
  onTestFinished(() => {
    watch.close();
    rmSync(root, { recursive: true });
  });
  watch.demand(RECORDING);
  return { watch, root, made, list };
}

/** A sample set of 100 ms, at whose start `act` runs. It waits until `counter`, if any, has been read at both ends. */
async function sample(watch, counter, act = () => {}) {
  const isRead = (fromNs) => () =>
    expect(!counter || watch.cut(fromNs, 10e6).rdma[0].counters[counter].values.length > 1).toBe(true);
  await vi.waitFor(isRead(process.hrtime.bigint()), 30_000);
  const startNs = process.hrtime.bigint();
  act();
  await vi.waitFor(isRead(process.hrtime.bigint() + 100_000_000n), 30_000);
  return host("h1", { ingress: wave(100), port: { interface: "made0" }, ...watch.cut(startNs, 100_000) });
}

test("a host with no RDMA starts no thread and lists nothing, until a device appears", async () => {
  const before = threads.started;
  const { watch, root, list } = await watching(() => {});
  await watch.readUpTo(process.hrtime.bigint());
  expect([threads.started - before, list.mock.calls.length, watch.cut(0n, 1000)]).toEqual([0, 0, {}]);
  expect(rdmaCheck(await sample(watch))).toMatchObject({ status: "ok", message: "No RDMA port is up." });

  addRdmaDevice(root, "dev0", "mlx5");
  watch.refresh();
  expect(threads.started - before).toBe(1);
  expect(rdmaCheck(await sample(watch, "ingressBytes")).message).toMatch(
    /^dev0\/1 is quiet: 0 B in, 0 B out, read every/,
  );
});

test("a device that counts only packets is busy, and its queue pairs' holders are its candidates", async () => {
  const files = { "../../parent": "made0", "hw_counters/rcvd_pkts": 0, "hw_counters/sent_pkts": 0 };
  const { watch, made } = await watching((root) => addRdmaDevice(root, "dev0", "bare", files));
  const set = await sample(watch, "ingressPackets", () => made({ "hw_counters/rcvd_pkts": 5000 }));
  expect(rdmaCheck(set).message).toMatch(
    /^dev0\/1 is busy: 5,000 packets in, 0 packets out, .* seen by the hook on made0\.$/,
  );
  expect(set.rdma[0].candidates).toMatchObject([
    { task: "kernel:nvme_rdma", queuePairs: 2 },
    { task: "unattributed", queuePairs: 1 },
  ]);
});

test.each([
  ["has no known counter", "bare", {}],
  ["--no-rdma leaves unread", "mlx5", { off: true }],
])("a device that %s is never called idle", async (_, model, deps) => {
  const { watch } = await watching((root) => addRdmaDevice(root, "dev0", model), deps);
  expect(rdmaCheck(await sample(watch))).toMatchObject({
    status: "warn",
    message: expect.stringContaining("may be busy"),
  });
});

test("queue pairs that cannot be listed are unknown, not none", async () => {
  const refuse = () => Promise.reject(new Error("no"));
  const { watch } = await watching((root) => addRdmaDevice(root, "dev0", "mlx5"), { findHolders: refuse });
  const set = await sample(watch, "ingressBytes");
  expect([set.rdma[0].candidates, rdmaCheck(set).status]).toEqual([null, "warn"]);
});

test("devices whose thread has crashed do not pass for none", async () => {
  threads.crash = true;
  onTestFinished(() => {
    threads.crash = false;
  });
  const log = { ...silentLogger, warn: vi.fn() };
  const { watch, root } = await watching(() => {}, { log });
  addRdmaDevice(root, "dev0", "mlx5");
  watch.refresh();
  await vi.waitFor(() => expect(log.warn).toHaveBeenCalled(), 30_000);
  const set = await sample(watch);
  expect(set.rdma).toMatchObject([{ device: "dev0", candidates: null }]);
  expect(rdmaCheck(set).message).toContain("may be busy");
});
