// What happened in a run, as seen from outside the coordinators. It is all that the checkers get.
import type { RecorderConfig } from "../../config/recorder.ts";
import type { Trigger } from "../../events/agent/recorder.ts";
import type { LogEntry, LogEvent, LogEventOf } from "../../events/log/log.ts";
import type { ReportEvent } from "../../events/reports/report-event.ts";
import type { Window } from "../../events/samples/window.ts";
import { MAX_AHEAD_US } from "../../events/wan/period.ts";

/** A sample set that reached a host's spool. */
export interface Spooled {
  captureId: string;
  host: string;
  rack: string;
  window: Window;
  /** Null in a sender's side. */
  ingressBytes: number | null;
  /** When it was sampled, on virtual time. */
  atMs: number;
  /** Whether a coordinator has told the agent to drop it. */
  acknowledged: boolean;
  /** The disk would not take it, and then its agent died. */
  diedInMemory: boolean;
}

/** A trigger that reached a host's spool. */
export interface Raised extends Trigger, Pick<Spooled, "atMs" | "diedInMemory"> {
  acknowledgedAtMs: number | null;
}

/** A ledger period that a host has cut. */
export interface Counted extends Pick<Spooled, "host" | "atMs" | "diedInMemory"> {
  startUs: number;
  bytes: number;
  /** How far its end is ahead of true time. */
  aheadUs: number;
  /** Whether a coordinator has told the agent to drop it. */
  confirmed: boolean;
}

/** A coordinator's state as JSON, some way into the entry after `seq`. */
export interface Probe {
  source: string;
  seq: number;
  state: string;
}

export interface Observations {
  /** The whole log, with what has expired. Sequence n is at index n - 1. */
  log: LogEntry[];
  /** When each entry was stored, on virtual time. */
  loggedAtMs: number[];
  /** Each report event that reached NATS, repeats included, and when it was first stored. */
  reports: { text: string; event: ReportEvent; storedAtMs: number }[];
  /** What the operator was told, for each request that was accepted. */
  accepted: { key: string; id: string }[];
  /** Accepted captures that a coordinator called finished when they had no report. */
  calledDoneEarly: string[];
  spooled: Spooled[];
  recorder: RecorderConfig | null;
  raised: Raised[];
  /** Whether the racks' switches are polled. */
  polls: boolean;
  /** The losses that came when every fault had ended, and neither cooldown nor budget stood in their way. */
  lastTroubles: { rack: string; hosts: string[]; atUs: number; atMs: number }[];
  counted: Counted[];
  /** Each period in the ledger's stream. */
  ledger: Pick<Counted, "host" | "startUs" | "bytes">[];
  ledgerHosts: string[];
  /** When the last fault had ended. */
  calmAtMs: number;
  probes: Probe[];
  sampleRetentionMs: number;
  /** The captures that were asked for after every fault had ended, one for each rack, with its hosts. */
  afterwards: { rack: string; hosts: string[]; captureId: string | undefined }[];
  errors: string[];
}

/** A period of the faulty time that should be confirmed, and is not. One that is dated ahead shows as a gap instead. */
export function isOwed({ atMs, aheadUs, confirmed, diedInMemory }: Counted, calmAtMs: number): boolean {
  return atMs <= calmAtMs && aheadUs < MAX_AHEAD_US && !confirmed && !diedInMemory;
}

export function eventsOf<T extends LogEvent["type"]>({ log }: Observations, type: T): LogEventOf<T>[] {
  return log.flatMap(({ events }) => events.filter((event): event is LogEventOf<T> => event.type === type));
}

export function finalReport(
  { reports }: Observations,
  captureId: string | undefined,
): Observations["reports"][0] | undefined {
  return reports
    .filter(({ event }) => event.data.captureId === captureId)
    .sort((a, b) => b.event.data.revision - a.event.data.revision)[0];
}
