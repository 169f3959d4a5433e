import type { Conversation, SampleSet } from "../../events/samples/sample-set.ts";
import { addSparse, type Sparse, sparseEntries, sumSparse, toDense } from "../../events/samples/sparse.ts";
import { lineBytesPerBucket } from "../bursts.ts";
import { FULL_FRAME_BYTES } from "../loss.ts";

/** Linux sends a last packet again after 200 ms and a little, and then after twice as long each time. */
const TIMEOUT_US = 280_000;
const TIMEOUTS_SEARCHED = 4;
/** Within this long, a sender that has more to send finds out, and a queue has drained. */
const REPAIR_US = 50_000;
/** A sender's own burst is this many times its mean rate. */
const PEAK = 4;

/** What one host sent to another over one version of IP, as each of them saw it. Times are in buckets. */
export class Pair {
  readonly receiver: SampleSet;
  readonly received: Conversation[];
  readonly sent: Conversation[];
  /** How far apart the two may date one packet. */
  readonly slack: number;
  readonly timeout: number;
  readonly repair: number;
  readonly resent: Sparse;
  #originals: Sparse | undefined;

  constructor(receiver: SampleSet, received: Conversation[], sent: Conversation[], slackUs: number) {
    const buckets = (us: number): number => Math.ceil(us / receiver.intervalUs);
    this.receiver = receiver;
    this.received = received;
    this.sent = sent;
    this.slack = buckets(slackUs);
    this.timeout = buckets(TIMEOUT_US);
    this.repair = buckets(REPAIR_US);
    this.resent = addSparse(sent.flatMap(({ resentPackets }) => resentPackets ?? []));
  }

  /** Whether the clocks agree well enough, and the sender kept its times. */
  get hasTimes(): boolean {
    return this.slack <= this.repair && this.sent.every(({ egress, egressBytes }) => egress || egressBytes === 0);
  }

  isBursting(bucket: number): boolean {
    return this.receiver.ports.some(
      (port) =>
        (port.series.ingressBytes?.[bucket] ?? 0) >
          lineBytesPerBucket(port.linkBitsPerSecond, this.receiver.intervalUs) / 2 &&
        this.received.some((one) => one.interface === port.interface),
    );
  }

  sentNear(bucket: number): boolean {
    return this.sent.some(
      ({ egress }) => egress && sumSparse(egress, bucket - this.slack, bucket + this.slack + 1) > 0,
    );
  }

  /** The nearest bucket in which the sender sent something for the first time. */
  nearestOriginal(bucket: number): number | undefined {
    const near = this.#firstSent().buckets.filter((one) => Math.abs(one - bucket) <= this.timeout);
    return near.sort((a, b) => Math.abs(a - bucket) - Math.abs(b - bucket) || a - b)[0];
  }

  /** When the packet was lost that was sent again in this bucket. Undefined where that was before the window. */
  dateOf(resentAt: number): number | undefined {
    const originals = this.#firstSent();
    const meanNear = (sumSparse(originals) * (2 * this.slack + 1)) / this.receiver.buckets;
    const earliest = Math.max(0, resentAt - TIMEOUTS_SEARCHED * this.timeout);
    let lastSent: number | undefined;
    for (let bucket = resentAt; bucket >= earliest; bucket--) {
      const bytes = sumSparse(originals, bucket - this.slack, bucket + this.slack + 1);
      if (bytes === 0) continue;
      if (sumSparse(originals, bucket, bucket + 1) > 0) lastSent ??= bucket;
      // A steady flow's loss must not be drawn to a burst of long ago, where it would make a false incast.
      const isRecent = resentAt - bucket <= this.repair;
      if (this.isBursting(bucket) && (isRecent || bytes > PEAK * meanNear)) return bucket;
      if (lastSent !== undefined && resentAt - bucket > this.timeout) break;
    }
    return lastSent;
  }

  #firstSent(): Sparse {
    if (this.#originals) return this.#originals;
    const resent = toDense(this.resent, this.receiver.buckets);
    const all = [...sparseEntries(addSparse(this.sent.flatMap(({ egress }) => egress ?? [])))];
    const fresh = all.filter(([bucket, bytes]) => bytes > (resent[bucket] ?? 0) * FULL_FRAME_BYTES);
    this.#originals = {
      buckets: Uint32Array.from(fresh, ([bucket]) => bucket),
      values: Uint32Array.from(fresh, ([, bytes]) => bytes),
    };
    return this.#originals;
  }
}
