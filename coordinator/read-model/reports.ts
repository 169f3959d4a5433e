// An index of the report stream: one row for each published revision. The reports themselves stay in the stream.

import type { DuckDBConnection, DuckDBValue } from "@duckdb/node-api";
import { z } from "zod";
import { decodeJson } from "../../base/json.ts";
import { parseTimeUs } from "../../base/units.ts";
import type { ReportDigest } from "../../events/reports/fleet.ts";
import type { ReportSummary } from "../../events/reports/report.ts";
import { readReportEvent } from "../../events/reports/report-event.ts";
import type { CaptureFilter, CaptureRow } from "../../events/requests/api.ts";
import { isNewerFormat } from "../../events/versions.ts";
import { totalLoss } from "../../formats/loss.ts";
import type { Stored } from "../../transport/store.ts";
import { decodeNote } from "../reports/note.ts";
import type { Projector } from "./projection.ts";

interface Row {
  seq: number;
  startUs: number;
  captureId: string;
  revision: number;
  rack: string;
  /** Null for a newer release's report, which can only be found and named. */
  content: { row: CaptureRow; digest: ReportDigest } | null;
}

/** What an event of any version has. */
const Envelope = z.object({ id: z.string().regex(/:\d{1,9}$/), subject: z.string() });

export function reportProjector(onMalformed: (stored: Stored, error: unknown) => void): Projector<Row> {
  return {
    name: "reports",
    version: 2,
    createTables: `CREATE TABLE reports.revisions (
      seq BIGINT, capture_id TEXT, revision INT, rack TEXT, start_us BIGINT, lossy BOOLEAN, row TEXT, digest TEXT)`,
    read(stored) {
      try {
        const { data } = readReportEvent(stored.data);
        const content = { row: captureRow(data), digest: decodeNote(stored.note).digest };
        const { captureId, revision, rack } = data;
        return { seq: stored.seq, startUs: parseTimeUs(data.start), captureId, revision, rack, content };
      } catch (error) {
        onMalformed(stored, error);
        const envelope = isNewerFormat(error) && Envelope.safeParse(decodeJson(z.unknown(), stored.data)).data;
        if (!envelope) return undefined;
        const [captureId = "", revision] = envelope.id.split(/:(?=\d+$)/);
        return {
          seq: stored.seq,
          startUs: -1,
          captureId,
          revision: Number(revision),
          rack: envelope.subject,
          content: null,
        };
      }
    },
    async insert(connection, rows) {
      const appender = await connection.createAppender("revisions", "reports");
      for (const { seq, startUs, captureId, revision, rack, content } of rows) {
        appender.appendBigInt(BigInt(seq));
        appender.appendVarchar(captureId);
        appender.appendInteger(revision);
        appender.appendVarchar(rack);
        appender.appendBigInt(BigInt(startUs));
        appender.appendBoolean(Boolean(content?.row.lossyBursts || content?.row.lostPackets));
        appender.appendVarchar(JSON.stringify(content?.row ?? null));
        appender.appendVarchar(JSON.stringify(content?.digest ?? null));
        appender.endRow();
      }
      appender.closeSync();
    },
    async maintain(connection, firstSeq) {
      await connection.run("DELETE FROM reports.revisions WHERE seq < $first", { first: BigInt(firstSeq) });
    },
  };
}

function captureRow(report: ReportSummary): CaptureRow {
  const { captureId, rack, status, revision, start, intervalUs, buckets, ports, burstCounts } = report;
  const hostsOf = (some: ReportSummary["ports"]): number => new Set(some.map(({ host }) => host)).size;
  const [top] = report.tasks;
  return {
    captureId,
    rack,
    status,
    revision,
    start,
    intervalUs,
    buckets,
    hosts: hostsOf(ports),
    sampledHosts: hostsOf(ports.filter((port) => port.status === "sampled")),
    bursts: status === "failed" ? null : burstCounts.all,
    lossyBursts: burstCounts.lossy,
    lostPackets: totalLoss(ports)?.packets ?? null,
    maxContention: report.contention.max,
    topTask: top?.contendedBytes ? top.task : null,
  };
}

type Filter = z.infer<typeof CaptureFilter>;

/** The newest revision of each capture that the filter's rack and times allow. */
function newest(filter: Omit<Filter, "limit">, firstSeq: number): { sql: string; values: Record<string, DuckDBValue> } {
  const sql = `SELECT max(seq) FILTER (revision = top) FROM (
      SELECT seq, capture_id, revision, max(revision) OVER (PARTITION BY capture_id) AS top FROM reports.revisions
      WHERE seq >= $first AND start_us >= $since AND start_us < $until AND ($rack = '' OR rack = $rack)
    ) GROUP BY capture_id`;
  const { rack = "", sinceUs = 0, untilUs = Number.MAX_SAFE_INTEGER } = filter;
  return { sql, values: { first: BigInt(firstSeq), since: BigInt(sinceUs), until: BigInt(untilUs), rack } };
}

/** Newest first. */
export async function listCaptures(
  connection: DuckDBConnection,
  filter: Filter,
  firstSeq: number,
): Promise<CaptureRow[]> {
  const { sql, values } = newest(filter, firstSeq);
  const result = await connection.runAndReadAll(
    `SELECT row FROM reports.revisions WHERE seq IN (${sql}) AND (lossy OR NOT $lossy)
     ORDER BY start_us DESC, capture_id LIMIT $limit`,
    { ...values, lossy: filter.lossy === true, limit: filter.limit },
  );
  return result.getRows().map(([row]) => JSON.parse(String(row)));
}

/** Streams the digests, a chunk at a time, so that any time range fits in memory and arming goes on meanwhile. */
export async function eachDigest(
  connection: DuckDBConnection,
  filter: Omit<Filter, "limit">,
  firstSeq: number,
  take: (digest: ReportDigest) => void,
): Promise<void> {
  const { sql, values } = newest(filter, firstSeq);
  const result = await connection.stream(`SELECT digest FROM reports.revisions WHERE seq IN (${sql})`, values);
  for await (const rows of result.yieldRows()) {
    for (const [digest] of rows) take(JSON.parse(String(digest)));
  }
}

/** Where the capture's newest revision is in the report stream. */
export async function findReport(connection: DuckDBConnection, captureId: string): Promise<number | undefined> {
  const sql =
    "SELECT seq FROM reports.revisions WHERE capture_id = $captureId ORDER BY revision DESC, seq DESC LIMIT 1";
  const [[seq] = []] = (await connection.runAndReadAll(sql, { captureId })).getRows();
  return seq === undefined ? undefined : Number(seq);
}

export async function countNewer(connection: DuckDBConnection, firstSeq: number): Promise<number> {
  const sql = "SELECT count(DISTINCT capture_id) FROM reports.revisions WHERE start_us < 0 AND seq >= $first";
  return Number((await connection.runAndReadAll(sql, { first: BigInt(firstSeq) })).getRows()[0]?.[0]);
}
