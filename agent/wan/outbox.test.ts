import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { Outbox } from "./outbox.ts";

const NOW_S = 1e9;
let folder;
beforeEach(() => {
  vi.useFakeTimers({ now: NOW_S * 1000, toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  folder = mkdtempSync(join(tmpdir(), "rackscope-outbox-"));
});
afterEach(() => {
  vi.useRealTimers();
  rmSync(folder, { recursive: true });
});

function open() {
  const [sent, warnings] = [[], []];
  const bus = { publish: (_, data) => sent.push(JSON.parse(data)) };
  const log = { ...silentLogger, warn: (_, message) => warnings.push(message) };
  const outbox = new Outbox({ host: "h", rack: "r", bus, clock: systemClock, random: () => 0.5, log }, folder);
  const add = (fromS, site = "right") => {
    const startUs = (NOW_S + fromS) * 1e6;
    return outbox.add({ site, startUs, endUs: startUs + 1e7, rows: [], ports: [], candidates: [] });
  };
  return { outbox, add, sent, warnings, sentS: () => sent.map(({ startUs }) => startUs / 1e6 - NOW_S) };
}

test("when nothing confirms, each period goes out at once, and new ones do not undo the backoff", async () => {
  const { add, sent, sentS } = open();
  for (let fromS = 0; fromS < 600; fromS += 10) {
    await vi.advanceTimersByTimeAsync(10_000);
    await add(fromS);
    expect(sentS().at(-1)).toBe(fromS);
  }
  // Each twice, and eight a minute.
  expect(sent.length).toBeLessThan(2 * 60 + 8 * 12);
});

test("after a long outage, the first confirmation brings the backlog out within seconds", async () => {
  const { outbox, add, sent, sentS } = open();
  await add(0);
  await vi.advanceTimersByTimeAsync(65_000);
  await add(10);
  outbox.confirm((NOW_S + 10) * 1e6);
  sent.length = 0;
  await vi.advanceTimersByTimeAsync(2000);
  expect(sentS()).toEqual([0]);
});

test.each([
  ["while the agent runs", false],
  ["across a restart", true],
])("periods from a clock that was ahead hold up no others, %s", async (_, restart) => {
  let host = open();
  for (let n = 0; n < 72; n++) await host.add(7200 + 10 * n, "wrong");
  if (restart) {
    host.outbox.stop();
    host = open();
    expect(host.outbox.lastEndUs).toBe(0);
  }
  host.sent.length = 0;
  await host.add(0);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(new Set(host.sentS())).toEqual(new Set([0]));
  expect(host.warnings).toEqual(["set aside ledger periods that lie in the future"]);

  await host.add(7200);
  host.outbox.confirm((NOW_S + 7200) * 1e6);
  expect(host.sent.filter(({ site }) => site === "wrong")).toEqual([]);
  expect(host.warnings.at(-1)).toContain("a wrong clock");
  expect(readdirSync(folder).filter((file) => file.endsWith(".json"))).toHaveLength(72);
});

test("a host that starts with its clock far behind keeps its periods, and sends them once the clock is set", async () => {
  const before = open();
  await before.add(-10);
  before.outbox.stop();
  vi.setSystemTime(0);
  const { add, sentS } = open();
  expect(sentS()).toEqual([]);
  vi.setSystemTime(NOW_S * 1000);
  await add(60);
  expect(sentS()).toEqual([-10, 60]);
});
