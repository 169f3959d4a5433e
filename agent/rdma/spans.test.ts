import fc from "fast-check";
import { expect, test } from "vitest";
import { decodePorts, decodeSampleSet, encodeSampleSet } from "../../events/samples/codec.ts";
import { spanCount } from "../../events/samples/rdma.ts";
import { RDMA_LIMITS } from "../../events/samples/rdma-counters.ts";
import { rdmaPort, steps } from "../../testing/rdma.fixture.ts";
import { host, wave } from "../../testing/sets.fixture.ts";
import { cutSpans, spliceRdma, withinSpanLimit } from "./spans.ts";

const value = fc.option(fc.integer({ min: 0, max: 2 ** 40 }));
const readings = fc.array(fc.tuple(fc.integer({ min: 1, max: 30_000 }), value), { minLength: 1 }).map((all) => {
  const edgesUs = [-7000];
  for (const [lengthUs] of all) edgesUs.push(edgesUs.at(-1) + lengthUs);
  return { edgesUs, values: all.map(([, amount]) => amount) };
});
const SEEDED = { seed: 1, numRuns: 200 };

test("however a recording is cut into stretches, a window has each reading once", () => {
  const borders = fc
    .uniqueArray(fc.integer({ min: 0, max: 200 }), { minLength: 2 })
    .map((all) => all.sort((a, b) => a - b));
  const property = fc.property(readings, borders, (spans, ms) => {
    const pieces = ms.slice(1).map((toMs, i) => {
      // A stretch may begin before the part of it that is wanted.
      const rdma = [rdmaPort({ ingressBytes: cutSpans(spans, (ms[i] - 3) * 1000, toMs * 1000) })];
      return { set: { intervalUs: 1000, rdma }, from: 3, to: 3 + toMs - ms[i] };
    });
    expect(spliceRdma(pieces).rdma[0].counters.ingressBytes).toEqual(cutSpans(spans, ms[0] * 1000, ms.at(-1) * 1000));
  });
  fc.assert(property, SEEDED);
});

test("a stretch in which the port was not read is a gap, not idleness", () => {
  const piece = (rdma) => ({ set: { intervalUs: 1000, rdma }, from: 0, to: 10 });
  const read = () => piece([rdmaPort({ ingressBytes: steps(10_000, [5]) })]);
  expect(spliceRdma([read(), piece(undefined), read()]).rdma[0].counters.ingressBytes).toEqual(
    steps(10_000, [5, null, 5]),
  );
});

test("readings survive a sample set, read whole or for its ports alone, and format 1 leaves them out", () => {
  const property = fc.property(readings, (ingressBytes) => {
    const set = host("a", { tasks: { t: wave(10) }, rdma: [rdmaPort({ ingressBytes })] });
    for (const decode of [decodeSampleSet, decodePorts]) expect(decode(encodeSampleSet(set)).rdma).toEqual(set.rdma);
    expect(decodeSampleSet(encodeSampleSet(set, 1))).not.toHaveProperty("rdma");
  });
  fc.assert(property, { ...SEEDED, numRuns: 30 });
});

test("too many readings are joined, and every byte is kept", () => {
  const ports = withinSpanLimit(Array(8).fill(rdmaPort({ ingressBytes: steps(1000, Array(10_001).fill(3)) })));
  expect(spanCount(ports)).toBeLessThanOrEqual(RDMA_LIMITS.spans);
  const { edgesUs, values } = ports[7].counters.ingressBytes;
  expect([edgesUs.at(-1), values.reduce((sum, one) => sum + one)]).toEqual([10_001_000, 30_003]);
});
