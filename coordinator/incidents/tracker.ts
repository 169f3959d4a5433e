// Opens and closes incidents. What is due follows from the two streams alone, and each event is stored only as the very
// next of its stream. So however many coordinators believe that they lead, none is stored twice.
import { createHash } from "node:crypto";
import type { Cancel } from "../../base/clock.ts";
import { RackscopeError } from "../../base/errors.ts";
import { encodeJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { formatTime, parseTimeUs } from "../../base/units.ts";
import { type IncidentEvent, incidentEvent } from "../../events/reports/incidents.ts";
import { REPORT_CONTENT_TYPE } from "../../events/reports/report-event.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { ConflictError, type Stream } from "../../transport/store.ts";
import type { Projection } from "../read-model/projection.ts";
import type { ReportIndex } from "../read-model/report-index.ts";
import { DAY_US } from "../read-model/stretches.ts";
import { repeat } from "../repeat.ts";
import type { Services } from "../services.ts";
import { FIGURES, type Figures, incidentOf, KEY, sameKey, withEpisodes } from "./tables.ts";

const TICK_MS = 1000;
/** The senders' side may change a report's finding a moment later, and the first must then not have paged anybody. */
const SETTLE_US = 2_000_000;
/** An older capture opens no incident. */
export const NEWS_US = DAY_US;

type Data = IncidentEvent["data"];

/** `quietEvent` is the opening of an incident that is due to close. */
type Pending = Figures & { mayOpen: boolean; quietEvent: string | null };

export interface Sources {
  events: Stream;
  projection: Projection;
  index: ReportIndex;
}

export function trackIncidents(services: Services, { events, projection, index }: Sources): Cancel {
  const { clock, config, store } = services;
  /** The last report, at a time when no incident was open. Until another comes there is nothing to do. */
  let idleAtSeq: number | undefined;

  /** Each key that is open or has episodes which no closing covers, and the last event that this takes into account. */
  function look(nowUs: number): Promise<{ keys: Pending[]; seq: number }> {
    const horizonUs = nowUs + LIMITS.maxLeadUs;
    return index.read({ sinceUs: nowUs - NEWS_US }, async (scope) => ({
      seq: (await scope.rows<{ seq: number }>("SELECT seq FROM cursors WHERE name = 'incidents'"))[0]?.seq ?? 0,
      keys: await scope.rows(`${withEpisodes(scope, horizonUs)},
        active AS (
          SELECT ${FIGURES}, min(knownUs) AS firstKnownUs, max(knownUs) AS knownUs
          FROM episodes WHERE NOT closed AND signUs <= ${horizonUs} GROUP BY ${KEY})
        SELECT active.*, event IS NULL AND firstKnownUs <= ${nowUs - SETTLE_US} AS mayOpen,
          if(knownUs >= ${nowUs - config().incidents.closeAfter}, NULL, event) AS quietEvent
        FROM active FULL JOIN opened ON ${sameKey("active", "opened")} ORDER BY firstUs`),
    }));
  }

  /** With the figures of all its captures. Where a revision has taken them all away, those of its opening stand. */
  async function closing(opened: Data, nowUs: number): Promise<Data> {
    const { incidentId, rack, kind, workload, first } = opened;
    const horizonUs = nowUs + LIMITS.maxLeadUs;
    const sinceUs = Math.min(parseTimeUs(first) - LIMITS.maxWindowUs, nowUs - NEWS_US);
    const [figures] = await index.read({ rack, sinceUs }, (scope) =>
      scope.rows<Figures>(
        `${withEpisodes(scope, horizonUs)} SELECT ${FIGURES} FROM episodes
         WHERE NOT closed AND signUs <= ${horizonUs} AND kind = $kind AND workload IS NOT DISTINCT FROM $workload GROUP BY ${KEY}`,
        { kind, workload: workload ?? undefined },
      ),
    );
    return figures ? { incidentId, ...incidentOf(figures, false) } : { ...opened, open: false };
  }

  async function step(signal: AbortSignal): Promise<void> {
    const { last: reportSeq } = await store.reports.bounds();
    if (reportSeq === idleAtSeq) return;
    const firstSeq = await projection.caughtUp();
    const nowUs = clock.nowUs();
    const { keys, seq } = await look(nowUs);
    let afterSeq = Math.max(seq, firstSeq - 1);
    idleAtSeq = keys.length === 0 ? reportSeq : undefined;

    async function publish(data: Data): Promise<void> {
      signal.throwIfAborted();
      const bytes = encodeJson(incidentEvent(data, formatTime(nowUs)));
      afterSeq = await events.append(SUBJECTS.incidents(data.rack), bytes, {
        afterSeq,
        contentType: REPORT_CONTENT_TYPE,
      });
    }
    for (const figures of keys.filter(({ mayOpen }) => mayOpen)) {
      await publish({ incidentId: idOf(figures, afterSeq), ...incidentOf(figures, true) });
    }
    for (const { quietEvent } of keys) {
      if (quietEvent) await publish(await closing((JSON.parse(quietEvent) as IncidentEvent).data, nowUs));
    }
  }

  return repeat(
    services,
    "track incidents",
    () => TICK_MS,
    (signal) => step(signal).catch(unlessPassing),
  );
}

/** Its place in the stream tells it from any other, and the rest from one in a stream that was lost. */
function idOf({ rack, kind, workload, firstUs }: Figures, afterSeq: number): string {
  return createHash("sha256")
    .update(JSON.stringify([rack, kind, workload, firstUs, afterSeq]))
    .digest("hex")
    .slice(0, 16);
}

/** The next step starts from what is stored by then. */
function unlessPassing(error: unknown): void {
  const rebuilding = error instanceof RackscopeError && error.code === "rebuilding";
  if (!(rebuilding || error instanceof ConflictError)) throw error;
}
