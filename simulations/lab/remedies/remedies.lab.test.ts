// The least of `npm run trial:remedies`, which has the ten runs.
import { expect, onTestFinished, test } from "vitest";
import { measured } from "../figures.fixture.ts";
import { openLab } from "../lab.ts";
import { CASES, changesOf } from "./cases.ts";
import { startRig } from "./rig.ts";

test("asking as few of an incast's senders as its remedy says ends the switch's drops, and a quarter of that does not", async () => {
  const lab = openLab();
  onTestFinished(lab.close);
  const rig = await startRig(lab, CASES.incast, { captured: 8, counted: 3 });
  const setup = CASES.incast.setup(0.5);
  const { report, dropsPerRound } = await rig.capture(setup);
  expect(report.findings).toMatchObject([{ kind: "incast", remedy: { senders: {} } }]);
  const [fewerSenders] = changesOf(report.findings[0].remedy, setup);
  const whole = await rig.play(fewerSenders.apply(1));
  const quarter = await rig.play(fewerSenders.apply(1 / 4));
  measured(
    "drops a round: before, mended, a quarter",
    `${dropsPerRound} ${whole.dropsPerRound} ${quarter.dropsPerRound}`,
  );
  expect(whole.dropsPerRound).toBeLessThanOrEqual(dropsPerRound / 10);
  expect(quarter.dropsPerRound).toBeGreaterThan(dropsPerRound / 10);
});
