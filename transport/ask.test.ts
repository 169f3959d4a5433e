import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { z } from "zod";
import { sleep, systemClock } from "../base/clock.ts";
import { RackscopeError } from "../base/errors.ts";
import { asker } from "./ask.ts";
import { NoAnswerError } from "./bus.ts";
import { serve } from "./rpc.ts";

const OPERATIONS = { work: { request: z.object({}), answer: z.string() } };
const clock = { ...systemClock, monotonicMs: () => Date.now() };

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Like nats-server 2.9 across accounts, this bus never says that nobody listens. */
function rig(isDown = () => false) {
  let listener;
  const bus = {
    isDown,
    subscribe(_, handle) {
      listener = handle;
      return () => {
        listener = undefined;
      };
    },
    request: (subject, data, timeoutMs, onAnswer) =>
      new Promise((resolve, reject) => {
        let open = true;
        clock.after(timeoutMs, () => {
          open = false;
          reject(new NoAnswerError("timeout"));
        });
        listener?.({ subject, data, respond: (answer) => open && onAnswer(answer) && resolve() });
      }),
  };
  return {
    lead: (work) => serve(bus, "s", OPERATIONS, { work }, () => {}),
    async ask(patienceMs) {
      const startMs = Date.now();
      const outcome = asker(
        bus,
        clock,
        "s",
        OPERATIONS,
      )("work", {}, patienceMs)
        .catch((error) => error.code)
        .then((result) => ({ result, tookMs: Date.now() - startMs }));
      await vi.advanceTimersByTimeAsync(120_000);
      return outcome;
    },
  };
}

test.each([300, 5500, 25_000])("a leader that takes over after %i ms is found within a second", async (afterMs) => {
  const { lead, ask } = rig();
  clock.after(afterMs, () => lead(() => "done"));
  const { result, tookMs } = await ask(60_000);
  expect(result).toBe("done");
  expect(tookMs).toBeLessThanOrEqual(afterMs + 1000);
});

test("with no coordinator, it gives up after the time that a failover takes", async () => {
  expect(await rig().ask()).toEqual({ result: "no-coordinator", tookMs: 6000 });
});

test("while NATS is down, it does not blame the coordinator", async () => {
  expect(await rig(() => true).ask()).toMatchObject({ result: "no-server" });
  // A silent server shows only at a later call.
  const silent = vi.fn(() => true).mockReturnValueOnce(false);
  expect(await rig(silent).ask()).toMatchObject({ result: "no-server" });
});

test("a slow leader is waited for, and does the work once", async () => {
  const { lead, ask } = rig();
  const work = vi.fn(() => sleep(clock, 20_500).then(() => "done"));
  lead(work);
  expect(await ask()).toEqual({ result: "done", tookMs: 20_500 });
  expect(work).toHaveBeenCalledOnce();
});

test("a caller with no patience still gets a slow answer", async () => {
  const { lead, ask } = rig();
  lead(() => sleep(clock, 1500).then(() => "done"));
  expect((await ask(0)).result).toBe("done");
});

test("a leader that never finishes is not called absent", async () => {
  const { lead, ask } = rig();
  lead(() => new Promise(() => {}));
  expect(await ask()).toEqual({ result: "not-ready", tookMs: 30_000 });
});

test("a passing refusal is tried again, and a lasting one is not", async () => {
  const { lead, ask } = rig();
  const codes = ["not-leader", "paused", "unreached"];
  lead(() => Promise.reject(new RackscopeError(codes.shift(), "No.", "Wait.")));
  expect((await ask()).result).toBe("paused");
});
