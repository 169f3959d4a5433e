// One run of the trial: capture a set-up, carry out each remedy that its report gives, and ask the switch what is left.
import { compare } from "../../../client/compare.ts";
import type { Comparison } from "../../../events/reports/comparison.ts";
import { type Case, changesOf, type Setup } from "./cases.ts";
import type { Rig } from "./rig.ts";

/** The share of the drops that a remedy must remove, and that a quarter of it must not. */
const ENOUGH = 0.9;

export interface Outcome {
  name: string;
  amount: string;
  /** Shares of the switch's drops. */
  removed: number;
  removedByQuarter: number;
}

export interface Run {
  dropsPerRound: number;
  /** Empty where the report gave no remedy. */
  outcomes: Outcome[];
  /** What `compare` says of a capture with the first remedy, and of a second one with none. */
  mended?: Comparison;
  repeated: Comparison;
}

export async function runOnce(rig: Rig, { kind }: Case, setup: Setup): Promise<Run> {
  const before = await rig.capture(setup);
  const again = await rig.capture(setup);
  const against = (b: string): Promise<Comparison> => compare(rig.client, { a: before.report.captureId, b });
  const run: Run = {
    dropsPerRound: before.dropsPerRound,
    outcomes: [],
    repeated: await against(again.report.captureId),
  };
  const remedy = before.report.findings.find((finding) => finding.kind === kind)?.remedy;
  const removedIn = ({ dropsPerRound }: { dropsPerRound: number }): number => 1 - dropsPerRound / before.dropsPerRound;
  for (const { name, amount, apply } of remedy ? changesOf(remedy, setup) : []) {
    const captured = run.mended ? undefined : await rig.capture(apply(1));
    if (captured) run.mended = await against(captured.report.captureId);
    const removed = removedIn(captured ?? (await rig.play(apply(1))));
    run.outcomes.push({ name, amount, removed, removedByQuarter: removedIn(await rig.play(apply(1 / 4))) });
  }
  return run;
}

/** What each run must show, by name. */
export function checksOf({ kind }: Case, { outcomes, mended, repeated }: Run): Record<string, boolean> {
  const ways = [kind === "incast" ? "senders" : "hosts", "queue"].flatMap((name) => {
    const outcome = outcomes.find((one) => one.name === name);
    return [
      [`${name}: the remedy removes 90% of the drops`, outcome !== undefined && outcome.removed >= ENOUGH],
      [`${name}: a quarter of it does not`, outcome !== undefined && outcome.removedByQuarter < ENOUGH],
    ];
  });
  return {
    ...Object.fromEntries(ways),
    "compare calls the remedy better": mended?.verdict === "better",
    "compare calls a second run no different": repeated.verdict === "same",
  };
}
