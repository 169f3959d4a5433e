// Hands the ledger's `kernel:nfs` bytes on to those who caused them. A request is known only once it has ended, which is
// after its bytes were counted. So a reading that has such bytes waits here, and those behind it wait their turn.
import type { Charge } from "../wan/book.ts";
import { type Cause, claimsOf, isNfs, type NfsRequests } from "./requests.ts";
import { divide, shareWire } from "./share.ts";
import type { Follower, NfsWatch } from "./watch.ts";

/** Bytes whose request ends later than this after them stay the kernel's. */
const WAIT_US = 2_000_000;
/** Readings leave in batches of this length, since each batch is shared out anew. */
const BATCH_US = 1_000_000;
/** Readings that have left are kept this long, for the requests that began in them. */
const CONTEXT_US = 10_000_000;
const GRAIN_US = 25_000;

/** Times are on CLOCK_MONOTONIC. Each reading starts where the one before it ends. */
export interface TimedCharges {
  fromUs: number;
  toUs: number;
  charges: Charge[];
}

type Payer = Pick<Charge, "owner" | "program">;
export type Identify = (cause: Cause) => Promise<Payer>;

export class NfsReadings<Reading extends TimedCharges> {
  readonly #follower: Follower;
  readonly #identify: Identify;
  readonly #payers = new WeakMap<Cause, Payer>();
  readonly #held: Reading[] = [];
  #past: TimedCharges[] = [];

  constructor(watch: Pick<NfsWatch, "follow">, identify: Identify) {
    this.#follower = watch.follow({ grainUs: GRAIN_US, keepUs: CONTEXT_US + BATCH_US + WAIT_US });
    this.#identify = identify;
  }

  /** Gives the readings that are ready now, in order. With `last`, none is left waiting. */
  async pass(reading: Reading, last: boolean): Promise<Reading[]> {
    const held = this.#held;
    if (hasNfs(reading)) this.#follower.sawTraffic();
    if (held.length === 0 && !(hasNfs(reading) && this.#follower.isTracing())) {
      this.#leave([reading]);
      return [reading];
    }
    held.push(reading);
    const requests = [...this.#follower.requests()];
    // A program's script can be read only while it runs.
    for (const { who } of requests) if (who && !this.#payers.has(who)) this.#payers.set(who, await this.#identify(who));
    const hasWaited = (one: Reading, forUs: number): boolean => last || reading.toUs - one.toUs >= forUs;
    if (!hasWaited(held[0] as Reading, WAIT_US + BATCH_US)) return [];
    const shared = shareReadings([...this.#past, ...held], requests, (cause) => this.#payers.get(cause) as Payer);
    const own = shared.slice(this.#past.length);
    const waiting = held.findIndex((one) => hasNfs(one) && !hasWaited(one, WAIT_US));
    const ready = held.splice(0, waiting < 0 ? held.length : waiting);
    this.#leave(ready);
    return ready.map((one, at) => ({ ...one, charges: own[at] as Charge[] }));
  }

  close(): void {
    this.#follower.close();
  }

  #leave(readings: Reading[]): void {
    const all = [
      ...this.#past,
      ...readings.map(({ fromUs, toUs, charges }) => ({ fromUs, toUs, charges: charges.filter(isOnWire) })),
    ];
    this.#past = all.filter(({ toUs }) => (all.at(-1) as TimedCharges).toUs - toUs < CONTEXT_US);
  }
}

function isOnWire({ owner, offered }: Charge): boolean {
  return isNfs(owner) && !offered;
}

function hasNfs({ charges }: TimedCharges): boolean {
  return charges.some(isOnWire);
}

/** The charges of each reading. Every reading keeps its total for each site, peer and direction. */
function shareReadings(
  readings: TimedCharges[],
  requests: NfsRequests[],
  payerOf: (cause: Cause) => Payer,
): Charge[][] {
  const result = readings.map(({ charges }) => charges.map((charge) => ({ ...charge })));
  const own = result.map((charges) => charges.filter(isOnWire));
  const cellAt = (us: number): number => {
    const cell = readings.findIndex(({ toUs }) => us < toUs);
    return us < (readings[0]?.fromUs ?? 0) ? -1 : cell < 0 ? readings.length : cell;
  };
  for (const server of new Set(own.flat().flatMap(({ peer }) => peer ?? []))) {
    const claims = claimsOf(requests, server, cellAt);
    const cells = own.map((charges) => charges.filter(({ peer }) => peer === server));
    for (const way of ["ingress", "egress"] as const) {
      const field = `${way}Bytes` as const;
      const wire = cells.map((charges) => charges.reduce((sum, charge) => sum + charge[field], 0));
      for (const [cell, shares] of shareWire(wire, way, claims).entries()) {
        for (const charge of cells[cell] ?? []) {
          for (const [cause, bytes] of divide(charge[field], shares, wire[cell] as number)) {
            const part = { ...charge, ...payerOf(cause), mount: cause.mount, ingressBytes: 0, egressBytes: 0 };
            result[cell]?.push({ ...part, [field]: bytes });
            charge[field] -= bytes;
          }
        }
      }
    }
  }
  return result;
}
