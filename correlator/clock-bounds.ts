import type { ClockReading } from "../events/samples/sample-set.ts";

/**
 * Each clock's bound for contention, or null where it has none. Contention needs hosts to agree with each other, not
 * with UTC, so where all bounded hosts follow one server the bound may be against that server. One basis serves
 * the whole rack: the one whose worst bound is tighter.
 */
export function clockBoundsUs(clocks: ClockReading[]): (number | null)[] {
  const bounded = clocks.filter((clock) => clock.errorUs !== null);
  const worst = (boundOf: (clock: ClockReading) => number | null | undefined): number =>
    Math.max(...bounded.map((clock) => boundOf(clock) ?? Infinity));
  const byServer =
    new Set(bounded.map((clock) => clock.server?.id)).size === 1 &&
    worst((clock) => clock.server?.errorUs) <= worst((clock) => clock.errorUs);
  return clocks.map(({ errorUs, server }) => (errorUs !== null && server && byServer ? server.errorUs : errorUs));
}
