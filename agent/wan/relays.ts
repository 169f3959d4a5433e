// A rootless container cannot have a route out, so a relay in user space carries its traffic on sockets of its own.
// Every byte is then seen twice: on the container's socket, and on the relay's, which is the one on the wire.
import type { LedgerRow } from "../../events/wan/period.ts";
import { partOf } from "./periods.ts";

const RELAY = /^(slirp4netns|pasta|passt|vpnkit)(\.avx2)?$/;

/** The network namespace of an old socket that is known only not to be in the host's. */
export const SOME_CONTAINER = -1;

export interface NamespacedRow extends LedgerRow {
  /** 0 where it is unknown. */
  netns: number;
}

/** Shares out each user's relayed bytes among that user's programs in other network namespaces, in place of theirs. */
export function seeThroughRelays(rows: NamespacedRow[]): NamespacedRow[] {
  const groups = new Map<string, NamespacedRow[]>();
  for (const row of rows.filter(({ bytes }) => bytes > 0)) {
    const key = JSON.stringify([row.user, row.remoteSite, row.direction]);
    const group = groups.get(key) ?? [];
    group.push(row);
    groups.set(key, group);
  }
  return [...groups.values()].flatMap((group) => {
    const relays = group.filter((row) => RELAY.test(row.program));
    const outside = new Set([0, ...relays.map((relay) => relay.netns)]);
    // Only the relay's own namespace says which of the others is the host's.
    const isInside = ({ netns }: NamespacedRow): boolean =>
      outside.size > 1 ? !outside.has(netns) : netns === SOME_CONTAINER;
    const inside = group.filter(isInside);
    if (relays.length === 0 || inside.length === 0) return group;

    const [wireBytes, insideBytes] = [sum(relays), sum(inside)];
    let before = 0;
    const shares = inside.map((row) => {
      const slice = { from: before / insideBytes, to: (before + row.bytes) / insideBytes };
      before += row.bytes;
      return { ...row, bytes: partOf(wireBytes, slice) };
    });
    return [...group.filter((row) => !isInside(row) && !RELAY.test(row.program)), ...shares];
  });
}

function sum(rows: LedgerRow[]): number {
  return rows.reduce((total, row) => total + row.bytes, 0);
}
