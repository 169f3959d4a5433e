// What the read model holds of one task or workload.
import { WORKLOAD_LIMITS, type WorkloadFigures, type WorkloadRecord } from "../../events/reports/workload.ts";
import type { Scope } from "../read-model/scope.ts";

type Totals = WorkloadRecord["totals"] & Pick<WorkloadRecord, "workload" | "simulated">;

export interface WorkloadRows extends Pick<WorkloadRecord, "tasks" | "similar"> {
  totals: Totals;
  racks: (WorkloadFigures & { rack: string; lastUs: number })[];
  captures: (WorkloadFigures & { captureId: string; rack: string; startUs: number })[];
  /** Places in the report stream. A rack's newest report holds all of its advice. */
  readWhole: number[];
  newestOfBlamedRacks: number[];
}

const FIGURES = `count(*) AS captures, count(*) FILTER (isBlamed) AS blamed, coalesce(max(hosts), 0) AS hosts,
  coalesce(sum(ingressBytes), 0) AS ingressBytes, sum(egressBytes) AS egressBytes,
  coalesce(sum(burstBytes), 0) AS burstBytes, sum(contendedBytes) AS contendedBytes,
  sum(lostPackets) AS lostPackets, coalesce(bool_and(lossExact AND lostPackets IS NOT NULL), true) AS lossExact,
  sum(causedPackets) AS causedPackets, coalesce(bool_and(causedExact) FILTER (isBlamed), true) AS causedExact`;

export async function workloadRows({ rows, where }: Scope, name: string, limit: number): Promise<WorkloadRows> {
  // A table of this connection's own, so that a long range is searched only once.
  await rows(
    `CREATE TEMP TABLE own AS
     SELECT ran.*, against.seq IS NOT NULL AS isBlamed, against.lostPackets AS causedPackets,
       coalesce(against.lossExact, false) AS causedExact
     FROM (SELECT * FROM reports.tasks WHERE ${where} AND coalesce(task, workload) = $name) ran
     LEFT JOIN (SELECT * FROM reports.findings WHERE ${where} AND gravest) against
       ON against.seq = ran.seq AND against.culprit = ran.workload`,
    { name },
  );
  const column = async <T>(sql: string): Promise<T[]> =>
    (await rows<{ value: T }>(sql, { name })).map((row) => row.value);
  const totals = await totalsOf({ rows, where }, name);
  const { racks, tasks, similar, readWhole } = WORKLOAD_LIMITS;
  return {
    totals,
    racks: await rows(
      `SELECT rack, max(startUs) AS lastUs, ${FIGURES} FROM own GROUP BY rack
       ORDER BY blamed DESC, causedPackets DESC NULLS LAST, lostPackets DESC NULLS LAST, burstBytes DESC, rack LIMIT ${racks}`,
    ),
    captures: await rows(
      `SELECT captureId, rack, startUs, ${FIGURES}
       FROM (FROM own ORDER BY startUs DESC, captureId LIMIT ${limit}) GROUP BY ALL ORDER BY startUs DESC, captureId`,
    ),
    tasks: await column(
      `SELECT task AS value FROM reports.tasks WHERE ${where} AND workload = $name AND task IS NOT NULL
       GROUP BY task ORDER BY max(startUs) DESC, task LIMIT ${tasks}`,
    ),
    similar:
      totals.captures > 0
        ? []
        : await column(
            `SELECT coalesce(task, workload) AS value FROM reports.tasks
             WHERE ${where} AND contains(lower(coalesce(task, workload)), lower($name))
             GROUP BY value ORDER BY bool_and(task IS NULL) DESC, sum(ingressBytes) DESC, value LIMIT ${similar}`,
          ),
    readWhole: await column(
      `(SELECT seq AS value FROM own ORDER BY startUs DESC LIMIT ${readWhole}) UNION
       (SELECT seq FROM own ORDER BY greatest(causedPackets, lostPackets) DESC NULLS LAST, isBlamed DESC, startUs DESC
        LIMIT ${readWhole})
       ORDER BY value`,
    ),
    newestOfBlamedRacks: await column(
      `SELECT max(seq) AS value FROM reports.captures
       JOIN (SELECT rack, max(startUs) AS blamedUs FROM own WHERE isBlamed GROUP BY rack) USING (rack)
       GROUP BY rack ORDER BY max(blamedUs) DESC, rack`,
    ),
  };
}

async function totalsOf({ rows, where }: Pick<Scope, "rows" | "where">, name: string): Promise<Totals> {
  const [[figures], [sampled], [bursts]] = [
    await rows<Totals>(
      `SELECT ${FIGURES}, count(DISTINCT rack) AS racks, count(*) FILTER (picked) AS picked,
         nullif(arg_max(workload, startUs), $name) AS workload FROM own`,
      { name },
    ),
    await rows<Totals>(
      `SELECT coalesce(sum(intervalUs::DOUBLE * buckets) / 1e6, 0) AS seconds,
         count(*) FILTER (watchedHosts < hosts) AS partial, coalesce(bool_or(simulated), false) AS simulated
       FROM reports.captures WHERE ${where} AND seq IN (SELECT seq FROM own)`,
    ),
    await rows<NonNullable<Totals["bursts"]>>(
      `SELECT sum(count) AS "all", if(sum(timed) > 0, sum(contended), NULL) AS contended,
         if(sum(checked) > 0, sum(lossy), NULL) AS lossy
       FROM reports.tallies WHERE ${where} AND workload = $name HAVING count(*) > 0`,
      { name },
    ),
  ];
  return { ...(figures as Totals), ...sampled, bursts: bursts ?? null };
}
