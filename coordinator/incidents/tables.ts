// The incident stream as a table, and the incidents that the triggered captures make.
import { formatTime, parseTimeUs } from "../../base/units.ts";
import { type Incident, readIncidentEvent, UNEXPLAINED } from "../../events/reports/incidents.ts";
import { isNewerFormat } from "../../events/versions.ts";
import type { Projector } from "../read-model/projection.ts";
import type { Scope } from "../read-model/scope.ts";
import { type Columns, createTable, insertRows, rowsOn } from "../read-model/sql.ts";

interface EventRecord extends Pick<Incident, "rack" | "kind" | "workload" | "open"> {
  seq: number;
  lastUs: number;
  /** As JSON. */
  event: string;
}

const COLUMNS: Columns<EventRecord> = {
  seq: "BIGINT",
  rack: "TEXT",
  kind: "TEXT",
  workload: "TEXT",
  open: "BOOLEAN",
  lastUs: "BIGINT",
  event: "TEXT",
};

export function incidentProjector(onMalformed: (subject: string, error: unknown) => void): Projector<EventRecord> {
  return {
    name: "incidents",
    version: 1,
    createTables: createTable("incidents.events", COLUMNS),
    read({ seq, subject, data }) {
      try {
        const event = readIncidentEvent(data);
        const { rack, kind, workload, open, last } = event.data;
        return { seq, rack, kind, workload, open, lastUs: parseTimeUs(last), event: JSON.stringify(event) };
      } catch (error) {
        // Skipping it could open or close an incident twice.
        if (isNewerFormat(error)) throw error;
        onMalformed(subject, error);
        return undefined;
      }
    },
    insert: (connection, all) => insertRows(rowsOn(connection), "incidents.events", COLUMNS, all),
    async maintain(connection, firstSeq) {
      await connection.run(`DELETE FROM incidents.events WHERE seq < ${firstSeq}`);
    },
  };
}

/** What an incident is grouped by. */
export const KEY = "rack, kind, workload";

/** A workload may be null, so this stands for USING (KEY). */
export function sameKey(a: string, b: string): string {
  return `${a}.rack = ${b}.rack AND ${a}.kind = ${b}.kind AND ${a}.workload IS NOT DISTINCT FROM ${b}.workload`;
}

/**
 * Starts a query with `opened`, the openings of the incidents that are open, and `episodes`: a row for each triggered
 * capture and each key that it has, which is `closed` where a closing covers it. A time beyond `horizonUs` came from a
 * clock that was ahead, and must not hold anything open or closed.
 */
export function withEpisodes({ where }: Scope, horizonUs: number): string {
  return `WITH found AS (
      SELECT c.rack, coalesce(f.kind, '${UNEXPLAINED}') AS kind, coalesce(f.culprit, f.victim) AS workload, c.captureId, c.startUs, signUs,
        if(loggedUs > ${horizonUs}, signUs, loggedUs) AS knownUs,
        if(f.seq IS NULL, c.lostPackets, f.lostPackets) AS lost, if(f.seq IS NULL, c.lossExact, f.lossExact) AS exact
      FROM (FROM reports.captures WHERE ${where} AND cause = 'trigger') c
      LEFT JOIN (FROM reports.findings WHERE ${where} AND cause = 'trigger' AND severity <> 'info') f
        -- A finding on hosts that lost nothing does not explain a loss.
        ON c.seq = f.seq AND (c.trigger <> 'loss' OR f.lostPackets IS DISTINCT FROM 0)),
    closings AS (
      SELECT ${KEY}, max(lastUs) AS closedUs FROM incidents.events WHERE NOT open AND lastUs <= ${horizonUs} GROUP BY ALL),
    opened AS (FROM incidents.events WHERE open AND seq IN (SELECT max(seq) FROM incidents.events GROUP BY ${KEY})),
    episodes AS (
      SELECT found.*, coalesce(signUs <= closedUs, false) AS closed FROM found LEFT JOIN closings ON ${sameKey("found", "closings")})`;
}

/** Of `episodes`, grouped by the key. */
export const FIGURES = `${KEY}, min(signUs) AS firstUs, max(signUs) AS lastUs, count(*) AS count, sum(lost) AS lostPackets,
  bool_and(coalesce(exact, false)) AS lossExact, arg_max(captureId, coalesce(lost, 0) + signUs / 1e16) AS worstCaptureId`;

export type Figures = Omit<Incident, "first" | "last" | "open"> & { firstUs: number; lastUs: number };

export function incidentOf(figures: Figures, open: boolean): Incident {
  const { rack, kind, workload, firstUs, lastUs, count, lostPackets, lossExact, worstCaptureId } = figures;
  const [first, last] = [formatTime(firstUs), formatTime(lastUs)];
  return { rack, kind, workload, open, first, last, count, lostPackets, lossExact, worstCaptureId };
}
