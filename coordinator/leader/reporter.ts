import { createHash } from "node:crypto";
import { messageOf } from "../../events/errors.ts";
import { encodeJson } from "../../events/json.ts";
import { REPORT_CONTENT_TYPE, reportEvent } from "../../events/report-event.ts";
import { sleep } from "../../events/runtime/clock.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { formatTime } from "../../events/units.ts";
import type { Capture, Fleet } from "../../state-machines/fleet.ts";
import type { Transaction, Writer } from "../log/writer.ts";
import { encodeNote } from "../reports/note.ts";
import type { SampleCache } from "../reports/sample-cache.ts";
import type { Services } from "../services.ts";
import { logRevision } from "./planner.ts";

/** Enough to keep the correlator busy while others wait for NATS, and few enough that a new report soon has its turn. */
const JOBS_AT_ONCE = 3;
const RETRY_MS = 500;

/** Takes each logged revision to the report stream: at least once, and always with the same content. */
export class Reporter {
  readonly #services: Services;
  readonly #writer: Writer;
  readonly #cache: SampleCache;
  /** Captures in hand, and those resting after a failure. */
  readonly #taken = new Set<string>();
  #running = 0;

  constructor(services: Services, writer: Writer, cache: SampleCache) {
    this.#services = services;
    this.#writer = writer;
    this.#cache = cache;
  }

  act(fleet: Fleet): void {
    const due = [...fleet.active.values()].filter(
      ({ value, context }) =>
        (value === "correlating" || value === "publishing") && !this.#taken.has(context.captureId),
    );
    // Somebody is waiting for an on-demand capture.
    due.sort((a, b) => Number(a.context.sweepId !== null) - Number(b.context.sweepId !== null));
    for (const capture of due.slice(0, JOBS_AT_ONCE - this.#running)) void this.#run(capture);
  }

  async #run(capture: Capture): Promise<void> {
    const { captureId } = capture.context;
    this.#taken.add(captureId);
    this.#running++;
    const done = await this.#report(capture).then(
      () => true,
      (error: unknown) => {
        if (!this.#writer.closed) this.#services.log.warn({ captureId, error: messageOf(error) }, "cannot report yet");
        return false;
      },
    );
    this.#running--;
    if (!done) await sleep(this.#services.clock, RETRY_MS);
    this.#taken.delete(captureId);
    this.#writer.wake();
  }

  async #report({ context }: Capture): Promise<void> {
    const { analyser, store, stats, config, log } = this.#services;
    const { captureId, rack, window, revision: logged } = context;
    if (!window || !logged) throw new Error("A capture is being reported with no revision");
    const { number: revision, absent, settings } = logged;
    const scope = { captureId, revision, rack, window, absent, settings };
    const samples = context.samples.slice(0, logged.sampleCount);
    const sets = await this.#cache.fetch(samples.map(({ seq }) => seq));
    const { summary } = await analyser.summary({
      scope,
      samples: samples.map(({ host }, index) => ({ host, data: sets[index] ?? null })),
    });
    const sha256 = createHash("sha256").update(JSON.stringify(summary)).digest("hex");

    const pinned = await this.#writer.submit((transaction: Transaction) => {
      const capture = transaction.fleet.active.get(captureId);
      if (capture?.context.revision?.number !== revision) return false;
      if (capture.value === "correlating")
        transaction.emit({ type: "capture.correlated", captureId, revision, sha256 });
      else if (capture.context.revision.sha256 !== sha256) {
        logRevision(transaction, config(), capture);
        return false;
      }
      return true;
    });
    if (!pinned) return;

    const event = reportEvent(summary, formatTime(logged.atUs));
    const note = encodeNote({ scope, samples, logSeqs: [context.firstSeq, logged.seq] });
    await store.reports.append(SUBJECTS.reports(rack), encodeJson(event), {
      id: event.id,
      note,
      contentType: REPORT_CONTENT_TYPE,
    });
    const { status } = summary;
    await this.#writer.submit(({ emit }) => emit({ type: "capture.published", captureId, revision, status }));
    stats.reports[status]++;
    log.info({ captureId, revision, rack, status }, "report published");
  }
}
