// The last few seconds, as the kernel gave them. A loss may show seconds after it happened, and a late packet may undo
// one, so a take is judged afresh whenever it is wanted, until it is old enough to settle.
import { type Exchange, emptyExchange, type RecordedReading } from "../../bpf/types.ts";
import { RECORDER_INTERVAL_US } from "../../events/agent/recorder.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { dateLosses, mayHideLoss, type PortTimes } from "../loss/dating.ts";
import { findDuplicates } from "../loss/duplicates.ts";
import { judgeLoss } from "../loss/judge.ts";
import { nfsShares } from "../nfs/exchanges.ts";
import type { NfsRequests } from "../nfs/requests.ts";
import { type NameOwners, stretchOf, type Verdict } from "../samples.ts";
import { PeerRecords } from "./peers.ts";
import type { Stretch } from "./splice.ts";
import { ingressOf, joinAlike, type Take } from "./take.ts";

/** In ticks. A packet that is lost three times running shows within this long. */
const UNSETTLED = 3000;
/** This many settle together, and make one file. */
const BATCH = 5000;
/** Settled takes stay this long, for the bursts and holes that later signs refer to. */
const CONTEXT = 2000;
/** A take may have half of what is left. Beyond that, loss is a lower bound. */
const MAX_SIGNS = 100_000;

/** Its losses' buckets are ticks. */
export type Judged = Pick<Verdict, "losses" | "basisOf">;

export interface Labels {
  head(): Pick<SampleSet, "host" | "rack" | "addresses">;
  name: NameOwners;
  rdma?(tick: number, buckets: number): Pick<SampleSet, "rdma">;
  nfsRequests?(): NfsRequests[];
}

export class Takes {
  /** Of one run, oldest first. */
  held: Take[] = [];
  private settledTick = 0;
  private readonly peers = new PeerRecords();
  private readonly labels: Labels;

  constructor(labels: Labels) {
    this.labels = labels;
  }

  add(take: Take): void {
    const { reading } = take;
    const room = (MAX_SIGNS - this.held.reduce((sum, one) => sum + one.reading.signs.length, 0)) >> 1;
    if (reading.signs.splice(room).length > 0) reading.signsWhole = false;
    this.held.push(take);
  }

  unsettled(): Take[] {
    return this.held.filter(({ tick }) => tick >= this.settledTick);
  }

  at(tick: number): Take | undefined {
    return this.held.findLast((take) => take.tick <= tick && tick < take.tick + take.buckets);
  }

  judge(): Judged {
    const readings = this.held.map(({ reading }) => reading);
    const { losses, basisOf } = judgeLoss(
      {
        exchanges: readings.flatMap(({ exchanges }) => exchanges),
        signs: readings.flatMap(({ signs }) => signs),
        signsWhole: readings.every(({ signsWhole }) => signsWhole),
        readUs: this.endTick() * RECORDER_INTERVAL_US,
      },
      (address) => this.peers.of(address),
    );
    return { losses: dateLosses(losses, this.portTimes()), basisOf };
  }

  /** Those that are old enough to settle, once there is a batch of them. */
  due(): Take[] {
    const old = this.unsettled().filter(({ tick, buckets }) => tick + buckets <= this.endTick() - UNSETTLED);
    return old.reduce((sum, { buckets }) => sum + buckets, 0) >= BATCH ? old : [];
  }

  /** These are on the tape now. */
  settled(takes: Take[]): void {
    for (const { tick, buckets } of takes) this.settledTick = tick + buckets;
    const stale = this.held.filter(({ tick, buckets }) => tick + buckets <= this.settledTick - CONTEXT);
    for (const { reading } of this.held.splice(0, stale.length)) this.peers.learn(reading);
  }

  /** `ended` says that the run is over, so that a loss in its last moments will never show. */
  stretchesOf(takes: Take[], { losses, basisOf }: Judged, ended = false): Stretch[] {
    const readUs = this.endTick() * RECORDER_INTERVAL_US;
    const cutShort = ended && [...this.portTimes().values()].some((port) => mayHideLoss(port, readUs));
    const signs = this.held.flatMap(({ reading }) => reading.signs);
    const duplicates = this.held.every(({ reading }) => reading.signsWhole) ? findDuplicates(signs) : undefined;
    const head = { ...this.labels.head(), origin: "measured", intervalUs: RECORDER_INTERVAL_US } as const;
    const firstTick = this.held[0]?.tick ?? 0;
    const servers = nfsShares(
      this.held.map(({ reading, tick }) => ({ ...reading, at: tick - firstTick })),
      this.labels.nfsRequests?.() ?? [],
      { intervalUs: RECORDER_INTERVAL_US, buckets: this.endTick() - firstTick },
    );
    return joinAlike(takes).map(({ reading, clock, ports, ...place }) => {
      const { tick, startUs, buckets, run: captureId } = place;
      const inside = (at: number): boolean => at >= tick && at < tick + buckets;
      const own = ownExchanges(reading);
      const verdict: Verdict = {
        losses: losses
          .filter(({ bucket }) => inside(bucket))
          .map((loss) => ({ ...loss, exchange: own(loss.exchange), bucket: loss.bucket - tick })),
        basisOf: (exchange) => ({ ...basisOf(exchange), ...(cutShort && { exact: false }) }),
        duplicates: duplicates && new Map(),
      };
      for (const { sign, packets } of duplicates ?? []) {
        const at = Math.floor(sign.atUs / RECORDER_INTERVAL_US);
        if (!inside(at)) continue;
        const exchange = own(sign.exchange);
        if (!verdict.duplicates?.get(exchange)?.push(at - tick, packets))
          verdict.duplicates?.set(exchange, [at - tick, packets]);
      }
      const traced = { ...reading, nfs: { servers, at: tick - firstTick } };
      const set = stretchOf({ ...head, captureId, startUs, buckets, clock }, ports, traced, verdict, this.labels.name);
      return { ...place, set: { ...set, ...this.labels.rdma?.(tick, buckets) } };
    });
  }

  private endTick(): number {
    const last = this.held.at(-1);
    return last ? last.tick + last.buckets : 0;
  }

  private portTimes(): Map<string, PortTimes> {
    const ports = this.held.at(-1)?.ports ?? [];
    return new Map(
      ports.map(({ interface: name, linkBitsPerSecond }) => {
        const ingressAt = (tick: number): number | undefined => {
          const take = this.at(tick);
          return take && ingressOf(take, name)?.[tick - take.tick];
        };
        return [name, { ingressAt, intervalUs: RECORDER_INTERVAL_US, linkBitsPerSecond }];
      }),
    );
  }
}

/** Finds an exchange of any reading in this one. A loss may show later, and must not bring that time's bytes along. */
function ownExchanges({ exchanges }: RecordedReading): (exchange: Exchange) => Exchange {
  const byKey = new Map(exchanges.map((exchange) => [exchange.key, exchange]));
  return (other) => {
    const exchange = byKey.get(other.key) ?? emptyExchange(other);
    if (!byKey.has(other.key)) exchanges.push(exchange);
    byKey.set(other.key, exchange);
    return exchange;
  };
}
