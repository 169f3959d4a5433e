// The sections of rackscope.yaml that steer the analysis, as people type them.
import type { z } from "zod";
import { MAX_ADVICE_CAPTURES } from "../events/reports/analysis-settings.ts";
import { type AnalysisSettings, newSettings } from "../events/reports/correlation.ts";
import { count, decimal, durationUs, section, share } from "./fields.ts";
import { EVERY_SWITCH, Switches } from "./switches.ts";

const YEAR_US = 365 * 86_400_000_000;

const between = (min: number, max: number): z.ZodType<number, unknown> =>
  count.refine((n) => n >= min && n <= max, `Give ${min} to ${max}.`);
const period = durationUs.refine((us) => us > 0 && us <= YEAR_US, "Give more than 0, and at most 365d.");

/** Spread these into the file's top-level section. */
export const analysisSections = {
  thresholds: section({
    repairWindow: durationUs.refine((us) => us <= 1_000_000, "Give at most 1s.").optional(),
    contendingPorts: between(2, 512).optional(),
    highContentionShare: share.optional(),
    highContentionP90: decimal.optional(),
    lossyBursts: between(1, 10_000).optional(),
    lossyShare: share.optional(),
    ecnShare: share.optional(),
    incastFlows: between(2, 700).optional(),
    quietLossShare: share.optional(),
    stall: period.optional(),
  }).prefault({}),
  switches: Switches.default(new Map()),
  advice: section({
    captures: between(2, MAX_ADVICE_CAPTURES).optional(),
    within: period.optional(),
    apart: durationUs.optional(),
    clearAfter: between(1, MAX_ADVICE_CAPTURES).optional(),
    expires: period.optional(),
  }).prefault({}),
};
export type AnalysisConfig = z.output<z.ZodObject<typeof analysisSections>>;

/** Settings are logged with every revision, so give `switchNames` to keep only the buffers that one rack needs. */
export function analysisSettings(config: AnalysisConfig, switchNames?: readonly string[]): AnalysisSettings {
  const { repairWindow, stall, ...thresholds } = config.thresholds;
  const { within, apart, expires, ...advice } = config.advice;
  const switches = [...config.switches]
    .filter(([name]) => name === EVERY_SWITCH || (switchNames?.includes(name) ?? true))
    .flatMap(([name, { buffer }]) => (buffer ? { switch: name === EVERY_SWITCH ? null : name, ...buffer } : []));
  return newSettings({
    repairWindowUs: repairWindow,
    thresholds: { ...thresholds, stallUs: stall },
    switches,
    advice: { ...advice, withinUs: within, apartUs: apart, expiresUs: expires },
  });
}
