// Hands the ledger's `kernel:nfs` bytes on to those who caused them. A request is known only once it has ended, which is
// after its bytes were counted. So a reading that has such bytes waits here, and those behind it wait their turn.
// Unlike a window, the ledger never sees all of the wire at once, so each request keeps count of what it still owes.
import type { Charge } from "../wan/book.ts";
import { type Cause, isNfs, MAX_REQUESTS, type NfsRequests } from "./requests.ts";
import { divide, explainedBy, type Way } from "./share.ts";
import type { Follower, NfsWatch } from "./watch.ts";

/** Bytes whose request ends later than this after them stay the kernel's. */
const WAIT_US = 3_000_000;
/** Data is paid for first, and so runs ahead of the wire. Its headers may be paid for this long after. */
const HEADERS_OWED_US = 10_000_000;
const GRAIN_US = 100_000;

/** Times are on CLOCK_MONOTONIC. All of the bytes were counted between them. */
export interface TimedCharges {
  fromUs: number;
  toUs: number;
  charges: Charge[];
}

type Payer = Pick<Charge, "owner" | "program" | "mount">;
export type Identify = (cause: Cause) => Promise<Payer>;

interface Debt extends Record<Way, ReturnType<typeof explainedBy>> {
  request: NfsRequests;
  /** The same for all of one process's requests on one mount. Null for what is no read or write. */
  key: string | null;
  payer: Payer | null;
}

export class NfsReadings<Reading extends TimedCharges> {
  readonly #follower: Follower;
  readonly #identify: Identify;
  readonly #debts = new WeakMap<NfsRequests, Debt>();
  readonly #held: Reading[] = [];
  #requests: NfsRequests[] = [];

  constructor(watch: Pick<NfsWatch, "follow">, identify: Identify) {
    this.#follower = watch.follow({ grainUs: GRAIN_US, keepUs: Number.POSITIVE_INFINITY });
    this.#identify = identify;
  }

  /** Gives the readings that are ready now, in order. With `last`, none is left waiting. */
  async pass(reading: Reading, last: boolean): Promise<Reading[]> {
    const held = this.#held;
    if (hasNfs(reading)) this.#follower.sawTraffic();
    // By the readings' time, not the clock's: a busy agent may be far behind.
    const sinceUs = (held[0] ?? reading).fromUs - (held.length > 0 ? HEADERS_OWED_US : 0);
    const all = this.#requests.concat(this.#follower.take());
    this.#requests = all.filter(({ toUs }) => toUs >= sinceUs).slice(-MAX_REQUESTS);
    if (held.length === 0 && !(hasNfs(reading) && this.#follower.isTracing())) return [reading];
    held.push(reading);
    const debts: Debt[] = [];
    // At every reading, since a program's script can be read only while it runs.
    for (const request of this.#requests) debts.push(this.#debts.get(request) ?? (await this.#open(request)));
    const waiting = last ? -1 : held.findIndex((one) => hasNfs(one) && reading.toUs - one.toUs < WAIT_US);
    return held.splice(0, waiting < 0 ? held.length : waiting).map((one) => ({ ...one, charges: settle(one, debts) }));
  }

  close(): void {
    this.#follower.close();
  }

  async #open(request: NfsRequests): Promise<Debt> {
    const { who } = request;
    const owed = (way: Way): Debt[Way] => {
      const { own, extra } = explainedBy(request, way);
      // So that the headers of a lease's renewal are not laid on whoever read last.
      return who ? { own, extra } : { own: own + extra, extra: 0 };
    };
    const payer = who && { ...(await this.#identify(who)), mount: who.mount };
    const key =
      who && JSON.stringify([who.uid, who.process?.pid, `${who.process?.cgroupId}`, payer?.program, who.mount]);
    const debt = { request, key, payer, ingress: owed("ingress"), egress: owed("egress") };
    this.#debts.set(request, debt);
    return debt;
  }
}

function isOnWire({ owner, offered }: Charge): boolean {
  return isNfs(owner) && !offered;
}

function hasNfs({ charges }: TimedCharges): boolean {
  return charges.some(isOnWire);
}

/** The reading keeps its total for each site, peer and direction. */
function settle(reading: TimedCharges, debts: Debt[]): Charge[] {
  const charges = reading.charges.map((charge) => ({ ...charge }));
  const onWire = charges.filter(isOnWire);
  const payers = new Map(debts.map(({ key, payer }) => [key, payer]));
  for (const server of new Set(onWire.map(({ peer }) => peer))) {
    const own = onWire.filter(({ peer }) => peer === server);
    const begun = debts.filter(({ request }) => request.server === server && request.fromUs < reading.toUs);
    for (const way of ["ingress", "egress"] as const) {
      const field = `${way}Bytes` as const;
      const wireBytes = own.reduce((sum, charge) => sum + charge[field], 0);
      const shares = pay(wireBytes, way, begun, reading.fromUs);
      for (const charge of own) {
        for (const [key, bytes] of divide(charge[field], shares, wireBytes)) {
          charges.push({ ...charge, ...payers.get(key), ingressBytes: 0, egressBytes: 0, [field]: bytes });
          charge[field] -= bytes;
        }
      }
    }
  }
  return charges;
}

/** Data is paid for in the order in which its requests ended. What is left is headers, which all pay for alike. */
function pay(wireBytes: number, way: Way, debts: Debt[], sinceUs: number): Map<string, number> {
  const shares = new Map<string, number>();
  let free = wireBytes;
  const take = (debt: Debt, part: "own" | "extra", bytes: number): void => {
    debt[way][part] -= bytes;
    free -= bytes;
    if (debt.key !== null && bytes > 0) shares.set(debt.key, (shares.get(debt.key) ?? 0) + bytes);
  };
  for (const debt of debts) if (debt.request.toUs >= sinceUs) take(debt, "own", Math.min(free, debt[way].own));
  const share = Math.min(1, free / (debts.reduce((sum, debt) => sum + debt[way].extra, 0) || 1));
  for (const debt of debts) take(debt, "extra", debt[way].extra * share);
  return shares;
}
