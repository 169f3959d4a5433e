import { expect, test } from "vitest";
import { walk } from "./coverage.fixture.ts";
import { windowMachine } from "./window.ts";

const refusal = { reasonCode: "busy", reason: "Busy." };
const EVENTS = [
  { type: "arm", refusal: null },
  { type: "arm", refusal },
  { type: "restore", confirmed: true },
  { type: "restore", confirmed: false },
  { type: "fail", refusal },
  ...["open", "yield", "sampled", "spooled", "confirm", "lose"].map((type) => ({ type })),
];

test("every transition is reachable, and none leads from a sampled or refused window back to the sampler", () => {
  const { steps, untaken } = walk(windowMachine, undefined, EVENTS);
  expect(untaken).toEqual([]);
  expect(steps).toEqual([
    "delivering --arm--> delivering",
    "delivering --confirm--> finished",
    "delivering --lose--> finished",
    "finished --arm--> finished",
    "refused --arm--> refused",
    "sampling --arm--> sampling",
    "sampling --fail--> refused",
    "sampling --sampled--> spooling",
    "sampling --yield--> waiting",
    "spooling --arm--> spooling",
    "spooling --spooled--> delivering",
    "unknown --arm--> refused",
    "unknown --arm--> waiting",
    "unknown --restore--> delivering",
    "unknown --restore--> finished",
    "waiting --arm--> waiting",
    "waiting --fail--> refused",
    "waiting --open--> sampling",
  ]);
});
