// Keeps the tables of report-tables.ts in step with the report stream.

import { z } from "zod";
import { parseJson } from "../../base/json.ts";
import type { Metric } from "../../base/metrics.ts";
import { parseTimeUs } from "../../base/units.ts";
import { readReportEvent } from "../../events/reports/report-event.ts";
import { isNewerFormat } from "../../events/versions.ts";
import type { Stored } from "../../transport/store.ts";
import { decodeNote } from "../reports/note.ts";
import type { Projection, Projector } from "./projection.ts";
import { recordsOf } from "./report-records.ts";
import { type CaptureRecord, COLUMNS, type RecordLists, TABLES } from "./report-tables.ts";
import { type Columns, createTable, insertRows, oneOf, type Rows, rowsOn } from "./sql.ts";
import { addUpStretches, CREATE_STRETCH_TABLES, dropStretches, STRETCH_OF_START } from "./stretches.ts";

/** A newer release's report, which can only be found and named. */
interface Newer {
  seq: number;
  captureId: string;
  revision: number;
}
const NEWER: Columns<Newer> = { seq: "BIGINT", captureId: "TEXT", revision: "BIGINT" };

/** New reports wait meanwhile. */
const ADD_UP_MS = 1000;

/** What an event of any version has. */
const Envelope = z.object({ id: z.string().regex(/:\d{1,9}$/) });

export const CREATE_REPORT_TABLES =
  TABLES.map((table) => createTable(`reports.${table}`, COLUMNS[table])).join("") +
  createTable("reports.newer", NEWER) +
  CREATE_STRETCH_TABLES;

export function reportProjector(onMalformed: (stored: Stored, error: unknown) => void): Projector<RecordLists | Newer> {
  return {
    name: "reports",
    version: 5,
    newestFirst: true,
    createTables: CREATE_REPORT_TABLES,
    read(stored) {
      const { seq } = stored;
      try {
        const { data: report, time } = readReportEvent(stored.data);
        return recordsOf({ seq, loggedUs: parseTimeUs(time), report, digest: decodeNote(stored.note).digest });
      } catch (error) {
        onMalformed(stored, error);
        const envelope = isNewerFormat(error) && Envelope.safeParse(parseJson(stored.data)).data;
        if (!envelope) return undefined;
        const [captureId = "", revision] = envelope.id.split(/:(?=\d+$)/);
        return { seq, captureId, revision: Number(revision) };
      }
    },
    async insert(connection, all) {
      const rows = rowsOn(connection);
      const [readable, newer] = [all.filter((one) => "captures" in one), all.filter((one) => "seq" in one)];
      await insertRows(rows, "reports.newer", NEWER, newer);
      await insertReports(rows, await keepNewest(rows, readable));
    },
    async maintain(connection, firstSeq, nowUs) {
      const rows = rowsOn(connection);
      await remove(rows, `seq < ${firstSeq}`);
      await rows(`DELETE FROM reports.newer WHERE seq < ${firstSeq}`);
      const untilMs = performance.now() + ADD_UP_MS;
      await addUpStretches(rows, nowUs, () => performance.now() < untilMs);
    },
  };
}

export async function rebuildMetrics(reports: Projection): Promise<Metric[]> {
  const done = (await reports.backlog())?.done ?? 1;
  return [["rackscope_coordinator_read_model_rebuilt", "The share of a rebuild that is done, or 1.", done]];
}

export async function insertReports(rows: Rows, reports: RecordLists[]): Promise<void> {
  for (const table of TABLES) {
    const all = reports.flatMap((report): object[] => report[table]);
    await insertRows(rows, `reports.${table}`, COLUMNS[table], all);
  }
  const counted = reports.flatMap(({ captures }) => captures.filter(({ picked }) => !picked));
  await dropStretches(rows, counted.map(startOf));
}

type Revision = Pick<CaptureRecord, "seq" | "captureId" | "revision" | "startUs">;

const startOf = ({ startUs }: { startUs: number }): number => startUs;

/** Removes the revisions that `reports` replace, and gives those of `reports` that nothing replaces. */
async function keepNewest(rows: Rows, reports: RecordLists[]): Promise<RecordLists[]> {
  const incoming = reports.flatMap(({ captures }) => captures);
  if (incoming.length === 0) return [];
  // A capture's revisions share its start, which spares a search of the whole month.
  const starts = incoming.map(startOf);
  const stored = await rows<Revision>(
    `SELECT seq, captureId, revision, startUs FROM reports.captures
     WHERE startUs BETWEEN ${Math.min(...starts)} AND ${Math.max(...starts)} AND ${oneOf("captureId", "ids")}`,
    { ids: incoming.map(({ captureId }) => captureId) },
  );
  const oldestFirst = [...stored, ...incoming].sort((a, b) => a.revision - b.revision || a.seq - b.seq);
  const newest = new Set<Revision | undefined>(new Map(oldestFirst.map((one) => [one.captureId, one])).values());
  const replaced = stored.filter((one) => !newest.has(one));
  if (replaced.length > 0) await remove(rows, `seq IN (${replaced.map(({ seq }) => seq).join(", ")})`);
  return reports.filter(({ captures }) => newest.has(captures[0]));
}

async function remove(rows: Rows, where: string): Promise<void> {
  const gone = await rows<{ startUs: number; picked: boolean }>(
    `SELECT min(startUs) AS startUs, picked FROM reports.captures WHERE ${where} GROUP BY ${STRETCH_OF_START}, picked`,
  );
  if (gone.length === 0) return;
  for (const table of TABLES) await rows(`DELETE FROM reports.${table} WHERE ${where}`);
  await dropStretches(rows, gone.filter(({ picked }) => !picked).map(startOf));
}
