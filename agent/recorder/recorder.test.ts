// A recorder with a tape from before, in states that the lab cannot hold still. Unless a test says so, it cannot attach.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { silentLogger as log } from "../../base/logger.ts";
import { CLOCK, PORT } from "../sample-set.fixture.ts";
import { HostRecorder } from "./recorder.ts";
import { START_US, stretch } from "./stretch.fixture.ts";
import { Tape } from "./tape.ts";

const SETTINGS = {
  ...{ keepUs: 3600e6, sizeBytes: 1e9, summaryUs: 60e6, cooldownUs: 0 },
  triggers: { lostPackets: 10, contendingPorts: null, stallUs: null },
};
const WINDOW = { startUs: START_US, intervalUs: 10_000, buckets: 200 };
const sampler = {
  ports: () => [PORT],
  refreshPorts() {
    throw new Error("The port is gone");
  },
};

let folder;
const open = (more) => HostRecorder.open({ host: "h1", rack: "r1", log, sampler: { ...sampler, ...more }, folder });

beforeEach(async () => {
  folder = mkdtempSync(join(tmpdir(), "rackscope-recorder-"));
  const tape = await Tape.open(join(folder, "tape"), log);
  const talks = [1, 2].map((peer) => [`job${peer}`, `10.0.0.${peer}`, { 15: peer }]);
  tape.add([stretch(0, 1000, talks), stretch(1000, 1000, talks)], SETTINGS);
  await tape.written();
});
afterEach(() => {
  vi.restoreAllMocks();
  rmSync(folder, { recursive: true });
});

test("it remembers its settings over a restart, though it failed to follow them", async () => {
  const first = await open();
  first.configure({ recorder: SETTINGS, paused: false });
  await first.close();
  const second = await open();
  await second.close();
  expect(second.state()).toBe("stopped");
});

test("it still gives a sender's side, across files", async () => {
  const { tasks, conversations } = await (await open()).read("c", WINDOW, ["10.0.0.2"]);
  expect(tasks).toMatchObject([{ task: "job2" }]);
  expect(conversations).toMatchObject([{ address: "10.0.0.2", ingress: { buckets: Uint32Array.of(1, 101) } }]);
});

test("it refuses a window that its memory limit may not hold, as an armed one is refused", async () => {
  vi.spyOn(process, "constrainedMemory").mockReturnValue(100_000_000);
  await expect((await open()).read("c", WINDOW)).rejects.toMatchObject({ code: "memory-limit" });
});

test("a gap is named even before the kernel has given anything after it", async () => {
  let nowUs = START_US + 3e6;
  const readings = [];
  const recorder = await open({
    refreshPorts: () => [PORT.interface],
    moment() {
      const nowNs = BigInt(nowUs) * 1000n;
      return { clocks: { monotonicNs: nowNs, rawNs: nowNs, realtimeNs: nowNs }, reading: { ...CLOCK, offsetUs: 0 } };
    },
    kernel: { record: () => true, drainRecording: () => readings.splice(0), stopRecording() {} },
    rdma: { demand: () => () => {}, readUpTo() {}, cut() {} },
  });
  recorder.configure({ recorder: SETTINGS, paused: false });
  const readAt = (ms) => recorder.read("c", { ...WINDOW, startUs: START_US + ms * 1000, buckets: 10 });
  await expect(readAt(2500)).rejects.toThrow("its agent was not running");
  readings.push({ tick: 0, buckets: 500, ports: [], exchanges: [], signs: [], signsWhole: true });
  nowUs += 10e6;
  await expect(readAt(12_000)).rejects.toThrow("its agent was stalled");
  await expect(readAt(14_000)).rejects.toThrow("that time has not come");
  await recorder.close();
});
