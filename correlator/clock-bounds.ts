import type { ClockReading } from "../events/sample-set.ts";

/**
 * Each clock's bound for contention, or null where it has none. Contention needs hosts to agree with each other, not
 * with UTC, so where all bounded hosts follow one server the bound is against that server.
 */
export function clockBoundsUs(clocks: ClockReading[]): (number | null)[] {
  const servers = new Set(clocks.filter((clock) => clock.errorUs !== null).map((clock) => clock.server?.id));
  return clocks.map(({ errorUs, server }) =>
    errorUs !== null && server && servers.size === 1 ? server.errorUs : errorUs,
  );
}
