import { createHash } from "node:crypto";
import { sleep } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { encodeJson } from "../../base/json.ts";
import { formatTime } from "../../base/units.ts";
import type { Config } from "../../config/config.ts";
import type { FarEnd } from "../../events/log/episode.ts";
import type { SampleRef } from "../../events/log/log.ts";
import type { Evidence } from "../../events/reports/advice.ts";
import type { AbsentHost, Place, ReportScope } from "../../events/reports/correlation.ts";
import { type PublishedAdvice, REPORT_CONTENT_TYPE, reportEvent } from "../../events/reports/report-event.ts";
import { endUs } from "../../events/samples/window.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { asOf, foldAdvice } from "../../state-machines/advice.ts";
import { type CaptureContext, causeOf } from "../../state-machines/capture.ts";
import type { Capture, LogState } from "../../state-machines/log-state.ts";
import type { Transaction, Writer } from "../log/writer.ts";
import { NotQuickError, QUICK_BYTES } from "../reports/admit.ts";
import type { Analysis } from "../reports/analyse.ts";
import { encodeNote, type ReportNote } from "../reports/note.ts";
import type { SampleCache } from "../reports/sample-cache.ts";
import type { Services } from "../services.ts";
import { logRevision } from "./planner.ts";

/** Enough to keep the correlator busy while others wait for NATS, and few enough that a new report soon has its turn. */
const JOBS_AT_ONCE = 3;
const RETRY_MS = 500;
const ANALYSIS_ATTEMPTS = 3;
const REMEMBERED_REPORTS = 10_000;

/** What the leader knows of the fleet that the log does not. */
interface Directory {
  placesOf(sets: (Uint8Array | null)[], atUs: number): Place[];
  /** Those of a report's senders that are still to be asked for their side. */
  farEndsAmong(senders: FarEnd[], context: CaptureContext): FarEnd[];
}

/** Takes each logged revision to the report stream: at least once, and always with the same content. */
export class Reporter {
  /** Where the last captures' newest revisions are in the report stream. */
  readonly published = new Map<string, number>();
  readonly #services: Services;
  readonly #writer: Writer;
  readonly #cache: SampleCache;
  readonly #directory: Directory;
  /** Captures in hand, and those resting after a failure. */
  readonly #taken = new Set<string>();
  /** Captures whose report has turned out to be large. They go one at a time, and take no ordinary one's place. */
  readonly #large = new Set<string>();
  readonly #running = { ordinary: 0, large: 0 };

  constructor(services: Services, writer: Writer, cache: SampleCache, directory: Directory) {
    this.#directory = directory;
    this.#services = services;
    this.#writer = writer;
    this.#cache = cache;
  }

  act(state: LogState): void {
    const due = [...state.active.values()].filter(
      ({ value, context }) =>
        (value === "correlating" || value === "publishing") && !this.#taken.has(context.captureId),
    );
    due.sort((a, b) => placeInLine(a.context) - placeInLine(b.context));
    // The correlator takes its jobs in turn, so a queue there would stand before the report that somebody is waiting for.
    const isAwaited = [...state.active.values()].some(
      ({ value, context }) => value === "sampling" && !context.trigger && !context.sweepId,
    );
    for (const capture of due) {
      const size = this.#large.has(capture.context.captureId) ? "large" : "ordinary";
      const most = size === "large" || (isAwaited && capture.context.trigger) ? 1 : JOBS_AT_ONCE;
      if (this.#running[size] < most) void this.#run(capture, size);
    }
  }

  async #run(capture: Capture, size: "ordinary" | "large"): Promise<void> {
    const { captureId } = capture.context;
    this.#taken.add(captureId);
    this.#running[size]++;
    let failed = false;
    try {
      await this.#report(capture);
      this.#large.delete(captureId);
    } catch (error) {
      failed = !(error instanceof NotQuickError);
      if (!failed) this.#large.add(captureId);
      else if (!this.#writer.closed)
        this.#services.log.warn({ captureId, error: messageOf(error) }, "cannot report yet");
    }
    this.#running[size]--;
    if (failed) await sleep(this.#services.clock, RETRY_MS);
    this.#taken.delete(captureId);
    this.#writer.wake();
  }

  async #report({ context }: Capture): Promise<void> {
    const { store, stats, config, log } = this.#services;
    const { captureId, rack, window, revision: logged } = context;
    if (!window || !logged) throw new Error("A capture is being reported with no revision");
    const { number: revision, absent, settings, switchesDue } = logged;
    const switchCounts = logged.isCounted && context.switchCounts;
    const farSamples = context.farSamples.slice(0, logged.farSampleCount);
    const { scope, samples, summary, evidence, digest, senders } = await this.#analyse(
      { captureId, revision, rack, window, cause: causeOf(context), absent, settings, switchesDue, switchCounts },
      context.samples.slice(0, logged.sampleCount),
      farSamples,
    );
    const sha256 = createHash("sha256").update(JSON.stringify(summary)).digest("hex");

    const farEnds = this.#directory.farEndsAmong(senders, context);
    const advice = await this.#writer.submit((entry) => pin(entry, config(), evidence, sha256, farEnds));
    if (!advice) return;

    const event = reportEvent({ ...summary, advice }, formatTime(logged.atUs));
    const note = encodeNote({ scope, samples, digest, logSeqs: [context.firstSeq, logged.seq] });
    const seq = await store.reports.append(SUBJECTS.reports(rack), encodeJson(event), {
      id: event.id,
      note,
      contentType: REPORT_CONTENT_TYPE,
    });
    this.published.set(captureId, seq);
    const [oldest = ""] = this.published.keys();
    if (this.published.size > REMEMBERED_REPORTS) this.published.delete(oldest);
    const { status } = summary;
    await this.#writer.submit(({ emit }) => emit({ type: "capture.published", captureId, revision, status }));
    stats.reports[status]++;
    log.info({ captureId, revision, rack, status }, "report published");
  }

