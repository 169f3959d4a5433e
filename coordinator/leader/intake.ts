import type { Cancel } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { readSampleHead } from "../../events/samples/codec.ts";
import type { SampleHead } from "../../events/samples/sample-set.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { owingFarEnds } from "../../state-machines/capture.ts";
import { findCapture } from "../../state-machines/log-state.ts";
import type { Stored } from "../../transport/store.ts";
import type { Transaction, Writer } from "../log/writer.ts";
import type { SampleCache } from "../reports/sample-cache.ts";
import { malformed, type Services } from "../services.ts";
import { tell } from "./agents.ts";
import type { Outages } from "./outages.ts";

const MAX_UNLOGGED = 512;
const LOOK_PERIOD_MS = 50;

type Outcome = "new" | "repeat" | "unused";

/** Follows the sample stream, logs each delivery, and only then tells the agent that it may forget the set. */
export class Intake {
  /** Every sample set that was in the stream at this time has been handed to the log's writer. */
  seenUs = 0;
  readonly #services: Services;
  readonly #writer: Writer;
  readonly #cache: SampleCache;
  readonly #outages: Outages;
  #seq: number;
  #unlogged = 0;
  #unfollow: Cancel = () => {};
  #mark: { atUs: number; seq: number } | null = null;
  #nextLookMs = 0;

  constructor(services: Services, writer: Writer, cache: SampleCache, outages: Outages, loggedSeq: number) {
    this.#services = services;
    this.#writer = writer;
    this.#cache = cache;
    this.#outages = outages;
    this.#seq = loggedSeq;
  }

  /** `expectsNothing` where no capture is open: all that the stream holds is then old, and it may be terabytes. */
  async start(expectsNothing: boolean): Promise<void> {
    const bounds = expectsNothing && (await this.#services.store.samples.bounds().catch(() => null));
    if (bounds) this.#seq = bounds.last;
    if (!this.#writer.closed) this.#follow();
  }

  #follow(): void {
    this.stop();
    this.#unfollow = this.#services.store.samples.follow(this.#seq + 1, (stored) => this.#take(stored));
  }

  stop(): void {
    this.#unfollow();
  }

  /**
   * Notes where the stream ends now, and moves `seenUs` up to now when that is reached, so that no deadline passes
   * over a sample set that is waiting in the stream.
   */
  async catchUp(): Promise<void> {
    const { clock, store, log } = this.#services;
    const startMs = clock.monotonicMs();
    if (startMs < this.#nextLookMs) return;
    this.#nextLookMs = startMs + LOOK_PERIOD_MS;
    const atUs = clock.nowUs();
    const seqBefore = this.#seq;
    try {
      const { first, last } = await store.samples.bounds();
      this.#outages.noteCall(clock.monotonicMs() - startMs);
      if (last < seqBefore && seqBefore === this.#seq && !this.#writer.closed) {
        // The stream was made anew.
        this.#seq = 0;
        this.#follow();
      }
      this.#seq = Math.max(this.#seq, first - 1);
      if (this.#outages.calm && (!this.#mark || this.#mark.seq > last)) this.#mark = { atUs, seq: last };
      this.#checkMark();
    } catch (error) {
      if (this.#outages.calm) log.warn({ error: messageOf(error) }, "cannot reach the sample stream");
      this.#outages.suspect();
    }
  }

  #checkMark(): void {
    if (!this.#mark || this.#seq < this.#mark.seq) return;
    const { atUs } = this.#mark;
    this.#mark = null;
    // Through the writer's queue, so that it comes after the deliveries that it vouches for.
    const advance = (): void => {
      this.seenUs = atUs;
    };
    this.#writer.submit(advance).catch(() => {});
  }

  async #take(stored: Stored): Promise<void> {
    const logged = this.#log(stored);
    this.#seq = stored.seq;
    this.#checkMark();
    if (this.#unlogged >= MAX_UNLOGGED) await logged;
  }

  async #log({ seq, subject, data }: Stored): Promise<void> {
    const { stats } = this.#services;
    let head: SampleHead;
    try {
      head = readSampleHead(data);
      if (subject !== SUBJECTS.samples(head.host)) throw new Error("The sample set names another host");
    } catch (error) {
      return malformed(this.#services, subject, error);
    }
    this.#cache.keep(seq, data);
    this.#unlogged++;
    // If this fails the agent gets no confirmation, and sends the set again.
    const outcome = await this.#writer.submit((entry) => deliver(entry, head, seq)).catch(() => null);
    this.#unlogged--;
    if (outcome === null) return;
    stats[outcome === "new" ? "sampleSets" : "sampleSetsUnused"]++;
    tell(this.#services, head.host, { type: "confirm", captureId: head.captureId, inReport: outcome !== "unused" });
  }
}

function deliver({ state, emit }: Transaction, head: SampleHead, seq: number): Outcome {
  const { captureId, host } = head;
  const context = findCapture(state, captureId)?.context;
  if (!context) return "unused";
  const { window, outstanding, samples, farSamples } = context;
  const isOwed = (hosts: { host: string }[]): boolean => sameWindow && hosts.some((entry) => entry.host === host);
  const sameWindow =
    window?.startUs === head.startUs && window.intervalUs === head.intervalUs && window.buckets === head.buckets;
  if (isOwed(outstanding)) emit({ type: "capture.delivered", captureId, host, seq });
  else if (isOwed(owingFarEnds(context))) emit({ type: "capture.delivered", captureId, host, seq, farEnd: true });
  else return [...samples, ...farSamples].some((sample) => sample.host === host) ? "repeat" : "unused";
  return "new";
}
