// Puts a simulated report into the report stream, as the leader would.
import { encodeJson } from "../../base/json.ts";
import { formatTime, parseTimeUs } from "../../base/units.ts";
import { encodeNote } from "../../coordinator/reports/note.ts";
import { AnalysisSettings } from "../../events/reports/correlation.ts";
import type { ReportDigest } from "../../events/reports/fleet.ts";
import type { ReportSummary } from "../../events/reports/report.ts";
import { reportEvent } from "../../events/reports/report-event.ts";
import { endUs } from "../../events/samples/window.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import type { Stream } from "../../transport/store.ts";

const SETTINGS = AnalysisSettings.parse({});

/** By default it was logged as its window ended. */
export function publishReport(
  reports: Stream,
  report: ReportSummary,
  digest: ReportDigest,
  loggedUs?: number,
): Promise<number> {
  const { captureId, revision, rack, start, intervalUs, buckets } = report;
  const window = { startUs: parseTimeUs(start), intervalUs, buckets };
  const advice = { rack, hosts: [], nodes: [], asOf: start, spread: [] };
  const scope = { captureId, revision, rack, window, absent: [], settings: SETTINGS };
  const note = encodeNote({ scope, samples: [], digest, logSeqs: [1, 1] });
  const event = reportEvent({ ...report, advice }, formatTime(loggedUs ?? endUs(window)));
  return reports.append(SUBJECTS.reports(rack), encodeJson(event), { note });
}
