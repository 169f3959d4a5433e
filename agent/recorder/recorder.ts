// The recorder of a real host. While it is configured, the kernel fills a ring of milliseconds, which is drained twice a
// second (recording.ts). The last few seconds stay in memory, where their loss is judged (takes.ts) and watched for
// triggers (watch.ts). They then settle onto the disk (tape.ts) and into summaries. A window is cut from both (splice.ts).
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../base/errors.ts";
import { decodeJson } from "../../base/json.ts";
import type { Logger } from "../../base/logger.ts";
import { KernelError } from "../../bpf/types.ts";
import { AgentSettings } from "../../events/agent/messages.ts";
import { READ_AFTER_US, RECORDER_INTERVAL_US, type RecorderSettings, Trigger } from "../../events/agent/recorder.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { endUs, type Window } from "../../events/samples/window.ts";
import { widened } from "../clock/reading.ts";
import { openSpool, type SpoolFormat, type SpoolLimits } from "../delivery/spool.ts";
import type { Recorder, RecorderListener, RecorderNews, RecorderState, Spool } from "../deps.ts";
import { loadSettings, saveSettings } from "../host/kept-settings.ts";
import type { HostSampler } from "../host-sampler.ts";
import { checkMemory } from "../memory.ts";
import { forReport, sideOf } from "../samples.ts";
import { endOf, type Gap, locate, notRecorded, type Part, stepBetween } from "./places.ts";
import { Recording, type RecordingDeps } from "./recording.ts";
import { type Piece, pieceOf, type Stretch, splice } from "./splice.ts";
import { Summaries } from "./summaries.ts";
import type { Take } from "./take.ts";
import { type Reel, Tape } from "./tape.ts";
import { utcOf } from "./timeline.ts";
import { Watch } from "./watch.ts";

const DRAIN_MS = 500;
/** How often the ports are looked at again, and a recorder that has failed or is paused. */
const REVIEW_MS = 15_000;
const TRIGGER_LIMITS: SpoolLimits = { sets: 256, bytes: 1_000_000, memoryBytes: 1_000_000 };
const TRIGGER_FILES: SpoolFormat = {
  extensions: /^\.json$/,
  extensionOf: () => ".json",
  check: (bytes) => decodeJson(Trigger, bytes),
};

const Kept = AgentSettings.pick({ recorder: true, paused: true }).partial({ paused: true });
type Kept = { recorder: RecorderSettings | null; paused?: boolean };

export interface RecorderDeps {
  host: string;
  rack: string;
  log: Logger;
  sampler: HostSampler;
  folder: string;
}

export class HostRecorder implements Recorder {
  readonly triggers: Spool;
  private settings: Kept;
  private current: { recording: Recording; settings: RecorderSettings; ports: string } | undefined;
  /** Why the last recording ended. */
  private gap: Gap = "start";
  private fault: string | undefined;
  private reviewAtMs = 0;
  private timer: NodeJS.Timeout | undefined;
  /** Starts, stops and drains take turns. */
  private work: Promise<void> = Promise.resolve();
  private closed = false;
  private listener: RecorderListener | undefined;
  private readonly watch = new Watch((news) => this.tell(news));
  private readonly summaries = new Summaries((summary) => this.watch.tellSummary(summary));
  private readonly deps: RecorderDeps;
  private readonly tape: Tape;

  private constructor(deps: RecorderDeps, tape: Tape) {
    this.deps = deps;
    this.tape = tape;
    this.triggers = openSpool(join(deps.folder, "triggers"), deps.log, TRIGGER_LIMITS, TRIGGER_FILES);
    this.settings = loadSettings(Kept, join(deps.folder, "settings.json"), deps.log);
    void this.inTurn(() => this.review());
  }

  /** It attaches nothing until it is configured, and never throws: what fails is logged, and tried again. */
  static async open(deps: RecorderDeps): Promise<HostRecorder> {
    return new HostRecorder(deps, await Tape.open(join(deps.folder, "tape"), deps.log));
  }

  configure({ recorder, paused }: AgentSettings): void {
    const given = { recorder, paused };
    if (isDeepStrictEqual(given, this.settings) || !(recorder || this.settings.recorder)) return;
    this.settings = given;
    void this.inTurn(() => this.review());
    // In a turn of its own, so that a recorder that fails still remembers a pause, and still erases.
    void this.inTurn(async () => {
      await saveSettings(join(this.deps.folder, "settings.json"), given, this.deps.log);
      // It names users and their jobs, and nothing would expire it.
      if (!recorder) await this.tape.erase();
    });
  }

  state(): RecorderState {
    if (!this.settings.recorder) return "off";
    return this.current ? "recording" : "stopped";
  }

  listen(listener: RecorderListener): void {
    this.listener = listener;
  }

