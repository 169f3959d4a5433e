// Report events as they come, with no consumer: what was published during an outage is then read from the stream.

import { JetStreamApiCodes, jetstreamManager } from "@nats-io/jetstream";
import { type Cancel, every, systemClock } from "../base/clock.ts";
import { type ReportEvent, readReportEvent } from "../events/reports/report-event.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { isNewerFormat } from "../events/versions.ts";
import type { Connection } from "./connection.ts";
import { hasCode } from "./consume.ts";
import { REPORT_STREAM } from "./streams.ts";

const LOOK_MS = 1000;
const TIMEOUT_MS = 2000;
const IDS_KEPT = 20_000;

export interface Watcher {
  onEvent(event: ReportEvent): void;
  onLink(up: boolean): void;
}

interface Subscriber {
  connection: Connection;
  subscribeReports(handle: (event: ReportEvent) => void, rack?: string): Cancel;
}

/** A subscriber must not miss reports in silence. What is no report at all, the coordinator logs. */
export function warnIfNewer(error: unknown): void {
  if (isNewerFormat(error)) process.emitWarning(error.message, { code: error.code, detail: error.remedy });
}

/** Resolves once it is listening. Each id is handed over once, though the coordinator may publish it again. */
export async function watchReports(client: Subscriber, rack: string | undefined, watcher: Watcher): Promise<Cancel> {
  const { nats } = client.connection;
  const { streams } = await jetstreamManager(nats, { checkAPI: false, timeout: TIMEOUT_MS });
  const ids = new Set<string>();
  /** All of the stream up to `seq` is dealt with, as of that many reconnections. */
  let mark: { seq: number; reconnections: number } | undefined;
  let reconnections = 0;
  let looking = false;
  let stopped = false;

  function take(event: ReportEvent): void {
    if (stopped || ids.has(event.id)) return;
    if (ids.add(event.id).size > IDS_KEPT) ids.delete(ids.values().next().value ?? "");
    watcher.onEvent(event);
  }

  async function read(seq: number): Promise<void> {
    const message = await streams.getMessage(REPORT_STREAM, { seq });
    if (!message || (rack !== undefined && message.subject !== SUBJECTS.reports(rack))) return;
    try {
      take(readReportEvent(message.data));
    } catch (error) {
      warnIfNewer(error);
    }
  }

  async function catchUp(): Promise<void> {
    const asOf = reconnections;
    const info = await streams.info(REPORT_STREAM).catch((error: unknown) => {
      // A cluster that is starting may say this of a stream that it has, so it never moves the mark.
      if (hasCode(error, JetStreamApiCodes.StreamNotFound)) {
        mark ??= { seq: 0, reconnections: asOf };
      }
      throw error;
    });
    const { first_seq: first, last_seq: last } = info.state;
    if (mark && mark.reconnections !== asOf) {
      const from = Math.max(first, 1, last < mark.seq ? 1 : mark.seq + 1);
      for (let seq = from; seq <= last && !stopped; seq++) await read(seq);
    }
    if (asOf === reconnections) mark = { seq: last, reconnections: asOf };
  }

  async function look(): Promise<void> {
    if (looking || !client.connection.connected()) return;
    looking = true;
    // The next look tries again, and live events need none of this.
    await catchUp().catch(() => {});
    looking = false;
  }

  void (async () => {
    for await (const { type } of nats.status()) {
      if (type === "reconnect") reconnections++;
      if (!stopped && (type === "reconnect" || type === "disconnect")) watcher.onLink(type === "reconnect");
    }
  })();
  const unsubscribe = client.subscribeReports(take, rack);
  await client.connection.flush();
  await look();
  const stopLooking = every(systemClock, LOOK_MS, () => void look());
  return () => {
    stopped = true;
    stopLooking();
    unsubscribe();
  };
}
