// Gathers a window's accounts, which each last an epoch, into one exchange for each owner, port and peer.
import { type Counts, type Exchange, emptyExchange, type Owner } from "../types.ts";
import type { Account } from "./accounts.ts";

/** Past the first of each pair of limits, new exchanges lose their peer. Past the second they lose their owner. */
const MAX_EXCHANGES = [8192, 16_384] as const;
const MAX_CELLS = [2_000_000, 4_000_000] as const;

/** An account that lasts has one identity in every epoch, so its key is worked out once. */
const identities = new WeakMap<Account, { owner: Owner | null; port: string; key: string }>();

export class Exchanges {
  readonly #all = new Map<string, Exchange>();
  readonly #ofAccount = new WeakMap<Account, Exchange>();
  readonly #ports: (string | undefined)[];
  readonly #buckets: number;
  #cells = 0;

  /** `ports` names the window's ports by their numbers. */
  constructor(ports: (string | undefined)[], buckets: number) {
    this.#ports = ports;
    this.#buckets = buckets;
  }

  /** Undefined on a port that is not the window's. */
  of(account: Account): Exchange | undefined {
    const known = this.#ofAccount.get(account);
    const port = this.#ports[account.port];
    if (known || port === undefined) return known;
    let identity = identities.get(account);
    if (identity?.port !== port) {
      const owner = ownerOf(account);
      identity = { owner, port, key: keyOf(owner, port, account.peer) };
      identities.set(account, identity);
    }
    const exchange = this.#find(identity.owner, port, account.peer, identity.key);
    this.#ofAccount.set(account, exchange);
    return exchange;
  }

  add(counts: Counts, bucket: number, amount: number): void {
    if (bucket >= this.#buckets) return;
    this.#cells++;
    // Each CPU gives a bucket a pair of its own.
    if (counts.push(bucket, amount) > 4 * this.#buckets) this.#cells -= compact(counts, this.#buckets);
  }

  /** For what the kernel could not tell apart. */
  overflow(port: string): Exchange {
    return this.#find({ kind: "overflow" }, port, null);
  }

  list(): Exchange[] {
    return [...this.#all.values()];
  }

  #find(owner: Owner | null, port: string, peer: string | null, key = keyOf(owner, port, peer)): Exchange {
    const known = this.#all.get(key);
    if (known) return known;
    const isPast = (limit: 0 | 1): boolean => this.#all.size >= MAX_EXCHANGES[limit] || this.#cells >= MAX_CELLS[limit];
    if (peer !== null && isPast(0)) return this.#find(owner, port, null);
    if (owner?.kind === "cgroup" && isPast(1)) return this.overflow(port);
    const exchange = emptyExchange({ key, owner, interface: port, peer });
    this.#all.set(key, exchange);
    return exchange;
  }
}

function ownerOf({ owner }: Account): Owner | null {
  if (owner?.kind !== "socket") return owner;
  return { kind: "cgroup", cgroupId: owner.cgroupId, ancestorIds: owner.ancestorIds, uid: owner.uid };
}

function keyOf(owner: Owner | null, port: string, peer: string | null): string {
  const who = owner?.kind === "cgroup" ? owner.cgroupId : owner?.kind === "kernel" ? owner.service : owner?.kind;
  return `${who}/${port}/${peer}`;
}

/** Leaves one pair for each bucket, and gives how many that saved. */
function compact(counts: Counts, buckets: number): number {
  const before = counts.length;
  const sums = new Float64Array(buckets);
  for (let at = 0; at < before; at += 2) (sums[counts[at] as number] as number) += counts[at + 1] as number;
  counts.length = 0;
  for (const [bucket, amount] of sums.entries()) if (amount) counts.push(bucket, amount);
  return (before - counts.length) / 2;
}
