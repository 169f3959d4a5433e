import { expect, test } from "vitest";
import { initialTransition, transition } from "xstate";
import { AnalysisSettings } from "../events/reports/correlation.ts";
import { PORT } from "../testing/sample-set.fixture.ts";
import { captureMachine, newCapture, owingFarEnds, wantsSwitchCounts } from "./capture.ts";
import { walk } from "./coverage.fixture.ts";

const window = { startUs: 1000, intervalUs: 1000, buckets: 10 };
const input = newCapture({ type: "capture.requested", captureId: "c", rack: "r", grid: window }, 0, 1);
const reason = { reasonCode: "paused", reason: "Paused." };
const roll = (...hosts) => hosts.map((host) => ({ host, ports: host === "bare" ? [] : [PORT] }));
const settings = AnalysisSettings.parse({});
const revised = ({ samples }) => ({ type: "capture.revised", revision: 1, samples, settings, atUs: 0, entrySeq: 2 });
const isPolled = ({ samples, outstanding }) => [...samples, ...outstanding][0]?.host === "polled";

test("every transition is taken, and leads where it should", () => {
  const { steps, untaken } = walk(captureMachine, input, ({ context }) => [
    { type: "capture.scheduled", window, deadlineUs: 9, roll: roll("a", "b") },
    { type: "capture.scheduled", window, deadlineUs: 9, roll: roll("bare") },
    { type: "capture.scheduled", window, deadlineUs: 9, roll: roll("polled") },
    { type: "capture.scheduled", window, deadlineUs: 9, roll: roll("a"), farEnds: [{ host: "far", receiver: "a" }] },
    { type: "capture.abandoned", window, roll: roll("a"), ...reason },
    ...context.outstanding.flatMap(({ host }) => [
      { type: "capture.armed", host },
      { type: "capture.refused", host, ...reason },
      { type: "capture.delivered", host, seq: 1 },
    ]),
    ...owingFarEnds(context).flatMap(({ host }) => [
      { type: "capture.refused", host, farEnd: true, ...reason },
      { type: "capture.delivered", host, farEnd: true, seq: 2 },
    ]),
    ...(context.samples.length === 0 ? [{ type: "capture.postponed" }] : []),
    { type: "capture.deadline" },
    revised(context),
    // On one rack only, or there would be several times as many states.
    ...(isPolled(context) ? [{ ...revised(context), switchesDue: ["tor"] }] : []),
    ...(isPolled(context) && wantsSwitchCounts(context) ? [{ type: "capture.counted", ports: [] }] : []),
    { type: "capture.correlated", sha256: "", advice: {} },
    { type: "capture.published", revision: 1 },
    { type: "capture.closed" },
  ]);
  expect(untaken).toEqual([]);
  expect(steps.map((step) => step.replace("capture.", ""))).toEqual([
    "collected --counted--> collected",
    "collected --delivered--> collected",
    "collected --refused--> collected",
    "collected --revised--> correlating",
    "correlating --correlated--> publishing",
    "correlating --counted--> correlating",
    "correlating --delivered--> correlating",
    "correlating --refused--> correlating",
    "publishing --counted--> publishing",
    "publishing --delivered--> publishing",
    "publishing --published--> closed",
    "publishing --published--> collected",
    "publishing --published--> reported",
    "publishing --refused--> publishing",
    "publishing --revised--> correlating",
    "queued --abandoned--> collected",
    "queued --scheduled--> collected",
    "queued --scheduled--> sampling",
    "reported --closed--> closed",
    "reported --counted--> collected",
    "reported --delivered--> collected",
    "reported --refused--> closed",
    "reported --refused--> reported",
    "sampling --armed--> sampling",
    "sampling --counted--> sampling",
    "sampling --deadline--> collected",
    "sampling --delivered--> collected",
    "sampling --delivered--> sampling",
    "sampling --postponed--> queued",
    "sampling --refused--> collected",
    "sampling --refused--> sampling",
  ]);
});

test("a revision says why each absent host is absent", () => {
  const given = [
    { type: "capture.scheduled", window, deadlineUs: 9, roll: roll("well", "died", "dead", "unwilling", "bare") },
    { type: "capture.armed", host: "died" },
    { type: "capture.refused", host: "unwilling", ...reason },
    { type: "capture.delivered", host: "well", seq: 5 },
    { type: "capture.deadline" },
    revised({ samples: [5] }),
  ];
  const { context } = given.reduce(
    (state, event) => transition(captureMachine, state, event)[0],
    initialTransition(captureMachine, input)[0],
  );
  expect(context.revision.absent.map(({ host, status, reasonCode }) => [host, status, reasonCode])).toEqual([
    ["died", "missing", "no-delivery"],
    ["dead", "missing", "no-answer"],
    ["unwilling", "refused", "paused"],
    ["bare", "missing", "no-agent"],
  ]);
});
