// How likely a pattern is by chance alone. In a busy rack bursts overlap all the time, and that accuses nobody.

/** Entry m is the chance that m or more of some independent events happen together. */
export function atLeastTogether(chances: number[]): number[] {
  const exactly = [1];
  for (const chance of chances) {
    exactly.push(0);
    for (let m = exactly.length - 1; m >= 0; m--) {
      exactly[m] = (exactly[m] as number) * (1 - chance) + (m > 0 ? (exactly[m - 1] as number) * chance : 0);
    }
  }
  for (let m = exactly.length - 2; m >= 0; m--) exactly[m] = (exactly[m] as number) + (exactly[m + 1] as number);
  return exactly;
}

/** The chance of `seen` events or more, where `expected` are due. It is 1 where that is no surprise at all. */
export function poissonTail(seen: number, expected: number): number {
  if (seen <= expected) return 1;
  let logTerm = -expected;
  for (let i = 1; i <= seen; i++) logTerm += Math.log(expected / i);
  // The later terms shrink at least geometrically.
  return Math.min(1, Math.exp(logTerm) / (1 - expected / (seen + 1)));
}

/**
 * Fisher's one-sided test: the chance that `hits` or more of `drawn` items are among the `marked` of `total`.
 * It is 1 where that is no surprise at all.
 */
export function drawTail(hits: number, drawn: number, marked: number, total: number): number {
  if (hits * total <= drawn * marked) return 1;
  let term = Math.exp(logChoose(marked, hits) + logChoose(total - marked, drawn - hits) - logChoose(total, drawn));
  let tail = 0;
  for (let k = hits; k <= Math.min(drawn, marked); k++) {
    tail += term;
    term *= ((marked - k) * (drawn - k)) / ((k + 1) * (total - marked - drawn + k + 1));
  }
  return tail;
}

function logChoose(n: number, k: number): number {
  let log = k > n ? -Infinity : 0;
  for (let i = 1; i <= Math.min(k, n - k); i++) log += Math.log((n - i + 1) / i);
  return log;
}
