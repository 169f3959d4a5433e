import fc from "fast-check";
import { expect, test } from "vitest";
import { counterStep } from "./counters.ts";
import { balance, isSaturated, peakUtilisation, recentUtilisation, routerTotal } from "./reconcile.ts";
import { uncovered } from "./spans.ts";
import { CounterTracker } from "./tracker.ts";

const S = 1_000_000;
const sample = (atS, octets, rest = {}) => ({
  atUs: atS * S,
  epoch: "a",
  uptimeTicks: (100_000 + atS * 100) % 2 ** 32,
  width: 64,
  inOctets: `${octets}`,
  outOctets: `${octets}`,
  bitsPerSecond: 1e8,
  ...rest,
});
const narrow = { width: 32 };

test.each([
  ["a 32-bit wrap", sample(0, 2 ** 32 - 100, narrow), sample(10, 50, narrow), 150],
  ["an hour's outage", sample(0, 5), sample(3600, 1e10), 1e10 - 5],
  ["sysUpTime's wrap", sample(0, 5, { uptimeTicks: 2 ** 32 - 500 }), sample(10, 9, { uptimeTicks: 500 }), 4],
  ["an idle link", sample(0, 5), sample(30, 5), 0],
  ["a clock that stepped back", sample(10, 5), sample(8, 9), "early"],
  ["a stored sample from a clock that was ahead", sample(3600, 5), sample(8, 9), "gap"],
  ["an absurd value", sample(0, 5), sample(10, 3e16), "gap"],
  ["three times the line rate", sample(0, 5), sample(10, 3.75e8), "gap"],
  ["the same on a faster port", sample(0, 5), sample(10, 3.75e8 + 5, { portBitsPerSecond: 1e9 }), 3.75e8],
  ["a cleared counter", sample(0, 1e12), sample(10, 50), "gap"],
  ["a counter that read 0 for a moment", sample(0, 0), sample(10, 1e12), "gap"],
  ["a new counter", sample(0, 0), sample(10, 50), 50],
  ["a cleared 32-bit counter", sample(0, 1e9, narrow), sample(10, 50, narrow), "gap"],
  ["a restart after which the counter is higher", sample(0, 5), sample(60, 1e6, { uptimeTicks: 900 }), "gap"],
  ["a declared discontinuity", sample(0, 5), sample(10, 9, { epoch: "b" }), "gap"],
  ["time for a 32-bit counter to wrap twice", sample(0, 5, narrow), sample(400, 9, narrow), "gap"],
])("%s", (_, before, after, expected) => {
  const step = counterStep(before, after);
  expect(step.reading?.inBytes ?? step.kind).toBe(expected);
});

/** Polls as the poller does. The router's counters refresh every `everyS`, and `octetsAt` is the truth. */
function track({ pollS, everyS, fromS = 0, forS, octetsAt, answers = () => true }) {
  const at = (atS) => sample(atS, 1000 + Math.round(octetsAt(atS - (atS % everyS))));
  const tracker = new CounterTracker(pollS * S, at(fromS), false);
  const readings = [];
  let polls = 0;
  for (let atS = fromS; atS < fromS + forS; polls++) {
    atS += tracker.probeInUs / S || pollS - (atS % pollS);
    if (answers(atS)) readings.push(...tracker.take(at(atS)));
  }
  const shares = readings.map(({ inBytes, startUs, endUs }) => (inBytes * 8 * S) / (endUs - startUs) / 1e8);
  const unread = uncovered(readings, { startUs: readings[0]?.startUs, endUs: readings.at(-1)?.endUs });
  return { readings, shares, unread, polls };
}
const half = (atS) => atS * 6.25e6;

test("a steady link reads as steady, however seldom its counters refresh and wherever polling begins", () => {
  const timings = fc.constantFrom([1, 1], [1, 3], [10, 1], [10, 10], [10, 30], [10, 45], [10, 60], [10, 67], [30, 300]);
  const property = fc.property(timings, fc.nat(300), ([pollS, everyS], fromS) => {
    const forS = 20 * Math.max(pollS, everyS);
    const { readings, shares, unread, polls } = track({ pollS, everyS, fromS, forS, octetsAt: half });
    expect(readings.at(-1).endUs - readings[0].startUs).toBeGreaterThan(0.8 * forS * S);
    expect(unread).toEqual([]);
    // The first change may be seen a whole poll late.
    for (const [at, share] of shares.entries())
      expect(Math.abs(share - 0.5)).toBeLessThan(at < 10 && everyS > 1 ? 0.5 : 0.04);
    expect(Math.max(...shares)).toBeLessThan(everyS >= 60 ? 0.61 : 1);
    expect(polls).toBeLessThan((3.5 * forS) / pollS);
  });
  fc.assert(property, { seed: 1 });
});

