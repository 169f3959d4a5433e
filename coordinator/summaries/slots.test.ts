import { expect, test } from "vitest";
import { RECORDED_LIMITS } from "../../events/reports/recorded.ts";
import { Slots } from "./slots.ts";

function summary(rack, startUs, workload, lostPackets = 1) {
  const tally = { bursts: 1, lossyBursts: 1, lostPackets };
  return { rack, startUs, periodUs: 10, coveredUs: 10, lossExact: true, ...tally, workloads: [{ workload, ...tally }] };
}

function newSlots() {
  let ids = 0;
  return new Slots(100, () => `id${++ids}`);
}

test("a rack keeps its foremost workloads by name, and loses no count", () => {
  const slots = newSlots();
  for (let i = 0; i < 500; i++) slots.add(summary("r", 0, `job${i}`, i === 77 ? 1000 : 1), 0);
  const [{ workloads, lostPackets }] = slots.take(0, () => 1)[0].message.racks;
  expect(workloads).toHaveLength(RECORDED_LIMITS.workloadsPerRack + 1);
  expect([workloads[0].workload, workloads.at(-1).workload]).toEqual(["job77", "other"]);
  expect([lostPackets, workloads.reduce((sum, one) => sum + one.lostPackets, 0)]).toEqual([1499, 1499]);
});

test("only changed parts are taken, with running totals, and a forgotten slot never overwrites itself", () => {
  const slots = newSlots();
  const taken = (nowMs) => slots.take(nowMs, () => 1).map(({ key, message }) => [key, message.racks.at(-1).bursts]);
  for (let i = 0; i <= RECORDED_LIMITS.racksPerMessage; i++) slots.add(summary(`r${i}`, 0, "w"), 0);
  expect(taken(0)).toEqual([
    ["id1-0", 1],
    ["id1-1", 1],
  ]);
  slots.add(summary(`r${RECORDED_LIMITS.racksPerMessage}`, 90, "w"), 0);
  expect(taken(0)).toEqual([["id1-1", 2]]);
  expect(taken(1e6)).toEqual([]);
  slots.add(summary("r0", 0, "w"), 1e6);
  expect(taken(1e6)).toEqual([["id2-0", 1]]);
});
