import { RackscopeError } from "../../base/errors.ts";
import { nameMatcher } from "../../base/hostlist.ts";
import { analysisSettings } from "../../config/analysis.ts";
import { FleetAccumulator } from "../../correlator/fleet/accumulator.ts";
import { ReportSummary } from "../../events/reports/report.ts";
import { readReportEvent } from "../../events/reports/report-event.ts";
import type { REPORT_QUERIES } from "../../events/requests/api.ts";
import type { CaptureContext } from "../../state-machines/capture.ts";
import type { Handlers } from "../../transport/rpc.ts";
import type { Stored } from "../../transport/store.ts";
import type { Term } from "../leader/lead.ts";
import type { Database } from "../read-model/database.ts";
import type { Projection } from "../read-model/projection.ts";
import { countNewer, eachDigest, findReport, listCaptures } from "../read-model/reports.ts";
import type { Dependencies } from "../services.ts";
import { readCaptureEvents } from "./capture-events.ts";
import { decodeNote } from "./note.ts";

export function reportHandlers(
  { store, analyser, clock, config }: Dependencies,
  database: Database,
  projection: Projection,
  term: Term,
): Handlers<typeof REPORT_QUERIES> {
  const pending = (captureId: string): Promise<CaptureContext | undefined> =>
    term.read((state) => state.active.get(captureId)?.context);

  async function justPublished(captureId: string): Promise<Stored | null> {
    const seq = term.published.get(captureId);
    const stored = seq === undefined ? null : await store.reports.get(seq);
    // In a stream that was made anew, another capture may have that place.
    return stored && decodeNote(stored.note).scope.captureId === captureId ? stored : null;
  }

  async function lookUp(captureId: string): Promise<Stored | null> {
    await projection.caughtUp();
    const seq = await database.use((connection) => findReport(connection, captureId));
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

  return {
    async captures(filter) {
      const firstSeq = await projection.caughtUp();
      return database.use((connection) => listCaptures(connection, filter, firstSeq));
    },

    async report({ captureId, series }) {
      const stored = await newestRevision(captureId);
      const published = ReportSummary.parse(readReportEvent(stored.data).data);
      const { scope, samples, hostsLeftOut } = decodeNote(stored.note);
      if (hostsLeftOut) return { ...published, bursts: [], samplesExpired: true, tooLarge: true };
      const sets = await term.samples.fetch(samples.map(({ seq }) => seq));
      if (sets.includes(null)) return { ...published, bursts: [], samplesExpired: true };
      const withData = samples.map(({ host }, index) => ({ host, data: sets[index] ?? null }));
      return analyser.detail({ scope, samples: withData, series, published });
    },

    async fleet({ racks = ["*"], most, ...times }) {
      const matches = nameMatcher(racks);
      const fleet = new FleetAccumulator();
      const firstSeq = await projection.caughtUp();
      await database.use((connection) =>
        eachDigest(connection, times, firstSeq, (digest) => matches(digest.rack) && fleet.add(digest)),
      );
      return fleet.summary(analysisSettings(config()).thresholds, most);
    },

    async newerCaptures() {
      const firstSeq = await projection.caughtUp();
      return database.use((connection) => countNewer(connection, firstSeq));
    },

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
