import { expect, test } from "vitest";
import { Config } from "../../config/config.ts";
import { apply, emptyLogState } from "../../state-machines/log-state.ts";
import { PORT } from "../../testing/sample-set.fixture.ts";
import { plan } from "./planner.ts";
import { cancelCapture, requestCapture } from "./requests.ts";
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

test("a cancelled window holds its rack until it is over, however many others end meanwhile", () => {
  const turn = leader();
  const capture = (grid) => (entry) => requestCapture(entry, config, Math.random, { rack: "r", ...grid });
  const [{ captureId }] = turn(NOW_US, capture({ intervalUs: 10_000, buckets: 6000 }));
  turn(NOW_US, (entry) => cancelCapture(entry, config, captureId));
  const grid = { intervalUs: 1000, buckets: 10 };
  turn(NOW_US + 30e6, ({ emit }) => {
    for (let index = 0; index < 300; index++) {
      const [captureId, window] = [`other-${index}`, { ...grid, startUs: NOW_US }];
      emit({ type: "capture.requested", captureId, rack: `rack-${index}`, grid });
      emit({ type: "capture.scheduled", captureId, window, deadlineUs: NOW_US, hosts: ["h"] });
      emit({ type: "capture.deadline", captureId });
    }
  });
  expect(turn(NOW_US + 31e6, capture({}))).not.toContainEqual(scheduled);
  expect(turn(NOW_US + 61e6)).toContainEqual(scheduled);
});

test("a sweep that began by a clock which was ahead does not wait for its turns", () => {
  const turn = leader();
  const jittered = resolvePlan(config, undefined, { jitterUs: 60e6 });
  expect(turn(AHEAD_US, (entry) => startSweep(entry, config, () => 0.5, jittered))).not.toContainEqual(scheduled);
  expect(turn(NOW_US)).toContainEqual(scheduled);
});
