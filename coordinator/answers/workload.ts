import type { z } from "zod";
import { formatTime, parseTimeUs } from "../../base/units.ts";
import { detailsOf } from "../../correlator/workload-details.ts";
import type { Spread } from "../../events/reports/advice.ts";
import { WORKLOAD_LIMITS, type WorkloadRecord, type WorkloadRequest } from "../../events/reports/workload.ts";
import type { Sources } from "./sources.ts";
import { workloadRows } from "./workload-rows.ts";

export async function answerWorkload(
  sources: Sources,
  { name, limit, ...range }: z.infer<typeof WorkloadRequest>,
  nowUs: number,
): Promise<WorkloadRecord> {
  const found = await sources.index.read(range, (scope) => workloadRows(scope, name, limit));
  const { workload, simulated, ...totals } = found.totals;
  const reports = [];
  for (const seq of found.readWhole) reports.push(await sources.report(seq));
  const { hostsByRack, ...details } = detailsOf(
    name,
    reports.filter((report) => report !== undefined),
  );
  const advice: Spread[] = [];
  for (const seq of found.newestOfBlamedRacks.slice(0, 2 * WORKLOAD_LIMITS.readWhole)) {
    const { spread = [] } = (await sources.report(seq))?.advice ?? {};
    advice.push(...spread.filter((one) => one.workload === (workload ?? name) && parseTimeUs(one.expiresAt) > nowUs));
  }
  return {
    schemaVersion: 1,
    name,
    workload,
    tasks: found.tasks,
    similar: found.similar,
    simulated,
    totals,
    racks: found.racks.map(({ lastUs, ...rack }) => ({
      ...rack,
      hostNames: hostsByRack.get(rack.rack) ?? [],
      lastSeen: formatTime(lastUs),
    })),
    captures: found.captures.map(({ startUs, captures: _, ...capture }) => ({
      ...capture,
      start: formatTime(startUs),
    })),
    ...details,
    advice,
  };
}
