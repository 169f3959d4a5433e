import fc from "fast-check";
import { expect, test } from "vitest";
import { UsageError } from "./errors.ts";
import {
  formatBytes,
  formatDuration,
  formatTime,
  parseBitsPerSecond,
  parseBytes,
  parseDurationUs,
  parseStartUs,
  parseTimeUs,
} from "./units.ts";

test.each([
  ["100us", 100],
  ["100µs", 100],
  ["100 μs", 100],
  [" 1MS ", 1000],
  ["0.5ms", 500],
  ["10m", 600e6],
  ["1h30m", 5400e6],
  ["2 days", 172_800e6],
  ["0", 0],
])("the duration %j", (text, us) => expect(parseDurationUs(text)).toBe(us));

test.each(["", "10", "ms", "-1s", "1,5s", "1 fortnight", "1s x"])("%j is no duration", (text) =>
  expect(() => parseDurationUs(text)).toThrow(UsageError),
);

test.each(["10G", "10g", "10Gbps", "10 Gbit/s", "10Gb/s", "10GbE", "10000M", "10000000000"])("the speed %j", (text) =>
  expect(parseBitsPerSecond(text)).toBe(1e10),
);

test.each(["10GB/s", "10GBps", "10000", "0G", "fast", "-1G"])("%j is no link speed", (text) =>
  expect(() => parseBitsPerSecond(text)).toThrow(UsageError),
);

test("sizes are decimal unless they say otherwise", () => {
  expect(["3.6MB", "400 kb", "1GiB", "12"].map(parseBytes)).toEqual([3_600_000, 400_000, 2 ** 30, 12]);
});

test("a time keeps its microseconds and its zone", () => {
  expect(parseTimeUs("2026-12-25T07:00:00.000123+01:00")).toBe(Date.UTC(2026, 11, 25, 6) * 1000 + 123);
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 4e15 }), (us) => parseTimeUs(formatTime(us)) === us),
    { seed: 1 },
  );
});

test.each(["2026-12-25T06:00:00", "2026-02-30T00:00:00Z", "2026-13-01T00:00:00Z", "soon"])("%j is no time", (text) =>
  expect(() => parseTimeUs(text)).toThrow(UsageError),
);

test("a start may be how long ago, but a bare duration could as well be ahead", () => {
  for (const text of ["90s ago", " 1 min 30 s  AGO "]) {
    const [beforeUs, startUs, afterUs] = [Date.now() * 1000, parseStartUs(text) + 90e6, Date.now() * 1000];
    expect(beforeUs <= startUs && startUs <= afterUs).toBe(true);
  }
  for (const text of ["30s", "ago", "30 ago"]) expect(() => parseStartUs(text)).toThrow(UsageError);
});

test("amounts round into the next unit", () => {
  expect([999, 999_999, 1_500_000].map(formatBytes)).toEqual(["999 B", "1 MB", "1.5 MB"]);
  expect([100, 2_000_000, 600e6].map(formatDuration)).toEqual(["100 µs", "2 s", "10 min"]);
});
