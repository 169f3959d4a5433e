import { expect, test } from "vitest";
import { dateLoss } from "./dating.ts";
import { judgeLoss } from "./judge.ts";

const MSS = 1448;

/** Each sign is a packet as `[atUs, segment, segments ahead, id, id gap]`, stamped with its time unless `more` says so. */
function judge(rows, { numberedFlows = 1, readUs = 2e6, signsWhole = true } = {}) {
  const exchange = { owner: null, interface: "eth0", peer: "10.0.0.9", numberedFlows, unsure: false };
  const signs = rows.map(([atUs, segment, ahead, id, gap, more]) => ({
    flow: 1,
    exchange,
    atUs,
    previousUs: atUs - 10,
    sequence: segment * MSS,
    ahead: ahead * MSS,
    payloadBytes: MSS,
    segments: 1,
    id: id === null ? null : { value: id, gap },
    timestamp: 1 + Math.floor(atUs / 1000),
    hops: 63,
    arrived: 100,
    ...more,
  }));
  const { losses, basisOf } = judgeLoss({ exchanges: [exchange], signs, signsWhole, readUs });
  return { lost: losses.reduce((sum, { packets }) => sum + packets, 0), ...basisOf(exchange) };
}

const SKIPS_TWO = [1000, 12, 2, 112, 2];
const RESENT = [
  [9000, 10, -3, 113, 0],
  [9010, 11, -2, 114, 0],
];
const OVERTAKEN = [
  [6000, 10, -3, 110, -3, { timestamp: 1 }],
  [6010, 11, -2, 111, -2, { timestamp: 1 }],
];
const withoutIds = (rows) => rows.map(([at, segment, ahead, , , more]) => [at, segment, ahead, null, 0, more]);

test("IDs that never come are lost, and those that come late are not", () => {
  expect(judge([SKIPS_TWO, ...RESENT])).toEqual({ lost: 2, exact: true, evidence: "ip-id" });
  expect(judge([SKIPS_TWO, ...OVERTAKEN])).toEqual({ lost: 0, exact: true, evidence: "ip-id" });
});

test("a last packet's loss shows in the ID of its retransmit", () => {
  expect(judge([[300_000, 5, 0, 8, 1, { previousUs: 90_000 }]]).lost).toBe(1);
});

test("a gap that nothing else speaks for is not counted, and makes the count a lower bound", () => {
  expect(judge([[1000, 5, 0, 8, 1]])).toMatchObject({ lost: 0, exact: false });
  expect(judge([SKIPS_TWO])).toMatchObject({ lost: 0, exact: false });
});

test("IDs that a silent flow cannot have had in flight went elsewhere", () => {
  const message = (n) => [n * 220_000, 3 * n, 0, 103 * n, 100, { previousUs: (n - 1) * 220_000, arrived: 3 * n }];
  expect(judge([1, 2, 3].map(message))).toMatchObject({ lost: 0, exact: false });
});

test("a short timeout counts only where the peer's flows are seen to count by themselves", () => {
  const retry = (apart) => (flow) => [30_000 + flow, 5, 0, flow * apart, 1, { flow, previousUs: 10_000 }];
  const flows = [1, 2, 3, 4, 5, 6];
  expect(judge(flows.map(retry(9000)))).toMatchObject({ lost: 6, exact: true });
  expect(judge(flows.map(retry(2)))).toMatchObject({ lost: 0, exact: false });
  expect(judge([retry(9000)(1)])).toMatchObject({ lost: 0, exact: false });
});

test("without IDs, a hole counts only where a retransmit filled it", () => {
  const options = { numberedFlows: 0 };
  expect(judge(withoutIds([SKIPS_TWO, ...RESENT]), options)).toEqual({ lost: 2, exact: false, evidence: "sequence" });
  expect(judge(withoutIds([SKIPS_TWO, ...OVERTAKEN]), options).lost).toBe(0);
});

test("a packet that may still be on its way when the window is read is not called lost", () => {
  const half = [SKIPS_TWO, OVERTAKEN[0]];
  expect(judge(half, { readUs: 7000 })).toMatchObject({ lost: 0, exact: false });
  expect(judge(half)).toMatchObject({ lost: 1, exact: true });
  const raced = withoutIds([...half, RESENT[1]]);
  expect(judge(raced, { numberedFlows: 0, readUs: 10_000 }).lost).toBe(0);
  expect(judge(raced, { numberedFlows: 0 }).lost).toBe(1);
});

test("where signs found no room, only a hole that was repaired counts", () => {
  expect(judge([[300_000, 5, 0, 8, 1, { previousUs: 90_000 }]], { signsWhole: false }).lost).toBe(0);
  expect(judge([SKIPS_TWO, ...RESENT], { signsWhole: false })).toMatchObject({ lost: 2, exact: false });
});

test("a loss that shows a timeout later is dated in the burst that fits", () => {
  const ingress = new Uint32Array(1000).fill(100, 40, 43).fill(100, 260, 262);
  const port = { ingressAt: (bucket) => ingress[bucket], intervalUs: 1000, linkBitsPerSecond: 800_000 };
  const date = (atUs, packets, timedOut = true) => dateLoss({ sign: { atUs, previousUs: 0 }, packets, timedOut }, port);
  expect(date(250_000, 1)).toEqual([[42, 1]]);
  expect(date(270_000, 3, false)).toEqual([[261, 3]]);
  expect(date(900_000, 1)).toEqual([[695, 1]]);
  // The packet was lost in the first burst, and its retransmit in the second.
  expect(date(680_000, 2)).toEqual([
    [261, 1],
    [42, 1],
  ]);
});
