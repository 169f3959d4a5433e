// Whether a rate has changed. Packets are lost by the hundred in one burst, so they are no independent trials, and a test
// on their count would call any two runs different. The evidence is how the rate varies between stretches of time.
import type { Change } from "../../events/reports/comparison.ts";
import { sumBy } from "../arrays.ts";

/** So much of something, in a stretch of time. */
export interface Stretch {
  amount: number;
  seconds: number;
}

export const MIN_STRETCHES = 5;
/** Standard errors, for one false alarm in a hundred. */
const SURE = 2.58;
/** Two runs of one set-up differ a little, however steady each is. A change leaves at most this share of the larger rate. */
const CHANGED = 2 / 3;
/** To be the same, the smaller rate must surely be more than this share of the larger. */
const ALIKE = 1 / 2;

export function changeOf(a: Stretch[], b: Stretch[]): Change {
  if (Math.min(a.length, b.length) < MIN_STRETCHES) return "unclear";
  const [ofA, ofB, ofBoth] = [spreadOf(a), spreadOf(b), spreadOf([...a, ...b])];
  const [low, high] = ofB.rate < ofA.rate ? [ofB, ofA] : [ofA, ofB];
  if (high.rate === 0) return "same";
  // A short side that happens to be quiet has no variance of its own, so it is also given that of both.
  const pooled = ofBoth.variance * ofBoth.seconds * (1 / low.seconds + 1 / high.seconds);
  const error = Math.sqrt(Math.max(low.variance + high.variance, pooled));
  if (high.rate - low.rate >= SURE * error && low.rate <= CHANGED * high.rate) return low === ofB ? "lower" : "higher";
  const doubt = SURE * Math.sqrt(low.variance + ALIKE ** 2 * high.variance);
  return low.rate - ALIKE * high.rate >= doubt && low.rate > CHANGED * high.rate ? "same" : "unclear";
}

export function rateOf(stretches: Stretch[]): number | null {
  return stretches.length > 0 ? spreadOf(stretches).rate : null;
}

/** The rate over all the stretches, and that estimate's variance. */
function spreadOf(stretches: Stretch[]): { rate: number; variance: number; seconds: number } {
  const seconds = sumBy(stretches, (one) => one.seconds);
  const rate = sumBy(stretches, (one) => one.amount) / seconds;
  const squares = sumBy(stretches, (one) => (one.amount - rate * one.seconds) ** 2);
  return { rate, variance: (squares * stretches.length) / (stretches.length - 1) / seconds ** 2, seconds };
}
