import { UsageError } from "../base/errors.ts";
import { parseDurationUs } from "../base/units.ts";

const MAX_LIFETIME_S = 20 * 365 * 86_400;

/** How long credentials last, in seconds. */
export function parseLifetimeS(text: string): number {
  const seconds = Math.round(parseDurationUs(text) / 1e6);
  if (seconds >= 1 && seconds <= MAX_LIFETIME_S) return seconds;
  throw new UsageError(`Credentials cannot last ${text}.`, "Give from 1s to 20 years, such as 90d.");
}
