import { expect, test } from "vitest";
import { causeOf, SERVER, simulate, sum } from "./link.fixture.ts";
import { NfsReadings } from "./readings.ts";
import { RequestQueue } from "./requests.ts";

const READ_US = 250_000;
const NFS = { owner: { kind: "kernel", service: "nfs" }, program: "", peer: SERVER, ingressBytes: 0, egressBytes: 0 };

/** Passes each cell of the wire as a reading. It shows a request only once that has ended. */
async function replay({ wire, requests }, field, { isTracing = true, behindUs = 0 } = {}) {
  let [nowUs, queue, next] = [0, undefined, 0];
  const follow = (wants) => {
    queue = new RequestQueue(wants);
    return { take: () => queue.held.splice(0), sawTraffic() {}, isTracing: () => isTracing };
  };
  const readings = new NfsReadings({ follow }, async ({ uid }) => ({ owner: { kind: "cgroup", uid }, program: "dd" }));
  const passed = [];
  for (const [at, bytes] of wire.entries()) {
    nowUs += READ_US;
    for (; requests[next]?.toUs < nowUs + behindUs; next++) queue.add(requests[next].who, { ...requests[next] });
    queue.trim(nowUs + behindUs);
    const reading = { fromUs: nowUs - READ_US, toUs: nowUs, charges: bytes > 0 ? [{ ...NFS, [field]: bytes }] : [] };
    for (const ready of await readings.pass(reading, at === wire.length - 1))
      passed.push({ ...ready, waitedUs: nowUs - ready.toUs });
  }
  return passed;
}

const bytesOf = (readings, field, uid) =>
  sum(
    readings.flatMap(({ charges }) => charges.filter((one) => !uid || one.owner.uid === uid).map((one) => one[field])),
  );

test.each([
  ["ingress", 0],
  ["egress", 0],
  ["ingress", 30e6],
])("%s on a slow link, with the agent %d µs behind", async (way, behindUs) => {
  const users = [
    { who: causeOf(1), bytes: 1 << 20, depth: 3, fromUs: 1e6, toUs: 50e6 },
    { who: causeOf(2), bytes: 1 << 18, depth: 4, fromUs: 10e6, toUs: 40e6 },
  ];
  const link = simulate(users, { way, bytesPerUs: 2.5, serverUs: 300_000, cellUs: READ_US, cells: 240 });
  const field = `${way}Bytes`;
  const passed = await replay(link, field, { behindUs });
  expect(passed.map((reading) => bytesOf([reading], field))).toEqual(link.wire);
  for (const [at, own] of link.truth.entries()) {
    expect(Math.abs(bytesOf(passed, field, at + 1) - sum(own)) / sum(link.wire)).toBeLessThan(0.01);
  }
  expect(bytesOf(passed, field, 1) + bytesOf(passed, field, 2)).toBeGreaterThan(0.99 * sum(link.wire));
  expect(Math.max(...passed.map(({ waitedUs }) => waitedUs))).toBe(3_000_000);
});

test("nothing waits where there is no NFS traffic, or no tracing", async () => {
  for (const [wire, isTracing] of [
    [[0, 0, 0], true],
    [[5, 5, 5], false],
  ]) {
    const passed = await replay({ wire, requests: [] }, "egressBytes", { isTracing });
    expect(passed.map(({ waitedUs }) => waitedUs)).toEqual([0, 0, 0]);
  }
});

test("the last reading brings out all that waited", async () => {
  const passed = await replay({ wire: [5, 0, 7], requests: [] }, "egressBytes");
  expect(passed.map((reading) => bytesOf([reading], "egressBytes"))).toEqual([5, 0, 7]);
});

test("a flood of requests is merged over longer times, and then left out", () => {
  const queue = new RequestQueue({ grainUs: 1000, keepUs: 1e6 });
  const add = (origin, atUs) =>
    queue.add(origin, { fromUs: atUs, toUs: atUs, requests: 1, sentBytes: 1, receivedBytes: 0 });
  for (let n = 0; n < 200_000; n++) add(queue, n * 1000);
  expect(queue.held.length).toBeLessThan(55_000);
  expect(sum(queue.held.map(({ sentBytes }) => sentBytes))).toBe(200_000);
  for (let n = 0; n < 60_000; n++) add({}, 200e6);
  expect(queue.held).toHaveLength(100_000);
  queue.trim(202e6);
  expect(queue.held).toEqual([]);
});
