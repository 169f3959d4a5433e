// An incident is the triggered captures of one rack that have one kind of finding about one workload. The list is a query
// of the reports' tables. The leader also writes each opening and closing to a stream (tracker.ts), which `watch` asks for
// and the webhook is fed from (webhook.ts).
import { LIMITS } from "../../base/limits.ts";
import { byLabel, type Metric } from "../../base/metrics.ts";
import type { Config } from "../../config/config.ts";
import { INCIDENT_LIMITS, INCIDENT_QUERIES } from "../../events/reports/incidents.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import type { Connection } from "../../transport/connection.ts";
import { type Handlers, serve } from "../../transport/rpc.ts";
import type { Stream } from "../../transport/store.ts";
import { openStream } from "../../transport/streams.ts";
import type { Duty } from "../leader/lead.ts";
import type { Database } from "../read-model/database.ts";
import { type Projection, project } from "../read-model/projection.ts";
import { reportIndex } from "../read-model/report-index.ts";
import { rowsOn } from "../read-model/sql.ts";
import { DAY_US } from "../read-model/stretches.ts";
import { malformed, requestFault, type Services } from "../services.ts";
import { FIGURES, type Figures, incidentOf, incidentProjector, KEY, sameKey, withEpisodes } from "./tables.ts";
import { NEWS_US, trackIncidents } from "./tracker.ts";
import { postIncidents, type WebhookCounts } from "./webhook.ts";

export type IncidentStreams = [events: Stream, webhookCursor: Stream];

export interface Incidents {
  duty: Duty;
  metrics(): Metric[];
  trouble(): string | null;
  stop(): void;
}

export function openIncidentStreams(connection: Connection, { retention, replicas }: Config): Promise<IncidentStreams> {
  // An opening must outlast its incident, whose captures may go on for longer than reports are kept.
  const maxAgeUs = Math.max(retention.reports, 90 * DAY_US);
  return Promise.all([
    openStream(connection, { name: "RACKSCOPE_INCIDENTS", subject: SUBJECTS.allIncidents, maxAgeUs, replicas }),
    openStream(connection, { name: "RACKSCOPE_WEBHOOK", subject: SUBJECTS.webhook, lastPerSubject: true, replicas }),
  ]);
}

export function openIncidents(
  [events, cursors]: IncidentStreams,
  database: Database,
  reports: Projection,
  services: Services,
): Incidents {
  const { bus, clock, config } = services;
  const projection = project(
    database,
    events,
    incidentProjector((subject, error) => malformed(services, subject, error)),
    services,
  );
  const index = reportIndex(database, reports);
  const posts: WebhookCounts = { delivered: 0, retried: 0, dropped: 0 };

  const handlers: Handlers<typeof INCIDENT_QUERIES> = {
    async incidents({ rack, workload, untilUs, sinceUs = (untilUs ?? clock.nowUs()) - DAY_US, limit }) {
      await projection.caughtUp();
      const found = await index.read({ rack, sinceUs, untilUs }, (scope) =>
        scope.rows<Figures & { open: boolean }>(
          `${withEpisodes(scope, clock.nowUs() + LIMITS.maxLeadUs)}
           SELECT ${FIGURES}, bool_or(NOT closed AND isOrWillBeOpen) AS open FROM (
             SELECT *, startUs >= ${clock.nowUs() - NEWS_US} OR EXISTS (FROM opened WHERE ${sameKey("opened", "episodes")}) AS isOrWillBeOpen
             FROM episodes) ${workload ? "WHERE workload = $workload" : ""}
           GROUP BY ${KEY} ORDER BY open DESC, lostPackets DESC, lastUs DESC, ${KEY} LIMIT ${limit}`,
          { workload },
        ),
      );
      return found.map((figures) => incidentOf(figures, figures.open));
    },

    async incidentEvents({ after, rack }) {
      const { first, last } = await events.bounds();
      if (after === undefined || after === last) return { events: [], next: last };
      await projection.caughtUp();
      // A place beyond the end belongs to a stream that was lost.
      const from = Math.max(after > last ? 1 : after + 1, first);
      const next = Math.min(last, from + INCIDENT_LIMITS.eventsPerAnswer - 1);
      const sql = `SELECT event FROM incidents.events WHERE seq BETWEEN ${from} AND ${next} ${rack ? "AND rack = $rack" : ""} ORDER BY seq`;
      const found = await database.use((connection) => rowsOn(connection)<{ event: string }>(sql, { rack }));
      return { events: found.map(({ event }) => JSON.parse(event)), next };
    },
  };

  return {
    duty() {
      const subject = SUBJECTS.incidentQuery;
      const stops = [
        serve(bus, subject, INCIDENT_QUERIES, handlers, (error) => requestFault(services, subject, error)),
        trackIncidents(services, { events, projection, index }),
        postIncidents(services, events, cursors, posts),
      ];
      return () => {
        for (const stop of stops) stop();
      };
    },
    metrics: () => [
      [
        "rackscope_webhook_events_total",
        "Incident events that were delivered, tried again or dropped.",
        config().incidents.webhook ? byLabel("outcome", Object.entries(posts)) : null,
      ],
    ],
    trouble: projection.trouble,
    stop: projection.stop,
  };
}