test("a quick router's first poll counts, and a link that falls idle reads 0 within 30 s", () => {
  const { readings, shares } = track({ pollS: 10, everyS: 1, forS: 80, octetsAt: (atS) => half(Math.min(atS, 40)) });
  expect(readings[0].startUs).toBe(0);
  expect(shares).toEqual([0.5, 0.5, 0.5, 0.5, 0, 0]);
});

test("on a slow router, neither an outage nor the end of an idle time makes a false peak", () => {
  const octetsAt = (atS) => half(Math.min(atS, 900) + Math.max(0, atS - 1500));
  const answers = (atS) => atS < 400 || atS > 530;
  const { readings, shares, unread } = track({ pollS: 10, everyS: 60, forS: 2100, octetsAt, answers });
  expect([Math.min(...shares), unread]).toEqual([0, []]);
  expect(Math.max(...shares)).toBeLessThan(0.53);
  expect(readings.reduce((sum, { inBytes }) => sum + inBytes, 0)).toBe(octetsAt(2100) - octetsAt(60));
});

test("counters that have never been seen to change are idle only after five minutes", () => {
  const still = (forS) => track({ pollS: 10, everyS: 1, forS, octetsAt: () => 0 }).shares;
  expect([still(300), new Set(still(400))]).toEqual([[], new Set([0])]);
});

test("counters that are behind the router's others are not taken for an idle link", () => {
  const after400s = (rest) => new CounterTracker(10 * S, sample(0, 5), true).take(sample(400, 5, rest));
  expect(after400s({})).toMatchObject([{ inBytes: 0 }]);
  expect(after400s({ behind: true })).toEqual([]);
});

test("the terms always add up to the router's bytes, and only one of the last two is above 0", () => {
  const amount = fc.nat(1e9);
  const property = fc.property(amount, amount, amount, amount, fc.integer({ min: -14, max: 50 }), (...values) => {
    const [attributedBytes, portBytes, packets, bytes, framing] = values;
    const link = { from: "a", to: ["b"], framing };
    const b = balance(link, "out", { attributedBytes, portBytes, packets }, { bytes, utilisation: null });
    expect(b.attributedBytes + b.unattributedBytes + b.framingBytes + b.unexplainedBytes - b.excessBytes).toBe(bytes);
    expect(Math.min(b.unexplainedBytes, b.excessBytes)).toBe(0);
  });
  fc.assert(property, { seed: 1 });
});

const reading = (fromS, toS, outBytes) => ({
  startUs: fromS * S,
  endUs: toS * S,
  inBytes: 0,
  outBytes,
  bitsPerSecond: 800,
});

test("a reading that is partly in the range counts in proportion, and unread time not at all", () => {
  const readings = [reading(0, 10, 1000), reading(20, 30, 500)];
  const range = { startUs: 5 * S, endUs: 25 * S };
  expect(routerTotal(readings, "out", range)).toEqual({ bytes: 750, coveredUs: 10 * S, utilisation: 0.75 });
  expect(uncovered(readings, range)).toEqual([{ startUs: 10 * S, endUs: 20 * S }]);
});

test("saturation needs the whole window, and survives a dip", () => {
  const link = { saturatedFor: 20 * S, saturatedAbove: 0.9 };
  expect(recentUtilisation(link, [reading(0, 10, 1000)], "out")).toBeNull();
  expect(recentUtilisation(link, [reading(0, 10, 1000), reading(10, 20, 900)], "out")).toBe(0.95);
  const busyMiddle = [100, 1000, 800, 0].map((bytes, at) => reading(at * 10, at * 10 + 10, bytes));
  expect(peakUtilisation(link, busyMiddle, "out")).toBe(0.9);
  const states = [];
  for (const utilisation of [0.85, 0.95, 0.85, null, 0.5]) states.push(isSaturated(link, utilisation, states.at(-1)));
  expect(states).toEqual([false, true, true, true, false]);
});
