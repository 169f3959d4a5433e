// The kernel's ring while it is attached. Each drain gives takes, which are watched at once and settle a little later.
import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { RecordedReading } from "../../bpf/types.ts";
import { RECORDER_INTERVAL_US, type RecorderSettings } from "../../events/agent/recorder.ts";
import { type NicState, nicChange, readNic } from "../host/nic.ts";
import type { HostSampler } from "../host-sampler.ts";
import { isNfs } from "../nfs/requests.ts";
import type { Follower } from "../nfs/watch.ts";
import { RECORDING } from "../rdma/watch.ts";
import type { Gap, Place } from "./places.ts";
import type { Stretch } from "./splice.ts";
import type { Take } from "./take.ts";
import { type Labels, Takes } from "./takes.ts";
import { Timeline } from "./timeline.ts";
import type { Watch } from "./watch.ts";

/** A packet that was stamped before a drain may still be in a program. */
const SETTLE_MS = 2;
/** A flood of signs delays triggers, so that judging them early takes at most this share of a core. */
const JUDGING_SHARE = 0.01;
/** Judging may always take this long without a rest. */
const FREE_JUDGING_MS = 30;

/** Longer than a take is held. */
const NFS_KEPT_US = 12_000_000;

export interface RecordingDeps {
  sampler: HostSampler;
  labels: Labels;
  watch: Watch;
  settings(): RecorderSettings;
  keep(stretches: Stretch[]): void;
}

/** By interface. */
type Nics = Map<string, NicState>;

export class Recording {
  takes: Takes;
  /** A port is gone, so the ports need another look. */
  lostPort = false;
  private run: Pick<Place, "run" | "after">;
  private nextTick: number | undefined;
  /** The NICs where the newest take ends, and at the last drain, which is where the next one will. */
  private nics: { taken: Nics; drained: Nics };
  private unjudged = false;
  private restUntilMs = 0;
  private readonly releaseRdma: () => void;
  private readonly nfs: Follower | undefined;
  private readonly timeline: Timeline;
  private readonly deps: RecordingDeps;

  private constructor(deps: RecordingDeps, timeline: Timeline, after: Gap) {
    this.deps = deps;
    this.timeline = timeline;
    this.takes = this.newTakes();
    this.run = newRun(after);
    const nics = this.readNics();
    this.nics = { taken: nics, drained: nics };
    this.releaseRdma = deps.sampler.rdma.demand(RECORDING);
    this.nfs = deps.sampler.nfs?.follow({ grainUs: RECORDER_INTERVAL_US, keepUs: NFS_KEPT_US });
  }

  /** Undefined while a window holds the programs. */
  static start(deps: RecordingDeps, after: Gap): Recording | undefined {
    const timeline = new Timeline(deps.sampler.moment());
    return deps.sampler.kernel.record(timeline.originNs) ? new Recording(deps, timeline, after) : undefined;
  }

  /** Takes what was recorded up to the drain before this one. */
  drain(): void {
    const { sampler, watch, settings } = this.deps;
    const readings = sampler.kernel.drainRecording(this.timeline.mark(sampler.moment()));
    const nics = this.readNics();
    // After a stall there is a second reading, of the time since the last drain.
    for (const [at, reading] of readings.entries()) {
      if (reading.buckets > 0) this.add(reading, at === 0 ? this.nics.drained : nics);
    }
    this.nics.drained = nics;
    const due = this.takes.due();
    if (due.length > 0) this.settle(due);
    if (!this.unjudged || performance.now() < this.restUntilMs) return;
    const startMs = performance.now();
    this.unjudged = false;
    watch.forLoss(this.takes, this.takes.judge(), settings());
    this.restUntilMs = startMs + (performance.now() - startMs - FREE_JUDGING_MS) / JUDGING_SHARE;
  }

  /** Takes what was recorded up to now. */
  async catchUp(): Promise<void> {
    this.drain();
    await Promise.all([delay(SETTLE_MS), this.deps.sampler.rdma.readUpTo(process.hrtime.bigint())]);
    this.drain();
  }

  /** Why a time that has come, and lies after all its takes, was not recorded. */
  lastGap(): Gap {
    return this.nextTick === undefined ? this.run.after : "stall";
  }

  /** Detaches, and settles all that was taken. */
  end(): void {
    try {
      this.deps.sampler.kernel.stopRecording();
    } finally {
      try {
        this.settle(this.takes.unsettled(), true);
      } finally {
        this.releaseRdma();
        this.nfs?.close();
      }
    }
  }

  private newTakes(): Takes {
    const { labels, sampler } = this.deps;
    const timeOf = (tick: number): bigint => this.timeline.originNs + BigInt(tick * RECORDER_INTERVAL_US) * 1000n;
    return new Takes({
      ...labels,
      nfsRequests: () => this.nfs?.requests() ?? [],
      rdma: (tick, buckets) => sampler.rdma.cut(timeOf(tick), buckets * RECORDER_INTERVAL_US),
    });
  }

  private add(reading: RecordedReading, nics: Nics): void {
    const { tick, buckets } = reading;
    if (tick !== (this.nextTick ?? tick)) {
      this.settle(this.takes.unsettled(), true);
      this.takes = this.newTakes();
      this.run = newRun("stall");
    }
    this.nextTick = tick + buckets;
    const ports = this.deps.sampler.ports().map((port) => {
      const [before, after] = [this.nics.taken.get(port.interface), nics.get(port.interface)];
      return { ...port, ...(before && after ? nicChange(before, after) : { nic: null }) };
    });
    this.nics.taken = nics;
    const take = { ...this.run, tick, buckets, ...this.timeline.timeOf(reading), reading, ports };
    this.takes.add(take);
    if (reading.exchanges.some(({ owner }) => isNfs(owner))) this.nfs?.sawTraffic();
    this.unjudged ||= reading.signs.length > 0;
    this.lostPort ||= reading.ports.some(({ vanished }) => vanished);
    this.deps.watch.forBursts(this.takes, take, this.deps.settings());
  }

  private settle(takes: Take[], ended = false): void {
    const judged = this.takes.judge();
    this.deps.watch.forLoss(this.takes, judged, this.deps.settings());
    const stretches = this.takes.stretchesOf(takes, judged, ended);
    this.takes.settled(takes);
    this.deps.keep(stretches);
  }

  private readNics(): Nics {
    return new Map(this.deps.sampler.ports().map((port) => [port.interface, readNic(port.interface)]));
  }
}

function newRun(after: Gap): Pick<Place, "run" | "after"> {
  return { run: randomBytes(6).toString("hex"), after };
}
