import { expect, test } from "vitest";
import { VirtualTime } from "../../simulations/fleet/time.ts";
import { readHistory } from "./history.ts";

test("a log that is lost while it is read is let go", async () => {
  const clock = new VirtualTime();
  const followers = new Set();
  const log = {
    bounds: async () => ({ first: 1, last: 9 }),
    follow: (_, handle) => followers.add(handle) && (() => followers.delete(handle)),
  };
  const outcome = readHistory({ log, clock }, "c1", 1, null).catch((error) => error.code);
  await clock.run(1000);
  expect(followers.size).toBe(1);
  await clock.run(120_000);
  expect([await outcome, followers.size]).toEqual(["log-unread", 0]);
});
