// Hands a window's `kernel:nfs` traffic on to the tasks that caused it, bucket by bucket. Pure.
import type { Exchange, Owner } from "../../bpf/types.ts";
import { groupBy } from "../../correlator/arrays.ts";
import { type Sparse, sparseEntries, sparseOfFlat } from "../../events/samples/sparse.ts";
import type { Grid } from "../../events/samples/window.ts";
import { type Cause, isNfs, type NfsRequests } from "./requests.ts";
import { divide, type Shares, shareWire, type Way } from "./share.ts";

/** Losses and repeats go to those whose bytes were on the wire in that bucket, in the same direction. */
const WAYS = {
  ingress: ["ingress", "lost", "duplicates"],
  egress: ["egress", "resent", "resentPackets"],
} as const;
type ArrayName = (typeof WAYS)[Way][number];

export interface Traffic {
  owner: Owner | null;
  peer: string | null;
  mounts?: string[];
  arrays: Record<Way, Sparse> & Partial<Record<ArrayName, Sparse>>;
}

/** A window's counts, or one drain's of a recording. */
export interface Counted {
  exchanges: Pick<Exchange, "owner" | "peer" | Way>[];
  /** Its first bucket's place in the row, and that bucket's start on CLOCK_MONOTONIC. */
  at: number;
  startNs: bigint;
}

interface Sharing {
  wire: Float64Array;
  shares: Shares<Cause>;
}

/** Each server's bytes in a row of buckets, and whose they are. */
export type NfsShares = Map<string, Record<Way, Sharing>>;

/** Where a stretch starts in such a row. */
export interface NfsInStretch {
  servers: NfsShares;
  at: number;
}

/** The row may be longer than a stretch, so that a request which crosses the stretch's edge is not paid for twice. */
export function nfsShares(row: Counted[], requests: NfsRequests[], { buckets, intervalUs }: Grid): NfsShares {
  const servers: NfsShares = new Map();
  if (requests.length === 0) return servers;
  const starts = row.map(({ at, startNs }) => ({ at, startUs: Number(startNs / 1000n) }));
  const bucketAt = (us: number): number => {
    const { at = 0, startUs = 0 } = starts.findLast((one) => one.startUs <= us) ?? starts[0] ?? {};
    return at + Math.floor((us - startUs) / intervalUs);
  };
  const onWire = new Set(
    row.flatMap(({ exchanges }) => exchanges.flatMap((one) => (isNfs(one.owner) ? one.peer : []))),
  );
  for (const [server, own] of groupBy(requests, (request) => request.server)) {
    if (!onWire.has(server)) continue;
    const claims = byTask(
      own.map(({ who, fromUs, toUs, requests, sentBytes, receivedBytes }) => {
        return { who, first: bucketAt(fromUs), last: bucketAt(toUs), requests, sentBytes, receivedBytes };
      }),
    );
    const sharing = (way: Way): Sharing => {
      const wire = wireOf(row, server, way, buckets);
      return { wire, shares: shareWire(wire, way, claims) };
    };
    servers.set(server, { ingress: sharing("ingress"), egress: sharing("egress") });
  }
  return servers;
}

/** Every count keeps its total in every bucket. A part has all the other fields of what it came from. */
export function shareNfs<T extends Traffic>(
  all: T[],
  nfs: NfsInStretch | undefined,
  buckets: number,
): (T & Pick<Traffic, "mounts">)[] {
  return all.flatMap((exchange) => {
    const ways = isNfs(exchange.owner) && nfs?.servers.get(exchange.peer ?? "");
    return ways ? split(exchange, ways, nfs?.at ?? 0, buckets) : exchange;
  });
}

/** A bond has an exchange with the server on each of its ports. */
function wireOf(row: Counted[], server: string, way: Way, buckets: number): Float64Array {
  const wire = new Float64Array(buckets);
  for (const { exchanges, at } of row) {
    for (const { [way]: counts } of exchanges.filter(({ owner, peer }) => isNfs(owner) && peer === server)) {
      for (let pair = 0; pair < counts.length; pair += 2)
        (wire[at + (counts[pair] as number)] as number) += counts[pair + 1] as number;
    }
  }
  return wire;
}

/** A window names no programs, so one cause stands for all of a user's in a cgroup, on a mount. */
function byTask<C extends { who: Cause | null }>(claims: C[]): C[] {
  const firsts = new Map<string, Cause>();
  const standIns = new Map<Cause, Cause>();
  for (const claim of claims) {
    const { who } = claim;
    if (who && !standIns.has(who)) {
      const key = `${who.process?.cgroupId} ${who.process?.uid} ${who.mount}`;
      firsts.set(key, firsts.get(key) ?? who);
      standIns.set(who, firsts.get(key) as Cause);
    }
    claim.who = who && (standIns.get(who) as Cause);
  }
  return claims;
}

function split<T extends Traffic>(exchange: T, ways: Record<Way, Sharing>, at: number, buckets: number): T[] {
  // Null has the rest.
  const counts = new Map<Cause | null, Partial<Record<ArrayName, number[]>>>();
  const add = (who: Cause | null, name: ArrayName, bucket: number, amount: number): void => {
    const own = counts.get(who) ?? {};
    counts.set(who, own);
    own[name] ??= [];
    own[name].push(bucket, amount);
  };
  for (const way of ["ingress", "egress"] as const) {
    const { wire, shares } = ways[way];
    for (const name of WAYS[way]) {
      for (const [bucket, amount] of sparseEntries(exchange.arrays[name] ?? sparseOfFlat([], 0))) {
        let rest = amount;
        for (const [who, part] of divide(amount, shares.of(at + bucket), wire[at + bucket] as number)) {
          add(who, name, bucket, part);
          rest -= part;
        }
        if (rest > 0) add(null, name, bucket, rest);
      }
    }
  }
  const names = Object.keys(exchange.arrays) as ArrayName[];
  return Array.from(counts, ([who, own]) => {
    const arrays = Object.fromEntries(names.map((name) => [name, sparseOfFlat(own[name] ?? [], buckets)]));
    if (!who?.process) return { ...exchange, arrays, ...(who && { mounts: [who.mount] }) };
    const { cgroupId, ancestorIds, uid } = who.process;
    return { ...exchange, arrays, mounts: [who.mount], owner: { kind: "cgroup", cgroupId, ancestorIds, uid } };
  });
}
