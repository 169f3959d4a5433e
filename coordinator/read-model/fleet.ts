// The sums behind the fleet's figures.
import { OTHER } from "../../base/task-names.ts";
import { groupBy } from "../../correlator/arrays.ts";
import type { Blame, FleetSums, RackSums, Tally, TrendPoint } from "../../correlator/fleet/summary.ts";
import { FLEET_LIMITS } from "../../events/reports/fleet.ts";
import { type CaptureRecord, WHOLE_RACK } from "./report-tables.ts";
import type { Scope } from "./scope.ts";
import { RACK_IF_WHOLE, summed, talliesIn } from "./stretches.ts";

const COUNTED = "NOT picked AND watchedHosts > 0";
/** Orders captures by loss, then by contention, and then by time. */
const HARM = "coalesce(lostPackets, lossyBursts, 0) * 1e4 + coalesce(maxContention, 0) + startUs / 1e16";

type Pointers = Record<"newestSeq" | "watchedSeq" | "workloadSeq" | "worstSeq", number | null>;
type Detail = NonNullable<RackSums["newest"]> & Pick<CaptureRecord, "seq">;

export async function fleetSums(scope: Scope): Promise<FleetSums> {
  const racks = await rackSums(scope);
  return { racks, trends: await trends(scope), tallies: await tallies(scope), blames: await blames(scope) };
}

async function rackSums({ rows, where }: Scope): Promise<RackSums[]> {
  // Names are slow to carry through a month of rows, so this finds the captures, and the next query reads them.
  const racks = await rows<Omit<RackSums, "newest" | "watched" | "withWorkload" | "worst"> & Pointers>(
    `SELECT rack, count(*) FILTER (${COUNTED}) AS captures, count(*) FILTER (picked) AS picked,
       count(*) FILTER (NOT picked AND watchedHosts = 0) AS failed, bool_or(simulated AND ${COUNTED}) AS simulated,
       min(startUs) FILTER (${COUNTED}) AS fromUs, sum(lostPackets) FILTER (${COUNTED}) AS lostPackets,
       coalesce(bool_and(coalesce(lossExact, false) AND watchedHosts = hosts) FILTER (${COUNTED}), false) AS lossExact,
       avg(contentionMean) FILTER (NOT picked) AS mean, avg(contentionP90) FILTER (NOT picked) AS p90,
       max(maxContention) FILTER (NOT picked) AS max, avg(portShare) FILTER (NOT picked) AS portShare,
       arg_max(seq, startUs) FILTER (NOT picked) AS newestSeq, arg_max(seq, startUs) FILTER (${COUNTED}) AS watchedSeq,
       arg_max(seq, startUs) FILTER (${COUNTED} AND topWorkloadShare IS NOT NULL) AS workloadSeq,
       arg_max(seq, ${HARM}) FILTER (watchedHosts > 0) AS worstSeq
     FROM reports.captures WHERE ${where} GROUP BY rack`,
  );
  const seqs = racks.flatMap((rack) => [rack.newestSeq, rack.watchedSeq, rack.workloadSeq, rack.worstSeq]);
  const details = await rows<Detail>(
    `SELECT seq, captureId, startUs, hosts, watchedHosts, reason, linksDown, untimedPorts, topWorkload, topWorkloadShare
     FROM reports.captures WHERE seq IN (SELECT unnest(from_json($seqs, '["BIGINT"]')))`,
    { seqs: JSON.stringify([...new Set(seqs)]) },
  );
  const bySeq = new Map<number | null, Detail>(details.map((detail) => [detail.seq, detail]));
  return racks.map(({ newestSeq, watchedSeq, workloadSeq, worstSeq, ...sums }) => ({
    ...sums,
    newest: bySeq.get(newestSeq),
    watched: bySeq.get(watchedSeq),
    withWorkload: bySeq.get(workloadSeq),
    worst: bySeq.get(worstSeq),
  }));
}

/** Where a rack has too many captures for a point each, a point stands for a stretch of time: a second, doubled. */
async function trends({ rows, where }: Scope): Promise<Map<string, TrendPoint[]>> {
  const { trendPoints } = FLEET_LIMITS;
  const counted = `(SELECT * FROM reports.captures WHERE ${where} AND ${COUNTED})`;
  const points = await rows<TrendPoint & { rack: string }>(
    `WITH stretches AS (
       SELECT rack, CASE WHEN count(*) <= ${trendPoints} THEN 1e6 ELSE
         1e6 * 2 ** ceil(log2(greatest(1, (max(startUs) - min(startUs)) / 1e6 / ${trendPoints - 1}))) END AS stretchUs
       FROM ${counted} GROUP BY rack)
     SELECT rack, min(startUs)::DOUBLE AS startUs, count(*)::INT AS captures, avg(contentionMean) AS contention,
       sum(lossyBursts) / nullif(sum(checkedBursts), 0) AS lossyShare
     FROM ${counted} JOIN stretches USING (rack) GROUP BY rack, floor(startUs / stretchUs) ORDER BY 2`,
  );
  return groupBy(points, ({ rack }) => rack);
}

/** Of each rack and each workload. The lesser workloads, beyond the limit, count as `other`. */
async function tallies(scope: Scope): Promise<Tally[]> {
  const source = await talliesIn(scope);
  const kept = `SELECT workload FROM ${source} GROUP BY workload
    ORDER BY workload = '${WHOLE_RACK}' DESC, sum(blamed) DESC, sum(lossy) DESC, sum(contended) DESC, sum(bytes) DESC, workload
    LIMIT ${FLEET_LIMITS.workloads}`;
  const named = `(SELECT * REPLACE (CASE WHEN workload IN (FROM kept) THEN workload ELSE '${OTHER}' END AS workload)
    FROM ${source})`;
  const found = await scope.rows<Omit<Tally, "histograms"> & { packed: string | null }>(
    `WITH kept AS MATERIALIZED (${kept})
     ${summed(named, RACK_IF_WHOLE, "string_agg(bin || ',' || n) AS packed")}`,
  );
  return found.map(({ packed, ...sums }) => ({ ...sums, histograms: JSON.parse(`[${packed ?? ""}]`) }));
}

/** The most blamed workload of each rack, and the rack where each workload is blamed the most. */
async function blames({ rows, where }: Scope): Promise<Blame[]> {
  const order = "ORDER BY lost DESC, captures DESC, seq DESC, culprit";
  return rows<Blame>(
    `WITH pairs AS (
       SELECT rack, culprit, count(*) AS captures, sum(coalesce(lostPackets, 0)) AS lost,
         arg_max(seq, coalesce(lostPackets, 0) + startUs / 1e16) AS seq
       FROM reports.findings WHERE ${where} AND gravest GROUP BY rack, culprit),
     foremost AS (
       SELECT seq, culprit, captures, row_number() OVER (PARTITION BY rack ${order}) = 1 AS ofRack,
         row_number() OVER (PARTITION BY culprit ${order}) = 1 AS ofWorkload
       FROM pairs QUALIFY ofRack OR ofWorkload)
     SELECT rack, culprit AS workload, captures, captureId, kind, ofRack, ofWorkload
     FROM reports.findings JOIN foremost USING (seq, culprit) WHERE gravest`,
  );
}