  /** Sample sets that break the correlator every time end in a failed report, or they would hold up a sweep for ever. */
  async #analyse(
    logged: ReportScope,
    own: SampleRef[],
    far: SampleRef[],
  ): Promise<Analysis & Pick<ReportNote, "scope" | "samples">> {
    const { analyser, clock, log } = this.#services;
    const samples = [...own, ...far];
    const sets = await this.#cache.fetch(samples.map(({ seq }) => seq));
    const scope = {
      ...logged,
      peers: this.#directory.placesOf(sets.slice(0, own.length), endUs(logged.window)),
      ...(far.length > 0 && { farEnds: far.map(({ host }) => host) }),
    };
    const revision = { scope, samples: samples.map(({ host }, index) => ({ host, data: sets[index] ?? null })) };
    const quickBytes = this.#large.has(scope.captureId) ? undefined : QUICK_BYTES;
    let cause = "";
    for (let attempt = 0; attempt < ANALYSIS_ATTEMPTS; attempt++) {
      try {
        return { scope, samples, ...(await analyser.summary({ ...revision, quickBytes })) };
      } catch (error) {
        if (this.#writer.closed || error instanceof NotQuickError) throw error;
        cause = messageOf(error).slice(0, 300);
        await sleep(clock, RETRY_MS);
      }
    }
    log.error({ captureId: scope.captureId, error: cause }, "cannot correlate this capture; reporting it as failed");
    const why = { reasonCode: "analysis-failed", reason: `The rack's samples could not be correlated: ${cause}` };
    const lost = own.map(({ host }): AbsentHost => ({ host, ports: [], status: "missing", ...why }));
    const bare = { scope: { ...scope, absent: [...scope.absent, ...lost] }, samples: [] };
    return { ...bare, ...(await analyser.summary({ ...bare, quickBytes })) };
  }
}

/** Somebody is waiting for an on-demand capture, and a trigger's is news. */
function placeInLine({ trigger, sweepId }: CaptureContext): number {
  return sweepId !== null ? 2 : trigger ? 1 : 0;
}

/** Fixes the revision's content in the log, and gives its advice; or null where it must not be published as it is. */
export function pin(
  transaction: Transaction,
  config: Config,
  evidence: Evidence,
  sha256: string,
  farEnds: FarEnd[] = [],
): PublishedAdvice | null {
  const { state, emit } = transaction;
  const { captureId, revision, rack } = evidence;
  const capture = state.active.get(captureId);
  if (capture?.context.revision?.number !== revision) return null;
  const { pinned, settings } = capture.context.revision;
  if (pinned?.sha256 === sha256) return pinned.advice;
  if (pinned) {
    logRevision(transaction, config, capture);
    return null;
  }
  const folded = foldAdvice(asOf(state.advice.get(rack), transaction.nowUs), evidence, settings).advice;
  const nodes = folded.hosts.map((host) => state.hosts.get(host)?.nodeName ?? host);
  emit({
    type: "capture.correlated",
    captureId,
    revision,
    sha256,
    evidence,
    advice: { ...folded, nodes },
    ...(farEnds.length > 0 && { farEnds }),
  });
  // As the log has it, since even the order of keys is part of the content.
  return state.active.get(captureId)?.context.revision?.pinned?.advice ?? null;
}
