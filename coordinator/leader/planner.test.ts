import { expect, test } from "vitest";
import { Config } from "../../config/config.ts";
import { apply, emptyLogState } from "../../state-machines/log-state.ts";
import { PORT } from "../../testing/sample-set.fixture.ts";
import { plan } from "./planner.ts";
import { requestCapture } from "./requests.ts";
import { resolvePlan, startSweep } from "./sweeps.ts";

const NOW_US = 1_800_000_000_000_000;
const AHEAD_US = NOW_US + 3600e6;
const config = Config.parse({});

/** Gives what makes one entry at a time, and says which events it holds. */
function leader() {
  const state = emptyLogState();
  apply(state, { type: "host.joined", host: "h", rack: "r", ports: [PORT] }, { seq: 1, atUs: NOW_US });
  return (nowUs, command = (_entry) => {}) => {
    const events = [];
    const emit = (event) => events.push(event) && apply(state, event, { seq: 1, atUs: nowUs });
    const entry = { state, nowUs, emit, full: false };
    command(entry);
    plan(entry, { config, random: Math.random, samplesSeenUs: 0, logDelayUs: 0, sweepsMayStart: true });
    return events;
  };
}
const scheduled = expect.objectContaining({ type: "capture.scheduled" });

test("a window that a clock which was ahead has chosen fails, dated now, and frees its rack", () => {
  const turn = leader();
  const capture = (entry) => requestCapture(entry, config, Math.random, { rack: "r" });
  expect(turn(AHEAD_US, capture)).toContainEqual(scheduled);
  expect(turn(AHEAD_US - 2e6)).toEqual([]);
  const abandoned = turn(NOW_US).find(({ type }) => type === "capture.abandoned");
  expect(abandoned.reasonCode).toBe("clock-went-back");
  expect(abandoned.window.startUs).toBeLessThan(NOW_US + 1e6);
  expect(turn(NOW_US + 1e6, capture)).toContainEqual(scheduled);
});

test("a sweep that began by such a clock does not wait for its turns", () => {
  const turn = leader();
  const jittered = resolvePlan(config, undefined, { jitterUs: 60e6 });
  expect(turn(AHEAD_US, (entry) => startSweep(entry, config, () => 0.5, jittered))).not.toContainEqual(scheduled);
  expect(turn(NOW_US)).toContainEqual(scheduled);
});
