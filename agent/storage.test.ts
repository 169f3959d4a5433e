import { mkdtempSync, readdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { silentLogger } from "../base/logger.ts";
import { encodeSampleSet } from "../events/samples/codec.ts";
import { openSpool } from "./delivery/spool.ts";
import { startHistory } from "./history/history.ts";
import { HistoryStore } from "./history/store.ts";
import { sampleSet } from "./sample-set.fixture.ts";

let folder;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "rackscope-storage-"));
});
afterEach(() => rmSync(folder, { recursive: true }));
const bytesOf = (id) => encodeSampleSet(sampleSet(id));

test("the spool survives a restart, drops its oldest at the limit, and never hands out a damaged set", async () => {
  const spool = openSpool(folder, silentLogger, { sets: 9, bytes: bytesOf("a").length * 3, memoryBytes: 0 });
  for (const id of ["a", "b", "c", "d"]) await spool.put(id, bytesOf(id));
  spool.remove("b");
  truncateSync(join(folder, "c.rss2"), 30);
  writeFileSync(join(folder, "e.rss.partial"), "half");
  const again = openSpool(folder, silentLogger);
  expect(again.ids()).toEqual(["c", "d"]);
  expect([again.wasRemoved("b"), again.get("c"), again.get("d")]).toEqual([true, null, bytesOf("d")]);
  expect(readdirSync(folder)).not.toContain("e.rss.partial");
});

test("a spool that cannot write holds a limited amount in memory", async () => {
  writeFileSync(join(folder, "file"), "");
  const limits = { sets: 9, bytes: 1e6, memoryBytes: bytesOf("a").length };
  const spool = openSpool(join(folder, "file/spool"), silentLogger, limits);
  for (const id of ["a", "b"]) await spool.put(id, bytesOf(id));
  expect([spool.get("a"), spool.get("b")]).toEqual([null, bytesOf("b")]);
});

const dayUs = (day) => 1e15 + day * 86_400e6;
const onDay = (day) => sampleSet(`day${day}`, { startUs: dayUs(day), intervalUs: 1000, buckets: 10 });
const runsOf = (store) => store.list(0, dayUs(999)).map((run) => run.captureId);

test("history keeps a week, within its cap, through a restart", async () => {
  const store = await HistoryStore.open(folder, 1e6);
  for (const day of [0, 2, 5, 8]) await store.add(onDay(day));
  for (const day of [8, 8]) await store.expire(dayUs(day));
  expect(runsOf(store)).toEqual(["day8", "day5", "day2"]);
  const small = await HistoryStore.open(folder, store.list(0, dayUs(999))[0].bytes * 2);
  await small.add(onDay(9));
  expect(small.list(0, dayUs(999))).toMatchObject([
    { captureId: "day9", peakIngressPercent: 50 },
    { captureId: "day8" },
  ]);
  expect(await small.read("day8")).toEqual(encodeSampleSet(onDay(8)));
  expect(readdirSync(folder)).toHaveLength(2);
});

test("a clock that is a year wrong for a while erases no history, and what it dated keeps no other from expiring", async () => {
  const store = await HistoryStore.open(folder, 1e6);
  for (const day of [0, 365, 1]) await store.add(onDay(day));
  for (const day of [365, 1, -365, -365]) await store.expire(dayUs(day));
  expect(runsOf(store)).toEqual(["day1", "day365", "day0"]);
  for (const day of [9, 9]) await store.expire(dayUs(day));
  expect(runsOf(store)).toEqual(["day365"]);
});

test("a run that is dated ahead is not the latest after a restart", async () => {
  const store = await HistoryStore.open(folder, 1e6);
  for (const day of [0, 365, 1]) await store.add(onDay(day));
  const runs = (await HistoryStore.open(folder, 1e6)).list(0, dayUs(2));
  expect(runs.map((run) => run.captureId)).toEqual(["day1", "day0", "day365"]);
});

test("with history off, old runs still expire", async () => {
  const store = await HistoryStore.open(folder, 1e6);
  for (const day of [0, 2]) await store.add(onDay(day));
  let today = 8;
  const timers = [];
  const clock = { nowUs: () => dayUs(today), after: (_ms, run) => timers.push(run) && (() => {}) };
  const bus = { subscribe: () => () => {} };
  const stop = startHistory({ host: "h1", bus, clock, log: silentLogger, store, periodUs: null });
  timers.pop()();
  await vi.waitFor(() => expect(runsOf(store)).toEqual(["day2"]), 10_000);
  today = 10;
  timers.pop()();
  timers.pop()();
  await vi.waitFor(() => expect(readdirSync(folder)).toEqual([]), 10_000);
  stop();
});

test("the spool keeps what a newer release left, names it, and still hands it over", () => {
  const newer = Buffer.from(bytesOf("a"));
  newer.writeUInt32LE(9, 4);
  writeFileSync(join(folder, "a.rss9"), newer);
  const log = { ...silentLogger, warn: vi.fn() };
  const spool = openSpool(folder, log);
  expect([spool.get("a"), spool.get("a")]).toEqual([newer, newer]);
  expect(log.warn.mock.calls).toMatchObject([
    [{ captureId: "a", error: expect.stringContaining("format 9") }, expect.any(String)],
  ]);
});
