import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeSampleSet, encodeSampleSet } from "../../events/samples/codec.ts";
import { toDense } from "../../events/samples/sparse.ts";
import { forReport, sideOf } from "../samples.ts";
import { locate, notRecorded } from "./places.ts";
import { pieceOf, splice } from "./splice.ts";
import { START_US, stretch } from "./stretch.fixture.ts";

const windowAt = (tick, buckets, step = 1) => ({ startUs: START_US + tick * 1000, intervalUs: step * 1000, buckets });
function read(stretches, window) {
  const pieces = locate(stretches, window)?.map((part) => pieceOf(part.place.set, part, window.intervalUs));
  return pieces && splice(pieces, window.startUs, window.intervalUs);
}

test("however a recording is cut into stretches, a window holds its bytes and losses, each in its bucket", () => {
  const series = fc.array(fc.nat(3), { minLength: 60, maxLength: 60 });
  const cuts = fc.uniqueArray(fc.integer({ min: 1, max: 59 }), { maxLength: 6 });
  const shape = fc.tuple(fc.nat(19), fc.integer({ min: 1, max: 10 }), fc.integer({ min: 1, max: 4 }));
  const property = (a, b, lost, at, [from, buckets, step]) => {
    const edges = [0, ...at.sort((x, y) => x - y), 60];
    const stretches = edges.slice(1).map((end, index) => {
      const own = (values) => values.slice(edges[index], end);
      return stretch(edges[index], end - edges[index], [
        ["a", "10.0.0.1", own(a), own(lost)],
        ["b", "10.0.0.2", own(b)],
      ]);
    });
    const set = forReport(read(stretches, windowAt(from, buckets, step)));
    const due = (values) =>
      Uint32Array.from({ length: buckets }, (_, bucket) =>
        values.slice(from + bucket * step, from + (bucket + 1) * step).reduce((x, y) => x + y),
      );
    const of = (name) => set.tasks.find(({ task }) => task === name)?.ingress ?? new Uint32Array(buckets);
    expect([of("a"), of("b")]).toEqual([due(a), due(b)]);
    expect(set.ports[0].series.ingressBytes).toEqual(due(a.map((bytes, tick) => bytes + b[tick])));
    expect(set.ports[0].series.lostPackets).toEqual(due(lost));
    expect(Math.max(...set.ports[0].series.flows)).toBeLessThanOrEqual(1);
    const victim = set.conversations.find(({ task }) => task === "a");
    expect(victim ? toDense(victim.lost, buckets) : new Uint32Array(buckets)).toEqual(due(lost));
  };
  fc.assert(fc.property(series, series, series, cuts, shape, property), { seed: 1, numRuns: 50 });
});

test("a piece at a longer interval keeps none of its file in memory", () => {
  const file = decodeSampleSet(encodeSampleSet(stretch(0, 100, [["a", "10.0.0.1", { 3: 5 }, { 4: 2 }]]).set));
  const buffersOf = (value) =>
    ArrayBuffer.isView(value) ? [value.buffer] : value === Object(value) ? Object.values(value).flatMap(buffersOf) : [];
  const { buffer } = file.ports[0].series.ingressBytes;
  expect(buffersOf(file.conversations)).toContain(buffer);
  const piece = pieceOf(file, { from: 0, to: 100, shift: 0 }, 2000);
  expect(piece.set.conversations).toHaveLength(1);
  expect(buffersOf(piece)).not.toContain(buffer);
});

test("a window claims no more than its worst stretch", () => {
  const talk = [["a", "10.0.0.1", { 0: 5 }, { 1: 2 }]];
  const port = { loss: { exact: false, evidence: ["sequence"] }, nic: { dropped: 3, missed: 0, crcErrors: 1 } };
  const stretches = [stretch(0, 10), stretch(10, 10, talk, { port, clock: { errorUs: 70 } }), stretch(20, 10, talk)];
  const { clock, ports } = read(stretches, windowAt(5, 20));
  expect(clock.errorUs).toBe(70);
  expect(ports[0]).toMatchObject({ sawTcp: true, loss: { exact: false, evidence: ["ip-id", "sequence"] } });
  expect(ports[0].nic).toEqual({ dropped: 3, missed: 0, crcErrors: null });
  expect(read(stretches, windowAt(0, 10)).ports[0].loss).toBeUndefined();
  expect(
    read([stretch(0, 10), stretch(10, 10, [], { clock: { errorUs: null } })], windowAt(5, 10)).clock.errorUs,
  ).toBeNull();
});

test("a sender's side holds only what it exchanged with those who ask, and with peers that it could not name", () => {
  const talks = ["10.0.0.1", "10.0.0.2", "other"].map((address) => [`for-${address}`, address, { 0: 5 }]);
  const { conversations, tasks } = sideOf(read([stretch(0, 10, talks)], windowAt(0, 10)), ["10.0.0.2"]);
  expect(conversations.map(({ address }) => address)).toEqual(["10.0.0.2", "other"]);
  expect(tasks.map(({ task }) => task)).toEqual(["for-10.0.0.2", "for-other"]);
});

test.each([20_000, -20_000])("a window runs on through a step of %i µs", (stepUs) => {
  const stretches = [stretch(0, 100), stretch(100, 100, [["a", "10.0.0.1", { 0: 7 }]], { stepUs })];
  expect(read(stretches, windowAt(50, 100)).ports[0].series.ingressBytes[50]).toBe(7);
  expect(read(stretches, windowAt(100 + stepUs / 1000, 10)).ports[0].series.ingressBytes[0]).toBe(7);
});

test.each([
  [-5, "before all that it keeps"],
  [5, "its disk was full, or failed"],
  [50, "its clock stepped over that time"],
  [125, "its agent was stalled"],
  [205, "sampling was paused"],
])("a window at %i is not made up, and the reason is that %s", (tick, why) => {
  const stretches = [stretch(0, 10), stretch(20, 10), stretch(30, 10, [], { stepUs: 90_000 })];
  stretches.push(stretch(200, 10, [], { run: "b", after: "stall" }));
  expect(read(stretches, windowAt(tick, 10))).toBeUndefined();
  expect(notRecorded(stretches, windowAt(tick, 10), { stoppedBy: "pause", shortened: false })).toMatchObject({
    code: "not-recorded",
    message: expect.stringContaining(why),
    remedy: expect.stringContaining("2027-01-15T08:00:00.020000Z to 2027-01-15T08:00:00.030000Z"),
  });
});
