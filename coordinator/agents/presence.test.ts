import { expect, test } from "vitest";
import { systemClock } from "../../base/clock.ts";
import { Presence } from "./presence.ts";

test("an agent that once started by a clock which was ahead decides no later conflict", () => {
  const presence = new Presence(systemClock);
  const [gone, older, younger] = ["20990101-000000-a", "20260101-000000-b", "20260102-000000-c"];
  const ousted = [gone, younger, older, younger, older].map((instance) => {
    presence.hello({ host: "h", instance });
    return presence.isOusted({ host: "h", instance });
  });
  expect(presence.status("h")).toBe("conflict");
  expect(ousted.slice(-2)).toEqual([false, true]);
});
