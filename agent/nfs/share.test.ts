import fc from "fast-check";
import { expect, test } from "vitest";
import { sparseEntries, sparseOf, sumSparse, toDense, toSparse } from "../../events/samples/sparse.ts";
import { nfsShares, shareNfs } from "./exchanges.ts";
import { causeOf, SERVER, simulate, sum } from "./link.fixture.ts";
import { shareWire } from "./share.ts";

const NFS = { kind: "kernel", service: "nfs" };
const [ADA, BO] = [causeOf(1), causeOf(2, "files:/data")];
const GRID = { buckets: 1000, intervalUs: 1000 };
const exchange = (arrays, rest) => ({
  ...{ owner: NFS, peer: SERVER, ...rest },
  arrays: { ingress: sparseOf(), egress: sparseOf(), ...arrays },
});
const read = (who, fromUs, toUs, receivedBytes) => ({
  who,
  server: SERVER,
  fromUs,
  toUs,
  requests: 1,
  sentBytes: 0,
  receivedBytes,
});
const flat = (sparse) => [...sparseEntries(sparse)].flat();
const counted = (all, at = 0) => ({
  ...{ at, startNs: BigInt(at) * 1_000_000n },
  exchanges: all.map((one) => ({ ...one, ingress: flat(one.arrays.ingress), egress: flat(one.arrays.egress) })),
});
const share = (all, requests) => shareNfs(all, { servers: nfsShares([counted(all)], requests, GRID), at: 0 }, 1000);
const totals = (parts, name = "ingress") =>
  Object.fromEntries(
    parts.map(({ owner, mounts, arrays }) => [`${owner.uid ?? "kernel"} ${mounts}`, sumSparse(arrays[name])]),
  );

test("no cell gives more than it has, nor to a request that was not alive in it", () => {
  const [cell, bytes] = [fc.integer({ min: -3, max: 12 }), fc.nat(100_000)];
  const claims = fc.array(fc.tuple(cell, cell, bytes, bytes), { maxLength: 20 });
  const property = fc.property(fc.array(bytes), fc.constantFrom("ingress", "egress"), claims, (wire, way, given) => {
    const all = given.map(([a, b, sentBytes, receivedBytes], who) => {
      return { who, first: Math.min(a, b), last: Math.max(a, b), requests: 1, sentBytes, receivedBytes };
    });
    const shared = shareWire(wire, way, all);
    for (const at of wire.keys()) {
      const shares = shared.of(at);
      expect(sum(shares.values())).toBeLessThanOrEqual(wire[at]);
      for (const [who, part] of shares) {
        expect(Number.isInteger(part) && part > 0 && all[who].first <= at && at <= all[who].last).toBe(true);
      }
    }
  });
  fc.assert(property, { seed: 1 });
});

test.each(["ingress", "egress"])(
  "%s: a short burst of small requests is told from a long stream, in time too",
  (way) => {
    const users = [
      { who: ADA, bytes: 1 << 20, depth: 3, fromUs: 0, toUs: 900_000 },
      { who: BO, bytes: 1 << 16, depth: 16, fromUs: 300_000, toUs: 600_000 },
    ];
    const { requests, truth, wire } = simulate(users, {
      way,
      bytesPerUs: 125,
      serverUs: 500,
      cellUs: 1000,
      cells: 1000,
    });
    const parts = share([exchange({ [way]: toSparse(wire) })], requests);
    const dense = parts.map(({ arrays }) => toDense(arrays[way], 1000));
    expect(wire.map((_, bucket) => sum(dense.map((one) => one[bucket])))).toEqual(wire);
    for (const [at, own] of truth.entries()) {
      const given = dense[parts.findIndex(({ owner }) => owner.uid === at + 1)];
      expect(sum(given) / sum(own)).toBeCloseTo(1, 2);
      expect(sum(own.map((bytes, bucket) => Math.min(bytes, given[bucket]))) / sum(own)).toBeGreaterThan(0.95);
    }
  },
);

