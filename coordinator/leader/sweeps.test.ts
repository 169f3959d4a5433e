import { expect, test } from "vitest";
import { parseTimeUs } from "../../base/units.ts";
import { Config } from "../../config/config.ts";
import { apply, emptyLogState } from "../../state-machines/log-state.ts";
import { runSchedule } from "./sweeps.ts";

/** The times, of those given, at which the schedule starts a sweep. Each sweep ends at once unless `slow`. */
function startsAmong(schedule, times, slow = false) {
  const config = Config.parse({ racks: { r: { hosts: "h" } }, sweeps: [{ name: "s", ...schedule }] });
  const state = emptyLogState();
  return times.filter((time) => {
    const nowUs = parseTimeUs(`2026-03-${time}Z`);
    const emit = (event) => apply(state, event, { seq: 1, atUs: nowUs });
    const before = state.sweeps.size;
    runSchedule({ state, nowUs, emit, full: false }, config, Math.random, config.sweeps[0]);
    for (const sweepId of slow ? [] : state.sweeps.keys()) emit({ type: "sweep.cancelled", sweepId });
    return state.sweeps.size > before;
  });
}

test("a clock that was a day ahead costs no later slot", () => {
  expect(startsAmong({ every: "1h" }, ["01T00:10", "02T00:10", "01T00:11", "01T01:00"])).toEqual([
    "02T00:10",
    "01T01:00",
  ]);
});

test.each([{ every: "1h" }, { cron: "0 * * * *" }])("after downtime %j runs once, then keeps its slots", (schedule) => {
  const times = ["01T00:10", "01T00:59", "01T01:00", "01T01:01", "01T09:30", "01T09:31", "01T09:59", "01T10:00"];
  expect(startsAmong(schedule, times)).toEqual(["01T01:00", "01T09:30", "01T10:00"]);
});

test("cron follows its time zone through a change of clocks", () => {
  const times = ["07T00:00", "07T14:00", "07T15:00", "08T13:59", "08T14:00"];
  expect(startsAmong({ cron: "0 9 * * *", timezone: "America/Chicago" }, times)).toEqual(["07T15:00", "08T14:00"]);
});

test("a schedule never overlaps itself", () => {
  expect(startsAmong({ every: "1h" }, ["01T00:10", "01T01:00", "01T02:00"], true)).toEqual(["01T01:00"]);
});
