import { formatTime } from "../../base/units.ts";

export interface Span {
  startUs: number;
  endUs: number;
}

export const floorTo = (us: number, stepUs: number): number => us - (us % stepUs);
export const ceilTo = (us: number, stepUs: number): number => floorTo(us + stepUs - 1, stepUs);

export function overlapUs(a: Span, b: Span): number {
  return Math.max(0, Math.min(a.endUs, b.endUs) - Math.max(a.startUs, b.startUs));
}

/** How much of `range` the spans cover. They do not overlap each other. */
export function coveredUs(spans: readonly Span[], range: Span): number {
  return spans.reduce((total, span) => total + overlapUs(span, range), 0);
}

/** The parts of `range` that no span covers. The spans are in order. */
export function uncovered(spans: readonly Span[], range: Span): Span[] {
  const gaps: Span[] = [];
  let fromUs = range.startUs;
  for (const { startUs, endUs } of [...spans, { startUs: range.endUs, endUs: range.endUs }]) {
    const toUs = Math.min(startUs, range.endUs);
    if (toUs > fromUs) gaps.push({ startUs: fromUs, endUs: toUs });
    fromUs = Math.max(fromUs, endUs);
  }
  return gaps;
}

export function spanTimes({ startUs, endUs }: Span): { since: string; until: string } {
  return { since: formatTime(startUs), until: formatTime(endUs) };
}
