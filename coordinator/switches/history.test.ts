import fc from "fast-check";
import { expect, test } from "vitest";
import { SwitchHistory } from "./history.ts";

const S = 1_000_000;
const T0 = 1000 * S;

/** One poll, `second`s in. Each port is [outDiscards, outBytes]. */
function poll(second, ports, { epoch = "e", upFor = 5000 + second } = {}) {
  const sample = ([outDiscards, outBytes]) => ({
    epoch,
    uptimeTicks: Math.round(upFor * 100),
    values: { outDiscards: BigInt(outDiscards), outBytes: BigInt(outBytes) },
  });
  const askedUs = T0 + second * S;
  return {
    askedUs,
    answeredUs: askedUs + 1000,
    ports: new Map(Object.entries(ports).map(([name, values]) => [name, sample(values)])),
  };
}
const around = (history, from, to, port = "p") => history.around(port, T0 + from * S, T0 + to * S);

/** Polls of one port 10 s apart, of a switch with no cache. */
function historyOf(...steps) {
  const history = new SwitchHistory();
  for (const [index, [discards, bytes, rest]] of steps.entries()) {
    history.add(poll(10 * index, { p: [discards, bytes] }, rest), 0);
  }
  return history;
}

test("whatever a switch's cache, the counts hold all of the window and nothing outside the stated span", () => {
  const plans = fc.record({
    cache: fc.constantFrom(1, 3, 10, 60, 300),
    phase: fc.nat(299),
    every: fc.constantFrom(1, 10, 30),
    start: fc.integer({ min: 100, max: 400 }),
    isBusy: fc.boolean(),
    drops: fc.array(fc.nat(900), { maxLength: 30 }),
    bytes: fc.constantFrom(1, 1e9),
  });
  fc.assert(
    fc.property(plans, ({ cache, phase, every, start, isBusy, drops: others, bytes }) => {
      const drops = [...others, start + 1];
      const dropsIn = (from, to) => drops.filter((at) => at > from && at <= to).length;
      const history = new SwitchHistory();
      for (let second = 0; second < 1100; second += every) {
        const cached = second - ((second + phase) % cache);
        const sent = (moves) => 1e6 + (moves ? 1000 * cached : 0);
        history.add(poll(second, { p: [dropsIn(-1, cached), sent(isBusy)], other: [0, sent(true)] }));
        if (second % 90 === 0) history.trim(0, bytes);
      }
      const { outDiscards, fromUs, toUs } = around(history, start, start + 2);
      expect(outDiscards).toBeGreaterThanOrEqual(dropsIn(start, start + 2));
      expect(outDiscards).toBeLessThanOrEqual(dropsIn((fromUs - T0) / S, (toUs - T0) / S));
      // A busy port is counted within a refresh or two of the window.
      if (bytes > 1 && isBusy) expect((toUs - T0) / S - start).toBeLessThan(2 * (cache + every) + 5);
    }),
    { seed: 1, numRuns: 80 },
  );
});

test("counters that stand still are not taken for a quiet port until they must have been refreshed", () => {
  const [alone, among, stated] = [new SwitchHistory(), new SwitchHistory(), new SwitchHistory()];
  const settled = {};
  for (let second = 0; second < 400; second += 5) {
    alone.add(poll(second, { p: [7, 100] }));
    among.add(poll(second, { p: [7, 100], other: [0, 1 + second] }));
    stated.add(poll(second, { p: [7, 100] }), 8 * S);
    for (const [name, history] of Object.entries({ alone, among, stated })) {
      if (around(history, 18, 20).outDiscards === 0) settled[name] ??= second;
    }
  }
  expect(settled).toEqual({ alone: 350, among: 50, stated: 30 });
});

test("a refresh just after the window may still hold older values, on a port that stands still too", () => {
  const history = new SwitchHistory();
  for (const second of [0, 21, 22, 60]) history.add(poll(second, { p: [7, 100], other: [0, second < 22 ? 1 : 2] }));
  expect(around(history, 18, 20)).toBe("not-yet");
});

test("a wrap is counted through, and a counter that the switch lacks is null", () => {
  expect(around(historyOf([2 ** 32 - 10, 100], [15, 300]), 1, 2)).toEqual({
    outDiscards: 25,
    outBytes: 200,
    outErrors: null,
    inDiscards: null,
    inErrors: null,
    fromUs: T0,
    toUs: T0 + 10 * S + 1000,
  });
});

test.each([
  ["cleared discards", [900, 100], [3, 200]],
  ["discards cleared from high up", [3e9, 100], [3, 200]],
  ["cleared bytes", [0, 900], [40, 200]],
  ["a wild value", [5, 100], [2 ** 32 - 1, 200]],
  ["a restart that the counters have caught up with", [5, 100], [50, 200, { upFor: 4 }]],
  ["a declared discontinuity", [5, 100], [50, 200, { epoch: "other" }]],
  ["a first reading of zeros", [0, 0], [5000, 1e9]],
])("%s gives no count, and the next span has one again", (_, before, after) => {
  const rest = after[2] && { ...after[2], ...(after[2].upFor && { upFor: 14 }) };
  const history = historyOf(before, after, [after[0], after[1] + 9, rest]);
  expect(around(history, 1, 2)).toBe("reset");
  expect(around(history, 11, 12)).toMatchObject({ outDiscards: 0, outBytes: 9 });
});

test("a counter that reads 0 for a while and then comes back has discarded nothing", () => {
  const history = historyOf([900, 100], [0, 200], [0, 300], [900, 400], [905, 500]);
  expect(around(history, 21, 22)).toBe("reset");
  expect(around(history, 31, 32)).toMatchObject({ outDiscards: 5 });
});

test("a window needs a reading on each side, and a clock that went back voids them", () => {
  const history = historyOf([0, 1], [0, 2], [0, 3]);
  expect([around(history, -1, 2), around(history, 1, 2, "new"), around(history, 19, 21)]).toEqual([
    "not-before",
    "not-before",
    "not-yet",
  ]);
  history.add(poll(5, { p: [9, 9] }), 0);
  expect(around(history, 1, 2)).toBe("not-before");
});

test("a clock that goes back during a poll voids them too, and gives no count below 0", () => {
  const history = historyOf([0, 1], [5, 2], [9, 3]);
  history.add({ ...poll(30, { p: [20, 4] }), answeredUs: T0 }, 0);
  expect(around(history, 1, 2)).toBe("not-before");
});

test("thinning keeps recent spans short, and old readings go", () => {
  const history = new SwitchHistory();
  for (let second = 0; second <= 7200; second += 10) {
    history.add(poll(second, { p: [second, 1 + second] }), 0);
    history.trim(T0 + (second - 3600) * S, 24 * 56);
  }
  expect(around(history, 7181, 7183).outDiscards).toBe(10);
  expect(around(history, 4001, 4003).outDiscards).toBeLessThan(2000);
  expect(around(history, 1001, 1003)).toBe("not-before");
});
