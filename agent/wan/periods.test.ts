import fc from "fast-check";
import { expect, test } from "vitest";
import { Periods, partOf } from "./periods.ts";

const SECOND = 1_000_000;
const PERIOD = 10 * SECOND;
const T0 = 1_800_000_000 * SECOND;
const spansOf = (slices) =>
  slices.flatMap(({ closes }) => (closes ? [[closes.startUs, closes.endUs].map((us) => (us - T0) / SECOND)] : []));

test("the first period starts where counting did, and ends on the grid", () => {
  const periods = new Periods(T0 + 3 * SECOND, 0);
  expect(periods.advance(T0 + 9 * SECOND, 6 * SECOND, PERIOD)).toEqual([{ from: 0, to: 1, closes: null }]);
  expect(periods.advance(T0 + PERIOD + 2000, SECOND, PERIOD)).toEqual([
    { from: 0, to: 1, closes: { startUs: T0 + 3 * SECOND, endUs: T0 + PERIOD } },
  ]);
  expect(periods.cut()).toEqual({ startUs: T0 + PERIOD, endUs: T0 + PERIOD + 2000 });
});

test("a stall's bytes are spread over the periods that it spans", () => {
  const slices = new Periods(T0 + 5 * SECOND, 0).advance(T0 + 25 * SECOND, 20 * SECOND, PERIOD);
  expect(spansOf(slices)).toEqual([
    [5, 10],
    [10, 20],
  ]);
  expect(slices.map((slice) => partOf(1000, slice))).toEqual([250, 500, 250]);
});

test("a stall of a day comes in five-minute periods", () => {
  expect(spansOf(new Periods(T0, 0).advance(T0 + 86_400 * SECOND, 86_400 * SECOND, PERIOD))).toHaveLength(288);
});

test("a step forwards leaves a gap", () => {
  const periods = new Periods(T0, 0);
  periods.advance(T0 + 4 * SECOND, 4 * SECOND, PERIOD);
  expect(spansOf(periods.advance(T0 + 70 * SECOND, SECOND, PERIOD))).toEqual([
    [0, 4],
    [69, 70],
  ]);
});

test("a restart on a clock that was set back waits for the last period's end, but not for long", () => {
  expect(new Periods(T0, T0 + 60 * SECOND).cut().startUs).toBe(T0 + 60 * SECOND);
  expect(new Periods(T0, T0 + 600 * SECOND).cut().startUs).toBe(T0);
});

test("a clock that returns from hours away to just before where it left counts no time twice", () => {
  const periods = new Periods(T0, 0);
  periods.advance(T0 + 4 * SECOND, 4 * SECOND, PERIOD);
  periods.advance(T0 - 7199 * SECOND, SECOND, PERIOD);
  periods.advance(T0 + 2 * SECOND, SECOND, PERIOD);
  expect(spansOf(periods.advance(T0 + 10 * SECOND, 8 * SECOND, PERIOD))).toEqual([[4, 10]]);
});

test("whatever the clock does, periods never overlap and every byte is in one", () => {
  const reading = fc.record({
    elapsedUs: fc.integer({ min: 0, max: 40 * SECOND }),
    stepUs: fc.oneof(fc.constant(0), fc.integer({ min: -60 * SECOND, max: 60 * SECOND })),
    periodUs: fc.constantFrom(SECOND, PERIOD),
    bytes: fc.integer({ min: 0, max: 2 ** 40 }),
  });
  const property = fc.property(fc.array(reading, { maxLength: 30 }), (readings) => {
    const periods = new Periods(T0, 0);
    let [nowUs, lastEndUs] = [T0, T0];
    for (const { elapsedUs, stepUs, periodUs, bytes } of readings) {
      nowUs += elapsedUs + stepUs;
      const slices = periods.advance(nowUs, elapsedUs, periodUs);
      expect(slices.reduce((sum, slice) => sum + partOf(bytes, slice), 0)).toBe(bytes);
      for (const { startUs, endUs } of slices.flatMap(({ closes }) => closes ?? [])) {
        expect(lastEndUs <= startUs && startUs < endUs).toBe(true);
        lastEndUs = endUs;
      }
    }
  });
  fc.assert(property, { seed: 6, numRuns: 200 });
});
