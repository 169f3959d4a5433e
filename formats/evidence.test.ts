import { expect, test } from "vitest";
import { evidenceInWords } from "./evidence.ts";

test("evidence is in words and units, also under keys that a newer release adds", () => {
  const evidence = {
    silenceUs: 19_000,
    startBucket: 40,
    spikeBytes: 475_000,
    harmedShareAlone: 0.25,
    missed: null,
    newKindOfThing: true,
  };
  expect(evidenceInWords({ evidence }, 100)).toEqual([
    ["Silence", "19 ms"],
    ["From the window's start", "4 ms"],
    ["Spike", "475 KB"],
    ["Harmed, of those that did not", "25%"],
    ["Missed by the NIC", "not measured"],
    ["New kind of thing", "yes"],
  ]);
});
