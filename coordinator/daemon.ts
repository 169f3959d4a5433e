// The coordinator on real parts: JetStream, a worker thread and DuckDB.
import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { join } from "node:path";
import { systemClock } from "../base/clock.ts";
import { type Health, natsTrouble } from "../base/health.ts";
import type { Logger } from "../base/logger.ts";
import type { Metric } from "../base/metrics.ts";
import type { Config } from "../config/config.ts";
import { REPORT_QUERIES } from "../events/requests/api.ts";
import { SUBJECTS } from "../events/subjects.ts";
import type { Connection } from "../transport/connection.ts";
import { serveReportConsumers } from "../transport/report-consumers.ts";
import { keepRoom } from "../transport/room.ts";
import { serve } from "../transport/rpc.ts";
import { openStore } from "../transport/streams.ts";
import { type Coordinator, startCoordinator } from "./coordinator.ts";
import { openIncidentStreams, openIncidents } from "./incidents/incidents.ts";
import type { Duty } from "./leader/lead.ts";
import { watchLog } from "./log-watch.ts";
import { openDatabase } from "./read-model/database.ts";
import { project } from "./read-model/projection.ts";
import { rebuildMetrics, reportProjector } from "./read-model/reports.ts";
import { reportHandlers } from "./reports/queries.ts";
import { workerAnalyser } from "./reports/worker-analyser.ts";
import { type Dependencies, malformed, requestFault } from "./services.ts";
import { openSummaries, openSummaryStreams } from "./summaries/summaries.ts";
import { leadWan } from "./wan/duty.ts";
import { openWanStore, openWanStreams } from "./wan/store.ts";

export interface DaemonOptions {
  connection: Connection;
  config: () => Config;
  stateDir: string;
  log: Logger;
}

export interface CoordinatorDaemon extends Omit<Coordinator, "stop"> {
  health(): Health;
  /** Of the summaries, the webhook and a rebuild. Each part may be slow, or fail, by itself. */
  readModelMetrics(): Promise<Metric[]>[];
  stop(): Promise<void>;
}

export async function startDaemon({ connection, config, stateDir, log }: DaemonOptions): Promise<CoordinatorDaemon> {
  const { bus } = connection;
  const store = await openStore(connection, config());
  const wanStreams = await openWanStreams(connection, config());
  const [summaryStreams, incidentStreams] = await Promise.all([
    openSummaryStreams(connection, config()),
    openIncidentStreams(connection, config()),
  ]);
  const database = await openDatabase(join(stateDir, "read-model.duckdb"), log);
  const analyser = workerAnalyser();
  const id = `${hostname().slice(0, 200)}-${process.pid}-${randomBytes(3).toString("hex")}`;
  const dependencies: Dependencies = { id, bus, store, clock: systemClock, random: Math.random, log, analyser, config };

  const answerReportQueries: Duty = (term) => {
    const handlers = reportHandlers(dependencies, database, reports, term, summaries);
    const { reportQuery } = SUBJECTS;
    return serve(bus, reportQuery, REPORT_QUERIES, handlers, (error) => requestFault(tally, reportQuery, error));
  };
  const keepLedger: Duty = (term) => leadWan({ ...dependencies, ...tally }, wan, term);
  const readModelTrouble = (): string | null =>
    database.trouble() ?? reports.trouble() ?? wan.trouble() ?? summaries.trouble() ?? incidents.trouble();
  const coordinator = startCoordinator(
    dependencies,
    [answerReportQueries, keepLedger, (term) => summaries.duty(term), (term) => incidents.duty(term)],
    readModelTrouble,
  );
  const tally = { stats: coordinator.stats, log };
  // A standby keeps its own up to date, so that it can answer as soon as it leads.
  const projector = reportProjector(({ subject }, error) => malformed(tally, subject, error));
  const isBusy = (): boolean => coordinator.term()?.isReportAwaited() ?? false;
  const reports = project(database, store.reports, projector, dependencies, isBusy);
  const stopConsumers = serveReportConsumers(connection, log);
  const wan = openWanStore(wanStreams, database, dependencies, (subject, error) => malformed(tally, subject, error));
  const summaries = openSummaries(summaryStreams, database, { ...dependencies, ...tally });
  const incidents = openIncidents(incidentStreams, database, reports, { ...dependencies, ...tally });
  const room = keepRoom(connection, () => tally.stats.reports.partial + tally.stats.reports.failed, log);
  const logWatch = watchLog(dependencies, room);

  return {
    ...coordinator,
    health() {
      const [connected, refused, readModel] = [connection.connected(), room.refused(), readModelTrouble()];
      return {
        nats: natsTrouble(connected),
        log: connected ? logWatch.trouble() : null,
        store: refused.length > 0 ? `NATS's store is full, and refuses ${refused.join(", ")}` : null,
        "read-model": readModel && `the read model cannot be updated: ${readModel}`,
      };
    },
    readModelMetrics: () => [
      rebuildMetrics(reports),
      summaries.metrics(coordinator.term()),
      Promise.resolve(incidents.metrics()),
    ],
    async stop() {
      room.stop();
      logWatch.stop();
      stopConsumers();
      coordinator.stop();
      reports.stop();
      wan.stop();
      summaries.stop();
      incidents.stop();
      await Promise.all([analyser.close(), database.close()]);
    },
  };
}
