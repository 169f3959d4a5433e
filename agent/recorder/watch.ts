// Looks through the newest takes for what the triggers ask about: loss, stalls, and bursts that others may contend with.
import { findRuns, lineBytesPerBucket } from "../../correlator/bursts.ts";
import { findStalls } from "../../correlator/stalls.ts";
import {
  EPISODE_US,
  RECORDER_INTERVAL_US,
  type RecorderSettings,
  SENDERS_PER_TRIGGER,
} from "../../events/agent/recorder.ts";
import type { RecorderNews } from "../deps.ts";
import { type Episode, Episodes } from "./episodes.ts";
import { ingressOf, type Take } from "./take.ts";
import type { Judged, Takes } from "./takes.ts";

/** The largest senders are those of this long on each side of the first sign. */
const NEAR_US = 50_000;
/** The longest stall, and the steady traffic before it, lie within this many ticks. */
const STALL_TICKS = 1000;

interface TimedLoss {
  atUs: number;
  packets: number;
  peer: string | null;
}

export class Watch {
  private readonly episodes = new Episodes();
  private readonly tell: (news: RecorderNews) => void;

  constructor(tell: (news: RecorderNews) => void) {
    this.tell = tell;
  }

  forLoss(takes: Takes, { losses }: Judged, settings: RecorderSettings): void {
    const threshold = settings.triggers.lostPackets;
    if (threshold === null) return;
    const timed = losses.flatMap(({ bucket, packets, exchange: { peer } }) => {
      const take = takes.at(bucket);
      return take ? { atUs: timeOf(take, bucket), packets, peer } : [];
    });
    for (const episode of this.episodes.amongLosses(timed, threshold)) this.raise(episode, takes, settings, timed);
  }

  forBursts(takes: Takes, newest: Take, settings: RecorderSettings): void {
    const { contendingPorts, stallUs } = settings.triggers;
    if (contendingPorts !== null) this.tellBursts(newest);
    if (stallUs === null) return;
    const recent = takes.held.filter(({ tick, buckets }) => tick + buckets > newest.tick - STALL_TICKS);
    const first = recent[0] as Take;
    for (const port of newest.ports) {
      const ingress = new Uint32Array(newest.tick + newest.buckets - first.tick);
      for (const take of recent) ingress.set(ingressOf(take, port.interface) ?? [], take.tick - first.tick);
      const lineBytes = lineBytesPerBucket(port.linkBitsPerSecond, RECORDER_INTERVAL_US);
      const minBuckets = Math.ceil(stallUs / RECORDER_INTERVAL_US);
      for (const { silence } of findStalls(ingress, lineBytes, findRuns(ingress, lineBytes), minBuckets)) {
        this.raise({ kind: "stall", atUs: timeOf(newest, first.tick + silence), lostPackets: 0 }, takes, settings, []);
      }
    }
  }

  /** A summary that is ready goes out with the count of episodes that were not raised. */
  tellSummary(summary: Extract<RecorderNews, { type: "summary" }>): void {
    const heldBack = this.episodes.takeHeldBack();
    this.tell(heldBack > 0 ? { ...summary, heldBack } : summary);
  }

  private tellBursts(take: Take): void {
    const ports = take.ports.flatMap((port) => {
      const lineBytes = lineBytesPerBucket(port.linkBitsPerSecond, RECORDER_INTERVAL_US);
      const runs = findRuns(ingressOf(take, port.interface) ?? new Uint32Array(), lineBytes);
      const spans = runs.map(({ start, end }): [number, number] => [start, end - start]);
      return spans.length > 0 ? { switch: port.switch, spans } : [];
    });
    if (ports.length > 0) this.tell({ type: "burst-times", startUs: take.startUs, ports });
  }

  private raise(episode: Episode, takes: Takes, { cooldownUs }: RecorderSettings, losses: TimedLoss[]): void {
    if (!this.episodes.admit(episode, cooldownUs)) return;
    const { atUs } = episode;
    const lost = losses.filter((loss) => loss.atUs >= atUs && loss.atUs < atUs + EPISODE_US);
    const losers = largest(lost.map(({ peer, packets }) => [peer, packets]));
    const senders = new Set([...losers, ...largest(bytesNear(takes.held, atUs))]);
    this.tell({ type: "trigger", ...episode, senders: [...senders] });
  }
}

function timeOf(take: Take, tick: number): number {
  return take.startUs + (tick - take.tick) * RECORDER_INTERVAL_US;
}

function* bytesNear(takes: Take[], atUs: number): Generator<[string | null, number]> {
  const near = NEAR_US / RECORDER_INTERVAL_US;
  for (const { startUs, buckets, reading } of takes) {
    const centre = (atUs - startUs) / RECORDER_INTERVAL_US;
    if (centre < -near || centre >= buckets + near) continue;
    for (const { peer, ingress } of reading.exchanges) {
      for (let at = 0; at < ingress.length; at += 2) {
        if (Math.abs((ingress[at] as number) - centre) <= near) yield [peer, ingress[at + 1] as number];
      }
    }
  }
}

/** Half of a trigger's senders. */
function largest(amounts: Iterable<[string | null, number]>): string[] {
  const sums = new Map<string, number>();
  for (const [peer, amount] of amounts) if (peer !== null) sums.set(peer, (sums.get(peer) ?? 0) + amount);
  const ranked = [...sums].sort(([, a], [, b]) => b - a);
  return ranked.slice(0, SENDERS_PER_TRIGGER / 2).map(([peer]) => peer);
}
