import { correlate } from "../../correlator/correlate.ts";
import { newSettings } from "../../events/reports/correlation.ts";
import type { Report } from "../../events/reports/report.ts";
import { DEFAULT_GRID } from "../../events/samples/window.ts";
import { synthesiseRack } from "./host.ts";
import { type Cause, planRack, type RackPlan } from "./plan.ts";

const SIZES = [8, 16, 24, 48, 92];

/** How many racks of one cause the findings got right. */
export interface Score {
  racks: number;
  /** The first finding names the culprit, or the faulty host. */
  namedFirst: number;
  /** There is a finding of the cause's own kind, with the right victim. */
  rightKind: number;
  /** Some finding names another workload, or blames another host. On a healthy rack, any finding does. */
  wronglyAccused: number;
}

export function scoreCause(cause: Cause, firstSeed: number, racks: number): Score {
  const score = { racks, namedFirst: 0, rightKind: 0, wronglyAccused: 0 };
  for (let seed = firstSeed; seed < firstSeed + racks; seed++) {
    const plan = planRack({ seed, rack: `r${cause}`, hosts: SIZES[seed % SIZES.length] as number, cause });
    const { culprit, victim, host } = plan.truth;
    const { findings } = simulateReport(plan);
    const right = findings.map((finding) =>
      culprit ? finding.culprit === culprit : finding.kind === cause && finding.hosts.join() === host,
    );
    score.namedFirst += Number(right[0] ?? false);
    score.rightKind += Number(
      findings.some((finding, i) => right[i] && finding.kind === cause && (!victim || finding.victim === victim)),
    );
    score.wronglyAccused += Number(right.includes(false));
  }
  return score;
}

export function simulateReport(plan: RackPlan, startUs = 1_800_000_000_000_000): Report {
  const window = { ...DEFAULT_GRID, startUs };
  const captureId = `simulated-${startUs}`;
  const scope = { captureId, revision: 1, rack: plan.rack, window, absent: [], settings: newSettings() };
  return correlate(scope, synthesiseRack(plan, captureId, window));
}