test("what no read or write explains stays the kernel's", () => {
  const wire = [
    exchange({
      ingress: sparseOf([
        [5, 1_000_000],
        [50, 3000],
        [70, 5000],
        [90, 7000],
      ]),
    }),
  ];
  const unseen = { uid: 3, mount: "files:/old", process: null };
  const requests = [
    read(ADA, 4000, 5500, 10_000),
    read(null, 50_000, 50_100, 2900),
    read(unseen, 70_000, 70_100, 4900),
  ];
  expect(totals(share(wire, requests))).toEqual({
    "1 files:/home": 11_200,
    "kernel files:/old": 5000,
    "kernel undefined": 1_010_000 - 11_200,
  });
});

test("a request that crosses from one stretch into the next is paid for once", () => {
  const stretches = [499, 0].map((bucket) => [exchange({ ingress: sparseOf([[bucket, 10_000]]) })]);
  const row = stretches.map((all, n) => counted(all, 500 * n));
  const servers = nfsShares(row, [read(ADA, 499_000, 500_100, 15_000), read(BO, 499_000, 500_900, 5000)], GRID);
  expect(stretches.map((all, n) => totals(shareNfs(all, { servers, at: 500 * n }, 500)))).toEqual([
    { "1 files:/home": 10_000 },
    { "1 files:/home": 5000, "2 files:/data": 5000 },
  ]);
});

test("a task's allowance for headers is pooled over its requests, and lent to nobody else", () => {
  const wire = [
    exchange({
      ingress: sparseOf([
        [5, 100_000],
        [50, 15_000],
        [90, 15_000],
      ]),
    }),
  ];
  const requests = [
    read(ADA, 5000, 5100, 100_000),
    read(ADA, 50_000, 50_100, 10_000),
    read(BO, 90_000, 90_100, 10_000),
  ];
  expect(totals(share(wire, requests))).toEqual({
    "1 files:/home": 115_000,
    "2 files:/data": 11_200,
    "kernel undefined": 3800,
  });
});

test("two users of one cgroup stay apart", () => {
  const root = { ...ADA, uid: 0, process: { ...ADA.process, uid: 0 } };
  const requests = [read(root, 5000, 5100, 1000), read(ADA, 5000, 5200, 9000)];
  const parts = share([exchange({ ingress: sparseOf([[5, 10_000]]) })], requests);
  expect(totals(parts)).toEqual({ "0 files:/home": 1000, "1 files:/home": 9000 });
});

test("nothing is kept for a server that no sampled port reaches", () => {
  const requests = [SERVER, "10.2.0.2"].map((server) => ({ ...read(ADA, 5000, 5100, 1000), server }));
  const row = [counted([exchange({ ingress: sparseOf([[5, 1000]]) })])];
  expect([...nfsShares(row, requests, GRID).keys()]).toEqual([SERVER]);
});

test("other servers and other owners are left alone", () => {
  const arrays = { ingress: sparseOf([[5, 1000]]) };
  const all = [exchange(arrays, { peer: "10.2.0.2" }), exchange(arrays, { owner: { kind: "cgroup", uid: 9 } })];
  expect(share(all, [read(ADA, 5000, 5100, 1000)])).toEqual(all);
});

test("a bond's ports share one server's requests, and loss goes with the bytes", () => {
  const on = (port) => exchange({ ingress: sparseOf([[5, 20_000]]), lost: sparseOf([[5, 4]]) }, { port });
  const parts = share([on("a"), on("b")], [read(ADA, 5000, 5100, 30_000), read(BO, 5000, 5200, 10_000)]);
  const ofA = parts.filter(({ port }) => port === "a");
  expect(totals(ofA)).toEqual({ "1 files:/home": 15_000, "2 files:/data": 5000 });
  expect(totals(ofA, "lost")).toEqual({ "1 files:/home": 3, "2 files:/data": 1 });
});