  async read(captureId: string, window: Window, peers?: string[]): Promise<SampleSet> {
    await this.work;
    const newest = this.current?.recording.takes.held.at(-1);
    const isTaken = newest && endOf(newest) >= endUs(window) + READ_AFTER_US - RECORDER_INTERVAL_US;
    // A turn puts off the next drain, so a run of looks back must take none, or the ring would run out.
    if (this.current && !isTaken) await this.inTurn(async () => this.current?.recording.catchUp());
    const takes = this.current?.recording.takes;
    const places = [...this.tape.reels, ...(takes?.unsettled() ?? [])];
    const near = locate<Reel | Take>(places, window);
    if (!near) throw notRecorded(places, window, { stoppedBy: this.gapBy(window), shortened: this.tape.shortened });
    checkMemory({ ports: this.deps.sampler.ports().length, buckets: window.buckets });

    // Takes may settle while a file is read, so they are judged first.
    const live = near.flatMap(({ place }) => ("reading" in place ? place : []));
    const stretches = takes && live.length > 0 ? takes.stretchesOf(live, takes.judge()) : [];
    const reels = near.flatMap(({ place }) => ("reading" in place ? [] : place));
    const parts = locate<Reel | Stretch>([...reels, ...stretches], window) ?? [];
    const pieces: Piece[] = [];
    for (const { place, ...bounds } of parts) {
      const set = "set" in place ? place.set : await this.tape.read(place);
      if (!set) return this.read(captureId, window, peers);
      pieces.push(pieceOf(peers ? sideOf(set, peers) : set, bounds, window.intervalUs));
    }
    const whole = splice(pieces, window.startUs, window.intervalUs);
    const first = (parts[0] as Part<Reel | Stretch>).place;
    const steppedUs = Math.max(...parts.map(({ place }) => stepBetween(first, place)));
    const clock = steppedUs > 0 ? widened({ ...whole.clock, status: "stepped" }, steppedUs) : whole.clock;
    const stretch = { ...whole, captureId, clock, host: this.deps.host, rack: this.deps.rack };
    return peers ? stretch : forReport(stretch);
  }

  /** Detaches, and keeps and tells all that it has recorded. */
  async close(): Promise<void> {
    this.closed = true;
    await this.inTurn(() => this.stop("start"));
    await this.tape.written();
  }

  /** Why nothing was recorded up to the window's end, unless that is still to come. */
  private gapBy(window: Window): Gap | undefined {
    if (!this.current) return this.gap;
    const moment = this.deps.sampler.moment();
    return endUs(window) <= utcOf(moment.clocks.monotonicNs, moment) ? this.current.recording.lastGap() : undefined;
  }

  private inTurn(step: () => Promise<void>): Promise<void> {
    this.work = this.work
      .then(step)
      .catch((error: unknown) => this.fail(error))
      .then(() => this.schedule());
    return this.work;
  }

  private schedule(): void {
    clearTimeout(this.timer);
    if (this.closed || !this.settings.recorder) return;
    const delayMs = this.current ? DRAIN_MS : Math.max(DRAIN_MS, this.reviewAtMs - performance.now());
    this.timer = setTimeout(() => void this.inTurn(() => this.tick()), delayMs);
  }

  private async tick(): Promise<void> {
    this.current?.recording.drain();
    if (performance.now() >= this.reviewAtMs || this.current?.recording.lostPort) await this.review();
  }

  /** Brings what is attached into line with the settings and the ports. */
  private async review(): Promise<void> {
    const { recorder: settings, paused } = this.settings;
    const { sampler, log } = this.deps;
    this.reviewAtMs = performance.now() + REVIEW_MS;
    if (settings) this.tape.trim(settings, Date.now() * 1000);
    if (this.closed || !settings || paused) return this.stop(paused ? "pause" : "start");
    const ports = JSON.stringify([sampler.refreshPorts(), sampler.ports().map((port) => port.interface)]);
    sampler.namer?.refresh();
    if (this.current && (this.current.ports !== ports || this.current.recording.lostPort)) await this.stop("ports");
    if (this.current) {
      this.current.settings = settings;
      return;
    }
    const current = { settings, ports };
    const recording = Recording.start(this.recordingDeps(current), this.gap);
    if (!recording) {
      this.reviewAtMs = 0;
      return;
    }
    this.current = Object.assign(current, { recording });
    this.fault = undefined;
    log.info({ keepUs: settings.keepUs, sizeBytes: settings.sizeBytes }, "the recorder is running");
    this.listener?.stateChanged();
  }

  private recordingDeps(current: { settings: RecorderSettings }): RecordingDeps {
    const { host, rack, sampler } = this.deps;
    const { namer } = sampler;
    return {
      sampler,
      watch: this.watch,
      labels: {
        head: () => ({ host, rack, addresses: sampler.addresses?.() }),
        name: namer && ((owners) => namer.name(owners)),
      },
      settings: () => current.settings,
      keep: (stretches) => {
        for (const { set } of stretches) this.summaries.add(set, current.settings.summaryUs);
        this.tape.add(stretches, current.settings);
      },
    };
  }

  private async stop(gap: Gap): Promise<void> {
    if (gap === "pause") this.gap = gap;
    await this.current?.recording.catchUp();
    this.end(gap);
  }

  private end(gap: Gap): void {
    const { current } = this;
    if (!current) return;
    this.current = undefined;
    this.gap = gap;
    this.listener?.stateChanged();
    current.recording.end();
    this.summaries.close();
    this.deps.log.info({ gap }, "the recorder has stopped");
  }

  private fail(error: unknown): void {
    const remedy = error instanceof KernelError ? error.remedy : undefined;
    if (messageOf(error) !== this.fault) this.deps.log.warn({ error: messageOf(error), remedy }, "cannot record");
    this.fault = messageOf(error);
    this.gap = "fault";
    try {
      this.end("fault");
    } catch (again) {
      this.deps.log.warn({ error: messageOf(again) }, "the recorder's last seconds are lost");
    }
  }

  private tell(news: RecorderNews): void {
    this.listener?.news(news);
  }
}
