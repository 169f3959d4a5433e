import { expect, test } from "vitest";
import { VirtualTime } from "../../simulations/fleet/time.ts";
import { readCaptureEvents } from "./capture-events.ts";

test("a slow log is waited for, and one that is lost while it is read is let go", async () => {
  const clock = new VirtualTime();
  const followers = new Set();
  const log = {
    bounds: async () => ({ first: 1, last: 9 }),
    follow: (_, handle) => followers.add(handle) && (() => followers.delete(handle)),
  };
  const outcome = readCaptureEvents({ log, clock }, "c1", 1, null).catch((error) => error.code);
  for (let seq = 1; seq < 5; seq++) {
    await clock.run(50_000);
    for (const handle of followers) handle({ seq, data: Buffer.from("{}") });
  }
  expect(followers.size).toBe(1);
  await clock.run(120_000);
  expect([await outcome, followers.size]).toEqual(["log-unread", 0]);
});
