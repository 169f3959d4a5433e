// The event log's format. A field may be added, but a new kind of event needs a new format number, since an older
// coordinator has to stop at it, not skip it. An entry carries the lowest number that covers its events, so a rollback
// works until a new kind has been used.

import { z } from "zod";
import { Id, Name, Text, TimeUs } from "../../base/names.ts";
import { Evidence } from "../reports/advice.ts";
import { AnalysisSettings } from "../reports/correlation.ts";
import { ReportStatus } from "../reports/report.ts";
import { PublishedAdvice } from "../reports/report-event.ts";
import { PortCounts } from "../reports/switch-counts.ts";
import { Port, Reason } from "../samples/sample-set.ts";
import { Grid, Window } from "../samples/window.ts";
import { versionedReader } from "../versions.ts";
import { Episode, FarEnds, FirstSign, PassCounts } from "./episode.ts";

export const Host = z.object({ host: Name, rack: Name, nodeName: Name.optional(), ports: z.array(Port) });
export type Host = z.infer<typeof Host>;

/** A sample set, by its sequence in the sample stream. */
export const SampleRef = z.object({ host: Name, seq: z.int().positive() });
export type SampleRef = z.infer<typeof SampleRef>;

/** When a sweep may take a rack. */
export const Turn = z.object({ rack: Name, notBeforeUs: TimeUs });

const event = <T extends string, S extends z.ZodRawShape>(
  type: T,
  shape: S,
): z.ZodObject<{ type: z.ZodLiteral<T> } & S> => z.object({ type: z.literal(type), ...shape });

const captureId = Id;
/** Who asked. */
const by = Text.optional();
const revision = z.int().positive();
/** Senders that are asked for their side from now on. */
const farEnds = FarEnds.optional();
/** The host is one of those, and none of the rack's. */
const farEnd = z.literal(true).optional();

export const LogEvent = z.discriminatedUnion("type", [
  event("leader.elected", { coordinator: Name }),
  /** Its entry is the first to point at a new snapshot. */
  event("log.snapshotted", {}),
  event("fleet.paused", { reason: Text, by }),
  event("fleet.resumed", { by }),
  /** Also a move to another rack, or a change of ports. */
  event("host.joined", Host.shape),
  event("host.forgotten", { host: Name }),

  event("capture.requested", {
    captureId,
    rack: Name,
    grid: Grid,
    startUs: TimeUs.optional(),
    key: Text.optional(),
    sweepId: Id.optional(),
    by,
    /** Names the raised episode that it captures. */
    trigger: FirstSign.optional(),
  }),
  event("capture.scheduled", {
    captureId,
    window: Window,
    deadlineUs: TimeUs,
    hosts: z.array(Name),
    /** It is read from the recorders, so it neither waits for its rack nor holds it. */
    past: z.literal(true).optional(),
    farEnds,
  }),
  /** It queues again: the start passed before any host heard of it, or else it is `calledOff`, and abandoned next. */
  event("capture.postponed", { captureId, calledOff: z.literal(true).optional() }),
  /** It can never start, and ends in a failed report. */
  event("capture.abandoned", { captureId, window: Window, hosts: z.array(Name), ...Reason.shape }),
  event("capture.armed", { captureId, host: Name }),
  event("capture.refused", { captureId, host: Name, ...Reason.shape, farEnd }),
  event("capture.delivered", { captureId, ...SampleRef.shape, farEnd }),
  event("capture.deadline", { captureId }),
  /** What the rack's switches counted around the window. */
  event("capture.counted", { captureId, ports: z.array(PortCounts) }),
  event("capture.revised", {
    captureId,
    revision,
    samples: z.array(z.int()),
    settings: AnalysisSettings,
    /** The switches whose counts are still to come, in a later revision. */
    switchesDue: z.array(Name).optional(),
  }),
  /** `sha256` and `advice` pin the revision's content before anything is published. */
  event("capture.correlated", {
    captureId,
    revision,
    sha256: z.string(),
    evidence: Evidence,
    advice: PublishedAdvice,
    farEnds,
  }),
  event("capture.published", { captureId, revision, status: ReportStatus }),
  /** It waits no longer for late sample sets. */
  event("capture.closed", { captureId }),

  /** The episode waits for its capture, which is usually in the same entry. */
  event("trigger.raised", Episode.shape),
  /** So many episodes get no capture. Of those, only the ones that had been raised are named. */
  event("trigger.passed", { counts: PassCounts, raised: z.array(Episode.pick({ rack: true, atUs: true })) }),

  /** The schedule owes no run for any slot up to this entry's time. */
  event("schedule.advanced", { name: Name }),
  event("sweep.started", {
    sweepId: Id,
    name: Name,
    grid: Grid,
    concurrency: z.int(),
    turns: z.array(Turn),
    by,
    key: Text.optional(),
  }),
  event("sweep.skipped", { sweepId: Id, rack: Name }),
  event("sweep.cancelled", { sweepId: Id }),
]);
export type LogEvent = z.infer<typeof LogEvent>;
export type LogEventOf<T extends LogEvent["type"]> = Extract<LogEvent, { type: T }>;

/** The fold of the log up to `seq`, stored in these messages of the snapshot stream. */
export const SnapshotRef = z.object({ seq: z.int(), parts: z.array(z.int()).min(1) });
export type SnapshotRef = z.infer<typeof SnapshotRef>;

/** One message of the log. Each names the newest snapshot, so the last entry is all that a start needs to find. */
export const LogEntry = z.object({
  format: z.int().positive(),
  atUs: TimeUs,
  writer: Name,
  snapshot: SnapshotRef.nullable(),
  events: z.array(LogEvent),
});
export type LogEntry = z.infer<typeof LogEntry>;

/** The kinds of event that each format after the first added. */
const ADDED_KINDS: LogEvent["type"][][] = [["trigger.raised", "trigger.passed"], ["capture.counted"]];

export function formatOfEvent(event: LogEvent): number {
  // A reader of format 1 would take a far end for a host of the rack.
  if ("farEnd" in event && event.farEnd) return 2;
  return ADDED_KINDS.findIndex((kinds) => kinds.includes(event.type)) + 2;
}

/** The time and the writer tell a newer entry from a stranger's message. */
const EntryFormat = LogEntry.pick({ format: true, atUs: true, writer: true }).transform(({ format }) => format);

export const readLogEntry = versionedReader("The log", EntryFormat, [LogEntry, ...ADDED_KINDS.map(() => LogEntry)]);
