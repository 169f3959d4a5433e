import { expect, test } from "vitest";
import { RackscopeError } from "../../base/errors.ts";
import { soon } from "./soon.ts";

const needing = (neededMs, code) => async (leadMs) => {
  if (leadMs < neededMs) throw new RackscopeError(code, code, "");
  return leadMs;
};

test("only a window that was armed too late is tried again, once and further ahead", async () => {
  expect([await soon(needing(0, "late")), await soon(needing(1000, "late"))]).toEqual([300, 3000]);
  await expect(soon(needing(9000, "late"))).rejects.toThrow("late");
  await expect(soon(needing(1000, "no-interface"))).rejects.toThrow("no-interface");
});
