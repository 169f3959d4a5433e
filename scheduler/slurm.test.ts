import fc from "fast-check";
import { expect, test } from "vitest";
import { expandHostlist } from "../base/hostlist.ts";
import { compressHostlist, exclusionOf } from "./slurm.ts";

test.each([
  ["gpu04 gpu01 gpu02 gpu03 gpu09 login", "gpu[01-04,09],login"],
  ["n9 n10 n11", "n[9-11]"],
  ["n1 n01 n02 n2", "n[1-2,01-02]"],
  ["r1n1 r1n2 r2n1", "r1n[1-2],r2n1"],
])("%s is %s", (names, hostlist) => expect(compressHostlist(names.split(" "))).toBe(hostlist));

test("a hostlist expands to the names that it was made from", () => {
  const number = fc.tuple(fc.oneof(fc.nat(12), fc.integer({ min: 97, max: 102 })), fc.nat(3));
  const digits = fc.oneof(
    number.map(([n, width]) => `${n}`.padStart(width, "0")),
    fc.stringMatching(/^\d{0,20}$/),
  );
  const name = fc.tuple(fc.constantFrom("n", "r1n", "7", "a-"), digits, fc.constantFrom("", "", "", ".x"));
  const property = fc.property(fc.array(name, { maxLength: 200, size: "max" }), (parts) => {
    const names = parts.map((part) => part.join(""));
    expect(expandHostlist(compressHostlist(names)).sort()).toEqual([...new Set(names)].sort());
  });
  fc.assert(property, { seed: 5, numRuns: 200 });
});

test("an exclusion takes the worst rack first, stops at its cap, and holds only names that are safe in a shell", () => {
  const avoid = [{ nodes: ["b2", "b1", "x;y", "-rf", "n[1]"] }, { nodes: ["a10", "a9", "a8"] }];
  expect(exclusionOf(avoid, 3)).toEqual({ nodes: ["b1", "b2", "a8"], overCap: 2, unfit: ["-rf", "n[1]", "x;y"] });
});
