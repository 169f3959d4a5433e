import { expect, test } from "vitest";
import { START_US } from "./stretch.fixture.ts";
import { Timeline } from "./timeline.ts";

/** A host whose true time is START_US + `atUs`, on a clock that was stepped by `stepUs` and that chrony finds slow. */
function moment(atUs, { stepUs = 0, offsetUs = 0, source = "chrony" } = {}) {
  const monotonicNs = BigInt(5_000_000 + atUs) * 1000n;
  return {
    clocks: { monotonicNs, rawNs: monotonicNs, realtimeNs: BigInt(START_US + atUs + stepUs) * 1000n },
    reading: { source, status: "synchronised", offsetUs, errorUs: 10, server: null },
  };
}

/** Drains twice a second, and gives how far each stretch's time is from what its host believes, with its bound. */
function run(momentAt, drains) {
  const timeline = new Timeline(momentAt(300));
  let last;
  return Array.from({ length: drains }, (_, at) => {
    const now = momentAt(500_000 * (at + 1) + 300);
    timeline.mark(now);
    const tick = Number((now.clocks.monotonicNs - timeline.originNs) / 1_000_000n);
    const edgeNs = timeline.originNs + BigInt(tick) * 1_000_000n;
    const before = last;
    const believedUs = Number((now.clocks.realtimeNs + edgeNs - now.clocks.monotonicNs) / 1000n) + now.reading.offsetUs;
    last = { tick, believedUs };
    if (!before) return [];
    const { startUs, clock } = timeline.timeOf({ tick: before.tick, buckets: tick - before.tick });
    return { offUs: startUs - before.believedUs, phaseUs: startUs % 1000, ...clock };
  }).flat();
}

test("a steady clock's buckets lie on whole milliseconds, under chrony's own bound", () => {
  expect(run((atUs) => moment(atUs, { offsetUs: 12_345 }), 4)).toMatchObject(
    Array(3).fill({ offUs: 0, phaseUs: 0, errorUs: 10 }),
  );
});

test.each([400, -400, 7300, -3_600_000_300])(
  "a correction of %i µs is followed, and bounded all the while",
  (offsetUs) => {
    const stretches = run((atUs) => moment(atUs, { offsetUs: atUs > 1_200_000 ? offsetUs : 0 }), 16);
    for (const { offUs, errorUs, phaseUs } of stretches) {
      expect(phaseUs).toBe(0);
      expect(errorUs).toBeGreaterThanOrEqual(10 + Math.abs(offUs));
    }
    expect(stretches[1].errorUs).toBeGreaterThanOrEqual(Math.abs(offsetUs));
    expect(stretches.at(-1)).toMatchObject({ offUs: 0, errorUs: 10 });
  },
);

test("a step of the clock marks the one stretch in which it came", () => {
  const stretches = run((atUs) => moment(atUs, { source: "stated", stepUs: atUs > 1_200_000 ? 9_000_000 : 0 }), 4);
  expect(stretches).toMatchObject([
    { status: "synchronised", offUs: 0, errorUs: 10 },
    { status: "stepped", offUs: 0, errorUs: 9_000_010 },
    { status: "synchronised", offUs: 0, errorUs: 10 },
  ]);
});
