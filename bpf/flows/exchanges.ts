// Gathers a window's accounts, which each last an epoch, into one exchange for each owner, port and peer.
import type { Counts, Exchange, Owner } from "../types.ts";
import type { Account } from "./accounts.ts";

/** Past the first of each pair of limits, new exchanges lose their peer. Past the second they lose their owner. */
const MAX_EXCHANGES = [8192, 16_384] as const;
const MAX_CELLS = [2_000_000, 4_000_000] as const;

class GrowingCounts implements Counts {
  /** Buckets and amounts in turn, until a cell for every bucket is smaller. */
  #pairs: number[] = [];
  #dense: Float64Array | undefined;

  /** Says whether that took more memory. */
  add(bucket: number, amount: number, buckets: number): boolean {
    if (this.#dense) {
      (this.#dense[bucket] as number) += amount;
      return false;
    }
    if (this.#pairs.push(bucket, amount) > buckets) {
      const dense = new Float64Array(buckets);
      for (const [at, value] of this) (dense[at] as number) += value;
      [this.#dense, this.#pairs] = [dense, []];
    }
    return true;
  }

  *[Symbol.iterator](): Generator<[number, number]> {
    for (let i = 0; i < this.#pairs.length; i += 2) yield [this.#pairs[i] as number, this.#pairs[i + 1] as number];
    for (const [bucket, amount] of this.#dense?.entries() ?? []) if (amount) yield [bucket, amount];
  }
}

export type CountName = "ingress" | "egress" | "resent" | "resentPackets";
export type GrowingExchange = Exchange & Record<CountName, GrowingCounts>;

export class Exchanges {
  readonly #all = new Map<string, GrowingExchange>();
  readonly #ofAccount = new WeakMap<Account, GrowingExchange>();
  readonly #ports: (string | undefined)[];
  readonly #buckets: number;
  #cells = 0;

  /** `ports` names the window's ports by their numbers. */
  constructor(ports: (string | undefined)[], buckets: number) {
    this.#ports = ports;
    this.#buckets = buckets;
  }

  /** Undefined on a port that is not the window's. */
  of(account: Account): GrowingExchange | undefined {
    const known = this.#ofAccount.get(account);
    const port = this.#ports[account.port];
    if (known || port === undefined) return known;
    const exchange = this.#find(ownerOf(account), port, account.peer);
    this.#ofAccount.set(account, exchange);
    return exchange;
  }

  add(counts: GrowingCounts, bucket: number, amount: number): void {
    if (bucket < this.#buckets && counts.add(bucket, amount, this.#buckets)) this.#cells++;
  }

  /** For what the kernel could not tell apart. */
  overflow(port: string): GrowingExchange {
    return this.#find({ kind: "overflow" }, port, null);
  }

  list(): Exchange[] {
    return [...this.#all.values()];
  }

  #find(owner: Owner | null, port: string, peer: string | null): GrowingExchange {
    const who = owner?.kind === "cgroup" ? owner.cgroupId : owner?.kind === "kernel" ? owner.service : owner?.kind;
    const key = `${who}/${port}/${peer}`;
    const known = this.#all.get(key);
    if (known) return known;
    const isPast = (limit: 0 | 1): boolean => this.#all.size >= MAX_EXCHANGES[limit] || this.#cells >= MAX_CELLS[limit];
    if (peer !== null && isPast(0)) return this.#find(owner, port, null);
    if (owner?.kind === "cgroup" && isPast(1)) return this.overflow(port);
    const counts = {
      ingress: new GrowingCounts(),
      egress: new GrowingCounts(),
      resent: new GrowingCounts(),
      resentPackets: new GrowingCounts(),
    };
    const exchange = { owner, interface: port, peer, ...counts, numberedFlows: 0, unsure: false };
    this.#all.set(key, exchange);
    return exchange;
  }
}

function ownerOf({ owner }: Account): Owner | null {
  if (owner?.kind !== "socket") return owner;
  return { kind: "cgroup", cgroupId: owner.cgroupId, ancestorIds: owner.ancestorIds, uid: owner.uid };
}
