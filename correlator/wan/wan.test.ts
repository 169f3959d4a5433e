import fc from "fast-check";
import { expect, test } from "vitest";
import { counterStep } from "./counters.ts";
import { balance, isSaturated, peakUtilisation, recentUtilisation, routerTotal } from "./reconcile.ts";
import { uncovered } from "./spans.ts";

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
  ["a cached value", sample(0, 5), sample(2, 5), "cached"],
  ["a clock that stepped back", sample(10, 5), sample(8, 9), "cached"],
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

test("polling faster than the router's cache gives neither zero nor double", () => {
  let baseline = sample(0, 0);
  const rates = [];
  for (let second = 1; second <= 12; second++) {
    const next = sample(second, (second - (second % 3)) * 1000);
    const { kind, reading } = counterStep(baseline, next);
    if (kind === "cached") continue;
    rates.push((reading.inBytes * S) / (reading.endUs - reading.startUs));
    baseline = next;
  }
  expect(rates).toEqual([1000, 1000, 1000, 1000]);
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
