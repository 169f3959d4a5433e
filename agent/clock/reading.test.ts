import { expect, test } from "vitest";
import { parseChrony } from "./chrony.ts";
import { readingOf, statedReading, windowReading } from "./reading.ts";

function clocks(atS, { stepUs = 0, slewUs = 0, synchronised = false } = {}) {
  const rawNs = BigInt(atS * 1e9);
  const monotonicNs = rawNs + BigInt(slewUs * 1000);
  return { rawNs, monotonicNs, realtimeNs: monotonicNs + BigInt(stepUs * 1000), synchronised, maxErrorUs: 900 };
}
const tracking = { offsetUs: 5000, errorUs: 40, frequencyPpm: 0, driftPpm: 1, ageS: 1, periodS: 16, server: null };
const state = (changes = {}, status = "tracking") => ({
  status,
  last: { tracking: { ...tracking, ...changes }, at: clocks(0) },
});
const moment = (at, chrony = state()) => ({ clocks: at, reading: readingOf(chrony, at) });

test("without chrony the bound is the kernel's, where it has one", () => {
  const absent = { status: "absent", last: null };
  expect(readingOf(absent, clocks(0, { synchronised: true }))).toMatchObject({ source: "kernel", errorUs: 900 });
  expect(readingOf(absent, clocks(0))).toMatchObject({ source: "none", errorUs: null, offsetUs: null });
});

test("a maximum error that timesyncd or phc2sys has zeroed is no bound", () => {
  for (const maxErrorUs of [0, 500, 16_000]) {
    const reading = readingOf({ status: "absent", last: null }, { ...clocks(0), synchronised: true, maxErrorUs });
    expect(reading).toMatchObject({ source: "none", errorUs: null });
  }
});

test("a cached reading ages, faster once chrony is stale or hung, and follows a step", () => {
  expect(readingOf(state(), clocks(10))).toMatchObject({ status: "synchronised", errorUs: 50 });
  expect(readingOf(state({}, "hung"), clocks(10))).toMatchObject({ status: "hung", errorUs: 50 + 15 * 11 });
  expect(readingOf(state({ ageS: 200 }), clocks(0))).toMatchObject({ status: "stale", errorUs: 40 + 15 * 200 });
  expect(readingOf(state(), clocks(1, { stepUs: 5000 })).offsetUs).toBe(0);
});

test("a window's bound takes in a step, a slew and a revised offset, but not the oscillator's correction", () => {
  const start = moment(clocks(0));
  const stepped = windowReading(start, moment(clocks(2, { stepUs: -30_000 })));
  expect(stepped).toMatchObject({ status: "stepped", offsetUs: 5000, errorUs: 30_042 });
  expect(windowReading(start, moment(clocks(2), state({ offsetUs: 5300 }))).errorUs).toBe(342);
  const polledAtEnd = { clocks: clocks(2, { slewUs: 700 }), reading: start.reading };
  expect(windowReading(start, polledAtEnd).errorUs).toBe(740);
  expect(windowReading(start, { ...polledAtEnd, frequencyPpm: -350 }).errorUs).toBe(40);
  const stated = (at) => ({ clocks: at, reading: statedReading(50) });
  expect(windowReading(stated(clocks(0)), stated(clocks(2, { stepUs: 1000 }))).errorUs).toBe(1050);
});

test("a server's id is shared only where the server is", () => {
  const serverAt = (address, upstream = "0A000001") =>
    parseChrony(
      [
        `0A000002,${address},3,100.0,0.0,0,0,0,0,0,0.008,0.001,16.0,Normal`,
        `^,*,${address},2,4,377,3,0.000005,0.000005,0.005`,
        `${address},0,123,10.0.0.9,0,Normal,4,Server,2,4,16,-25,0,0.0079,0.001,${upstream},,99,0,0.00008,0.000001,0`,
      ].join("\n"),
      103,
    ).tracking.server;
  expect(serverAt("10.0.0.2").errorUs).toBeCloseTo(5 + 40 + 1 + 4);
  expect(serverAt("10.0.0.2").id).not.toBe(serverAt("10.0.0.2", "0A000009").id);
  expect(serverAt("169.254.169.123")).toBeNull();
  expect(serverAt("127.0.0.1").id).toMatch(/net:\[\d+\]$/);
});
