// Hands a window's `kernel:nfs` traffic on to the tasks that caused it, bucket by bucket. Pure.
import type { Owner } from "../../bpf/types.ts";
import { addSparse, type Sparse, sparseEntries, sparseOfFlat, toDense } from "../../events/samples/sparse.ts";
import { type Cause, isNfs, type NfsRequests } from "./requests.ts";
import { divide, shareWire, type Way } from "./share.ts";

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

export interface NfsInWindow {
  requests: NfsRequests[];
  /** The window's start, on CLOCK_MONOTONIC. */
  startUs: number;
}

/** Every count keeps its total in every bucket. A part has all the other fields of what it came from. */
export function shareNfs<T extends Traffic>(
  all: T[],
  nfs: NfsInWindow | undefined,
  { buckets, intervalUs }: { buckets: number; intervalUs: number },
): (T & Pick<Traffic, "mounts">)[] {
  if (!nfs?.requests.length) return all;
  const { requests, startUs } = nfs;
  const servers = new Set(requests.map(({ server }) => server));
  const shared = new Set(all.filter(({ owner, peer }) => isNfs(owner) && peer !== null && servers.has(peer)));
  const parts = [...new Set(Array.from(shared, ({ peer }) => peer as string))].flatMap((server) => {
    // A bond has an exchange with the server on each of its ports.
    const exchanges = [...shared].filter(({ peer }) => peer === server);
    const bucketAt = (us: number): number => Math.floor((us - startUs) / intervalUs);
    const own = requests.filter((one) => one.server === server);
    const claims = byTask(
      own.map(({ who, fromUs, toUs, requests, sentBytes, receivedBytes }) => {
        return { who, first: bucketAt(fromUs), last: bucketAt(toUs), requests, sentBytes, receivedBytes };
      }),
    );
    const sharing = (way: Way): Sharing => {
      const wire = toDense(addSparse(exchanges.map(({ arrays }) => arrays[way])), buckets);
      return { wire, shares: shareWire(wire, way, claims) };
    };
    const ways = { ingress: sharing("ingress"), egress: sharing("egress") };
    return exchanges.flatMap((exchange) => split(exchange, ways, buckets));
  });
  return [...all.filter((one) => !shared.has(one)), ...parts];
}

interface Sharing {
  wire: Uint32Array;
  shares: Map<Cause, number>[];
}

/** A window names no programs, so one cause stands for all of a cgroup's on a mount. */
function byTask<C extends { who: Cause | null }>(claims: C[]): C[] {
  const firsts = new Map<string, Cause>();
  const standIns = new Map<Cause, Cause>();
  for (const claim of claims) {
    const { who } = claim;
    if (who && !standIns.has(who)) {
      const key = `${who.process?.cgroupId} ${who.mount}`;
      firsts.set(key, firsts.get(key) ?? who);
      standIns.set(who, firsts.get(key) as Cause);
    }
    claim.who = who && (standIns.get(who) as Cause);
  }
  return claims;
}

function split<T extends Traffic>(exchange: T, ways: Record<Way, Sharing>, buckets: number): T[] {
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
        for (const [who, part] of divide(amount, shares[bucket] as Map<Cause, number>, wire[bucket] as number)) {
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
