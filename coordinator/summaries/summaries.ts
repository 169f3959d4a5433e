// All of the time, in small. Each recording agent sends a summary of every period. The leader folds them by rack, once by
// the hour and once by the minute, and keeps each slot's running totals as the last message of a subject of its own. The
// read model indexes both streams, and a query reads the minutes where they still reach back far enough.
import { byLabel, type Metric } from "../../base/metrics.ts";
import type { Config } from "../../config/config.ts";
import { entry } from "../../correlator/arrays.ts";
import type { Summary, Tally } from "../../events/agent/recorder.ts";
import type { Recorded } from "../../events/reports/recorded.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import type { Connection } from "../../transport/connection.ts";
import { openStream } from "../../transport/streams.ts";
import type { Duty, Term } from "../leader/lead.ts";
import { hostsOf, rackNames } from "../leader/roster.ts";
import type { Database } from "../read-model/database.ts";
import { project } from "../read-model/projection.ts";
import type { Selection } from "../read-model/scope.ts";
import { inSnapshot } from "../read-model/sql.ts";
import { malformed, type Services } from "../services.ts";
import { keepSummaries, type Resolution, STORE_EVERY_US } from "./keeper.ts";
import { recordedIn } from "./recorded.ts";
import { addTally, noTally } from "./slots.ts";
import { summaryProjector } from "./tables.ts";

const MINUTE_US = 60_000_000;
const HOUR_US = 60 * MINUTE_US;
/** How far back a range may start and still be read by the minute. */
const BY_MINUTE_US = 2 * HOUR_US;
const MAX_RACK_LABELS = 1000;
const SHARE_METRIC_US = 15 * MINUTE_US;

export type SummaryStreams = [hours: Resolution, minutes: Resolution];

export interface Summaries {
  duty: Duty;
  recorded(term: Term, selection: Selection, most: number): Promise<Recorded | undefined>;
  metrics(term: Term | undefined): Promise<Metric[]>;
  trouble(): string | null;
  stop(): void;
}

export function openSummaryStreams(connection: Connection, { retention, replicas }: Config): Promise<SummaryStreams> {
  const open = async (name: string, slotUs: number, maxAgeUs: number): Promise<Resolution> => {
    const spec = { name: `RACKSCOPE_${name.toUpperCase()}`, subject: SUBJECTS.summaries(name, "*") };
    return {
      name,
      slotUs,
      stream: await openStream(connection, { ...spec, maxAgeUs, replicas, lastPerSubject: true }),
    };
  };
  return Promise.all([open("hours", HOUR_US, retention.reports), open("minutes", MINUTE_US, BY_MINUTE_US)]);
}

export function openSummaries(streams: SummaryStreams, database: Database, services: Services): Summaries {
  const { clock, config } = services;
  const [hours, minutes] = streams;
  const onMalformed = (subject: string, error: unknown): void => malformed(services, subject, error);
  const projections = streams.map(({ name, stream }) =>
    project(database, stream, summaryProjector(name, onMalformed), services),
  );
  /** Since this process started. */
  const heard = new Map<string, Tally & { coveredUs: number }>();

  function count(summary: Summary): void {
    if (heard.size >= MAX_RACK_LABELS && !heard.has(summary.rack)) return;
    const totals = entry(heard, summary.rack, () => ({ ...noTally(), coveredUs: 0 }));
    addTally(totals, summary);
    totals.coveredUs += summary.coveredUs;
  }

  const recorded: Summaries["recorded"] = async (term, selection, most) => {
    await Promise.all(projections.map((projection) => projection.caughtUp()));
    const hosts = await term.read(
      (state) => new Map(rackNames(state, config()).map((rack) => [rack, hostsOf(state, config(), rack).length])),
    );
    const nowUs = clock.nowUs();
    const periodUs = config().recorder?.summary ?? MINUTE_US;
    const byMinute = periodUs <= MINUTE_US && (selection.sinceUs ?? 0) > nowUs - BY_MINUTE_US + MINUTE_US;
    const { name: schema, slotUs } = byMinute ? minutes : hours;
    // A period must end, its summary is sent within the next, and then it waits to be stored.
    const dueUs = nowUs - 2 * periodUs - STORE_EVERY_US;
    const basis = { schema, slotUs, longestSchema: hours.name, nowUs, dueUs, hosts };
    return database.use((connection) => inSnapshot(connection, (rows) => recordedIn(rows, basis, selection, most)));
  };

  return {
    duty: (term) => keepSummaries(services, streams, term, count),
    recorded,
    async metrics(term) {
      const lately = term && (await recorded(term, { sinceUs: clock.nowUs() - SHARE_METRIC_US }, 1));
      const counter = (name: string, what: string, pick: (totals: Tally & { coveredUs: number }) => number): Metric => [
        `rackscope_recorded_${name}_total`,
        `${what} that the rack's recorders have told this leader of.`,
        byLabel(
          "rack",
          Array.from(heard, ([rack, totals]) => [rack, pick(totals)]),
        ),
      ];
      return [
        counter("bursts", "Bursts", (totals) => totals.bursts),
        counter("lossy_bursts", "Lossy bursts", (totals) => totals.lossyBursts),
        counter("lost_packets", "Lost packets", (totals) => totals.lostPackets),
        counter("host_seconds", "Recorded seconds, summed over the hosts,", (totals) => totals.coveredUs / 1e6),
        [
          "rackscope_recorded_share",
          "The share of all hosts' last 15 minutes that was recorded.",
          lately?.coveredShare ?? null,
        ],
      ];
    },
    trouble: () => projections.map((projection) => projection.trouble()).find(Boolean) ?? null,
    stop() {
      for (const projection of projections) projection.stop();
    },
  };
}
