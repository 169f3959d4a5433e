// The correlator against the definitions, written out again in the slowest and plainest way.
import fc from "fast-check";
import { expect, test } from "vitest";
import { Report } from "../events/reports/report.ts";
import { clock, host, reportOf } from "../testing/sets.fixture.ts";

const total = (values) => [...values].reduce((sum, value) => sum + value, 0);
const range = (from, to) => Array.from({ length: Math.max(0, to - from) }, (_, i) => from + i);

function naiveBursts(set, port) {
  const line = (port.linkBitsPerSecond / 8) * (set.intervalUs / 1e6);
  const capped = [...port.series.ingressBytes];
  for (
    let over = capped.findIndex((bytes) => bytes > line);
    over >= 0;
    over = capped.findIndex((bytes) => bytes > line)
  ) {
    if (over > 0) capped[over - 1] += capped[over] - line;
    capped[over] = line;
  }
  const runs = [
    ...capped
      .map((bytes) => (bytes > line / 2 ? "#" : "."))
      .join("")
      .matchAll(/#+/g),
  ];
  return runs.map(({ index, 0: run }) => {
    const buckets = range(index, index + run.length);
    return { set, port, buckets, sizes: buckets.map((i) => capped[i]) };
  });
}

function naive(sets) {
  const { buckets, intervalUs } = sets[0];
  const bounded = sets.filter((set) => set.clock.errorUs !== null);
  const oneServer = bounded.every((set) => set.clock.server && set.clock.server.id === bounded[0].clock.server?.id);
  const tighter = oneServer && bounded.every((a) => bounded.some((b) => a.clock.server.errorUs <= b.clock.errorUs));
  const trimOf = (set) => Math.round((tighter ? set.clock.server.errorUs : set.clock.errorUs) / intervalUs);
  const all = sets.flatMap((set) => set.ports.flatMap((port) => naiveBursts(set, port)));
  const count = (name, i, certain) =>
    all.filter(({ set, port, buckets: own }) => {
      if (!bounded.includes(set) || port.switch !== name) return false;
      const trim = certain ? trimOf(set) : 0;
      return own.includes(i - trim) && own.includes(i + trim);
    }).length;
  const series = (certain) => range(0, buckets).map((i) => Math.max(count("s1", i, certain), count("s2", i, certain)));
  const bursts = all.map(({ set, port, buckets: own, sizes }) => {
    const within = (values) => total(own.map((i) => values[i]));
    const shares = Object.fromEntries((set.tasks ?? []).map((task) => [task.task, within(task.ingress)]));
    shares.unattributed = Math.max(
      0,
      total(set.ports.map((one) => within(one.series.ingressBytes))) - total(Object.values(shares)),
    );
    const repair = range(own[0], Math.min(buckets, own.at(-1) + 1 + 10_000 / intervalUs));
    return {
      host: set.host,
      interface: port.interface,
      startBucket: own[0],
      lengthBuckets: own.length,
      bytes: total(sizes),
      peakBytes: Math.max(...sizes),
      maxContention: bounded.includes(set) ? Math.max(...own.map((i) => count(port.switch, i, false))) : null,
      lossy: port.sawTcp ? repair.some((i) => port.series.ingressRetransmitBytes[i] > 0) : null,
      shares: Object.entries(shares).map(([task, bytes]) => [
        task,
        (bytes * total(sizes)) / total(Object.values(shares)),
      ]),
    };
  });
  return { bursts, measured: bounded.length > 0 ? series(false) : null, certain: series(true) };
}

const racks = fc
  .record({ buckets: fc.integer({ min: 1, max: 40 }), intervalUs: fc.constantFrom(1000, 2000, 10_000) })
  .chain((grid) => {
    const series = (value) =>
      fc.array(value, { minLength: grid.buckets, maxLength: grid.buckets }).map((values) => Uint32Array.from(values));
    const line = grid.intervalUs * 25;
    const bytes = fc.oneof(fc.constantFrom(0, 0, line / 2, line), fc.nat(line), fc.nat(line), fc.nat(3 * line));
    const port = fc.record({
      switch: fc.constantFrom("s1", "s1", "s2"),
      linkBitsPerSecond: fc.constantFrom(200e6, 400e6),
      sawTcp: fc.boolean(),
      series: fc.record({
        ingressBytes: series(bytes),
        ingressRetransmitBytes: series(fc.constantFrom(...Array(15).fill(0), 1514)),
      }),
    });
    const server = fc.option(fc.record({ id: fc.constantFrom("n1", "n1", "n1", "n2"), errorUs: fc.nat(1500) }), {
      freq: 10,
    });
    const one = fc.record({
      ports: fc.array(port, { minLength: 1, maxLength: 2 }),
      tasks: fc.option(fc.dictionary(fc.constantFrom("x", "y", "z"), series(fc.nat(line / 2)))),
      clock: fc.tuple(fc.option(fc.nat(4000)), server).map(([errorUs, followed]) => clock(errorUs, followed)),
    });
    return fc.array(one, { minLength: 1, maxLength: 5 }).map((hosts) =>
      hosts.map(({ ports, tasks, clock }, i) => ({
        ...host(`h${i}`, { ingress: ports[0].series.ingressBytes, tasks, clock, intervalUs: grid.intervalUs }),
        ports: ports.map((port, n) => ({ ...port, interface: `eth${n}`, nic: null })),
      })),
    );
  });

test("any rack's report follows the definitions", () => {
  const property = fc.property(racks, (sets) => {
    const report = Report.parse(reportOf(sets));
    const { bursts, measured, certain } = naive(sets);
    expect(report.bursts).toMatchObject(bursts.map(({ shares: _, ...burst }) => burst));
    for (const [index, { shares }] of bursts.entries()) {
      const got = new Map(report.bursts[index].tasks.map(({ task, bytes }) => [task, bytes]));
      for (const [task, bytes] of shares) expect(Math.abs((got.get(task) ?? 0) - bytes)).toBeLessThan(0.51);
    }
    for (const { task, burstBytes, contendedBytes } of report.tasks) {
      const own = (some) =>
        total(some.flatMap((burst) => burst.tasks.filter((share) => share.task === task).map((share) => share.bytes)));
      expect([burstBytes, contendedBytes ?? 0]).toEqual([
        own(report.bursts),
        own(report.bursts.filter((burst) => burst.maxContention >= 2)),
      ]);
    }
    if (!measured) return void expect(report.contention.max).toBeNull();
    expect(report.contention).toEqual({
      series: measured,
      mean: total(measured) / measured.length,
      p90: Math.min(
        ...measured.filter((level) => measured.filter((other) => other <= level).length * 10 >= measured.length * 9),
      ),
      max: Math.max(...measured),
      certain: { mean: total(certain) / certain.length, max: Math.max(...certain) },
    });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("the order of the sets changes nothing, and they are left as they were", () => {
  const shuffled = racks.chain((sets) =>
    fc.tuple(fc.constant(sets), fc.shuffledSubarray(sets, { minLength: sets.length })),
  );
  const property = fc.property(shuffled, ([sets, others]) => {
    const before = JSON.stringify(sets);
    expect(JSON.stringify(reportOf(others))).toBe(JSON.stringify(reportOf(sets)));
    expect(JSON.stringify(sets)).toBe(before);
  });
  fc.assert(property, { seed: 2, numRuns: 50 });
});
