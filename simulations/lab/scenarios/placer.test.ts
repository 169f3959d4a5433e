import { expect, test } from "vitest";
import { Placer } from "./placer.ts";

const NOW_MS = Date.parse("2030-01-01T12:00:00Z");
const PACKED = ["a1", "a2", "a3", "a4"];
const spread = (expiresAt = "2030-01-01T13:00:00Z") => [{ workload: "train", avoidRacks: ["a"], expiresAt }];
const event = (rack, advised, asOf = "2030-01-01T11:00:00Z") => ({
  data: { advice: { rack, hosts: [1, 2, 3, 4].map((host) => `${rack}${host}`), asOf, spread: advised } },
});

function place(workload, ...events) {
  const placer = new Placer();
  for (const each of events) placer.observe(each);
  return placer.place(workload, PACKED, NOW_MS);
}

test("evens an advised workload out over the racks", () => {
  expect(place("train", event("a", spread()), event("b", []))).toEqual(["b1", "b2", "a3", "a4"]);
});

test.each([
  ["another workload", "web", [event("a", spread()), event("b", [])]],
  ["no other rack", "train", [event("a", spread())]],
  ["expired advice", "train", [event("a", spread("2030-01-01T11:30:00Z")), event("b", [])]],
  [
    "withdrawn advice that arrives late",
    "train",
    [event("a", [], "2030-01-01T11:10:00Z"), event("a", spread()), event("b", [])],
  ],
])("moves nothing for %s", (_case, workload, events) => {
  expect(place(workload, ...events)).toEqual(PACKED);
});
