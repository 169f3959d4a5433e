// One client for every query and command, used alike by the command line, the HTTP API and the package's exports. Each
// group of operations has its subject, on which only the leader answers. A request is repeated until a leader takes it,
// so a change of leader shows only as a delay.

import { randomUUID } from "node:crypto";
import type { z } from "zod";
import { type Cancel, type Clock, sleep, systemClock } from "../base/clock.ts";
import { RackscopeError, UsageError } from "../base/errors.ts";
import { encodeJson } from "../base/json.ts";
import { Id } from "../base/names.ts";
import { INCIDENT_QUERIES } from "../events/reports/incidents.ts";
import type { Report } from "../events/reports/report.ts";
import { type ReportEvent, readReportEvent } from "../events/reports/report-event.ts";
import {
  type CaptureFilter,
  type CaptureProgress,
  CaptureRequest,
  type CaptureRow,
  CONTROL,
  REPORT_QUERIES,
  STATE_QUERIES,
} from "../events/requests/api.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { checkTelemetrySize, type Telemetry, TelemetryReceipt } from "../events/wan/telemetry.ts";
import { WAN_QUERIES } from "../events/wan/usage.ts";
import { type Ask, asker, askPlainly } from "../transport/ask.ts";
import { type Connection, openConnection, type ServerOptions } from "../transport/connection.ts";
import { warnIfNewer } from "../transport/report-watch.ts";
import { signed, whoAmI } from "./who-asks.ts";

const POLL_MS = 100;
/** A capture outlives a coordinator's restart, so its client should too. */
const RESTART_MS = 60_000;

export interface ReportOptions {
  /** Adds the per-bucket arrays. */
  series?: boolean;
}

export interface WaitOptions extends ReportOptions {
  onProgress?: (progress: CaptureProgress) => void;
}

/** Talks to the leading coordinator. Failures are RackscopeErrors. */
export class Client {
  readonly connection: Connection;
  readonly clock: Clock;
  readonly control: Ask<typeof CONTROL>;
  readonly state: Ask<typeof STATE_QUERIES>;
  readonly reports: Ask<typeof REPORT_QUERIES>;
  readonly incidents: Ask<typeof INCIDENT_QUERIES>;
  readonly wan: Ask<typeof WAN_QUERIES>;

  /** `by` is whom the log names for this client's commands. */
  constructor(connection: Connection, clock: Clock = systemClock, by: string = whoAmI(connection)) {
    const { bus } = connection;
    this.connection = connection;
    this.clock = clock;
    this.control = signed(asker(bus, clock, SUBJECTS.control, CONTROL), by);
    this.state = asker(bus, clock, SUBJECTS.stateQuery, STATE_QUERIES);
    this.reports = asker(bus, clock, SUBJECTS.reportQuery, REPORT_QUERIES);
    this.incidents = asker(bus, clock, SUBJECTS.incidentQuery, INCIDENT_QUERIES);
    this.wan = asker(bus, clock, SUBJECTS.wanQuery, WAN_QUERIES);
  }

  /** Resolves once the request is in the log. */
  async requestCapture(request: CaptureRequest): Promise<{ captureId: string; rack: string }> {
    const [issue] = CaptureRequest.safeParse(request).error?.issues ?? [];
    if (issue) throw new UsageError(`${issue.path.join(".")}: ${issue.message}.`, "Mend the request.");
    // The key makes a retry harmless.
    return this.control("capture", { ...request, key: request.key ?? randomUUID() });
  }

  async capture(request: CaptureRequest, options: WaitOptions = {}): Promise<Report> {
    return this.waitForReport((await this.requestCapture(request)).captureId, options);
  }

  async waitForReport(captureId: string, { series, onProgress }: WaitOptions = {}): Promise<Report> {
    checkId(captureId);
    for (;;) {
      const [progress] = await this.state("pending", { captureId, withSenders: true }, RESTART_MS);
      if (!progress) return this.reports("report", { captureId, series }, RESTART_MS);
      onProgress?.(progress);
      await sleep(this.clock, POLL_MS);
    }
  }

  /** The newest revision. */
  async report(captureId: string, { series }: ReportOptions = {}): Promise<Report> {
    return this.reports("report", { captureId: checkId(captureId), series });
  }

  /** Newest first, starting with those that have no report yet. */
  async captures(filter: z.input<typeof CaptureFilter> = {}): Promise<(CaptureProgress | CaptureRow)[]> {
    const open = !filter.lossy && (filter.untilUs ?? filter.workload ?? filter.after) === undefined;
    const pending = open ? await this.state("pending", { rack: filter.rack }) : [];
    const reported = await this.reports("captures", filter);
    const ids = new Set(reported.map(({ captureId }) => captureId));
    return [...pending.filter(({ captureId }) => !ids.has(captureId)).reverse(), ...reported].slice(0, filter.limit);
  }

  hosts(rack?: string): Promise<z.infer<typeof STATE_QUERIES.hosts.answer>> {
    return this.state("hosts", { rack });
  }

  /** Report events as they are published. Those sent while this client is away are missed: see docs/scheduler.md. */
  subscribeReports(handle: (event: ReportEvent) => void, rack?: string): Cancel {
    return this.connection.bus.subscribe(
      rack === undefined ? SUBJECTS.allReports : SUBJECTS.reports(rack),
      ({ data }) => {
        let event: ReportEvent;
        try {
          event = readReportEvent(data);
        } catch (error) {
          return warnIfNewer(error);
        }
        handle(event);
      },
    );
  }

  /** Resolves once the records are stored. Bytes are passed on as they are, for the coordinator to check. */
  async sendTelemetry(telemetry: Telemetry | Uint8Array): Promise<TelemetryReceipt> {
    const data = telemetry instanceof Uint8Array ? telemetry : encodeJson(telemetry);
    checkTelemetrySize(data);
    return askPlainly(this.connection.bus, this.clock, SUBJECTS.telemetry, data, TelemetryReceipt);
  }

  close(): Promise<void> {
    return this.connection.close();
  }
}

export async function connect(options: ServerOptions = {}): Promise<Client> {
  return new Client(await openConnection(options, "rackscope client"));
}

export function checkId(id: string): string {
  if (Id.safeParse(id).success) return id;
  throw new RackscopeError("unknown-capture", `"${id}" is not an id.`, "`rackscope captures` lists the captures' ids.");
}
