import { expect, test } from "vitest";
import { attachAll } from "./attach.ts";

test("a detach that fails leaves no other attached", () => {
  const undone = [];
  const step = (name) => () => () => {
    undone.push(name);
    if (name === "b") throw new Error("netlink failed");
  };
  const detach = attachAll(["a", "b", "c"].map(step));
  expect(detach).toThrow("netlink failed");
  detach();
  expect(undone).toEqual(["c", "b", "a"]);
});
