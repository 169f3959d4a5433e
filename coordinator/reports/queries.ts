import { messageOf, RackscopeError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { analysisSettings } from "../../config/analysis.ts";
import { fleetSummary } from "../../correlator/fleet/summary.ts";
import type { PartRequest, Parts } from "../../events/reports/picture.ts";
import type { Report } from "../../events/reports/report.ts";
import { readReportEvent } from "../../events/reports/report-event.ts";
import type { REPORT_QUERIES } from "../../events/requests/api.ts";
import { partOf } from "../../formats/picture.ts";
import type { CaptureContext } from "../../state-machines/capture.ts";
import type { Handlers } from "../../transport/rpc.ts";
import type { Stored } from "../../transport/store.ts";
import { answerHandlers } from "../answers/handlers.ts";
import type { Term } from "../leader/lead.ts";
import type { Database } from "../read-model/database.ts";
import type { Projection } from "../read-model/projection.ts";
import { reportIndex } from "../read-model/report-index.ts";
import type { Dependencies } from "../services.ts";
import type { Summaries } from "../summaries/summaries.ts";
import { readCaptureEvents } from "./capture-events.ts";
import { decodeNote } from "./note.ts";
import { partNeeds } from "./parts.ts";

export function reportHandlers(
  { store, analyser, clock, config }: Dependencies,
  database: Database,
  projection: Projection,
  term: Term,
  summaries: Pick<Summaries, "recorded">,
): Handlers<typeof REPORT_QUERIES> {
  const index = reportIndex(database, projection);
  const pending = (captureId: string): Promise<CaptureContext | undefined> =>
    term.read((state) => state.active.get(captureId)?.context);

  async function justPublished(captureId: string): Promise<Stored | null> {
    const seq = term.published.get(captureId);
    const stored = seq === undefined ? null : await store.reports.get(seq);
    // In a stream that was made anew, another capture may have that place.
    return stored && decodeNote(stored.note).scope.captureId === captureId ? stored : null;
  }

  async function lookUp(captureId: string): Promise<Stored | null> {
    const seq = await index.find(captureId);
    return seq === undefined ? null : store.reports.get(seq);
  }

  async function newestRevision(captureId: string): Promise<Stored> {
    // Asked first, so that a capture which is reported meanwhile is never called unknown.
    const open = await pending(captureId);
    const stored = (await justPublished(captureId)) ?? (open?.published === 0 ? null : await lookUp(captureId));
    if (stored) return stored;
    if (open) {
      throw new RackscopeError("not-reported", `Capture ${captureId} has no report yet.`, "Ask again when it has run.");
    }
    const remedy = "`rackscope captures` lists those that are still kept.";
    throw new RackscopeError("unknown-capture", `There is no capture ${captureId}.`, remedy);
  }

  /** `fromTotals` answers where the sample sets are gone. */
  async function detailOf<T>(
    captureId: string,
    series: boolean,
    fromTotals: (report: Report) => T,
    part?: PartRequest,
  ): Promise<T | Uint8Array> {
    const stored = await newestRevision(captureId);
    const { advice: _, ...published } = readReportEvent(stored.data).data;
    const { scope, samples: all, hostsLeftOut } = decodeNote(stored.note);
    if (hostsLeftOut) return fromTotals({ ...published, bursts: [], samplesExpired: true, tooLarge: true });
    const samples = all.filter(({ host }) => !part || partNeeds(part, host));
    const sets = await term.samples.fetch(samples.map(({ seq }) => seq));
    if (sets.includes(null)) return fromTotals({ ...published, bursts: [], samplesExpired: true });
    const withData = samples.map(({ host }, place) => ({ host, data: sets[place] ?? null }));
    return analyser.detail({ scope, samples: withData, series, published, part });
  }

  const partAsked = (part: PartRequest): Promise<Parts[keyof Parts] | Uint8Array> =>
    detailOf(part.captureId, true, (report) => partOf(report, part), part);

  return {
    ...answerHandlers({ store, clock }, index, partAsked),

    captures: index.captures,

    report: ({ captureId, series }) => detailOf(captureId, series, (report) => report),

    part: partAsked,

    async fleet({ most, ...selection }) {
      const recording = summaries.recorded(term, selection, most).then(
        (recorded) => ({ recorded }),
        (error: unknown) => ({ recordedUnknown: messageOf(error) }),
      );
      // A capture that a clock which was ahead has dated would stay its rack's newest.
      const sums = await index.fleet({ ...selection, untilUs: selection.untilUs ?? clock.nowUs() + LIMITS.maxLeadUs });
      return { ...fleetSummary(sums, analysisSettings(config()).thresholds, most), ...(await recording) };
    },

    newerCaptures: index.countNewer,

    async history({ captureId }) {
      const source = { log: store.log, clock };
      const firstSeq = (await pending(captureId))?.firstSeq;
      if (firstSeq !== undefined) return readCaptureEvents(source, captureId, firstSeq, null);
      const { logSeqs, scope } = decodeNote((await newestRevision(captureId)).note);
      const expired = logSeqs[1] < (await store.log.bounds()).first;
      if (!expired) return readCaptureEvents(source, captureId, logSeqs[0], scope.revision);
      const remedy = "Its report is still kept. Raise retention.events to keep histories for longer.";
      throw new RackscopeError("events-expired", `The events of ${captureId} have passed their retention.`, remedy);
    },
  };
}
