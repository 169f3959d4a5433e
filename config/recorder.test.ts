import { expect, test } from "vitest";
import { parseConfig } from "./file.ts";

const parse = (text) => parseConfig(text, "rackscope.yaml");

test.each([
  ["on", "{ racks: '*', keep: 1h, size: 256MB, cooldown: 1m, triggers: { loss: 10 } }"],
  ["Yes", "{}"],
  ["{ cooldown: off }", "{ cooldown: 0s }"],
  ["{ triggers: off }", "{ triggers: { loss: off, contention: no, stall: never } }"],
])("recorder: %s reads as %s", (typed, meant) => {
  expect(parse(`recorder: ${meant}`).recorder).toBeDefined();
  expect(parse(`recorder: ${typed}`)).toEqual(parse(`recorder: ${meant}`));
});

test("off overrides a default, and a file that is silent leaves it", () => {
  expect({ recorder: "default", ...parse("recorder: false") }.recorder).toBeUndefined();
  expect({ recorder: "default", ...parse("") }.recorder).toBe("default");
});

test("another word names the keys", () => expect(() => parse("recorder: maybe")).toThrow(/line 1: .*racks, keep/));
