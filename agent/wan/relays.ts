// A rootless container cannot have a route out, so a relay in user space carries its traffic on sockets of its own.
// Those are the ones on the wire. What the container's sockets were offered says whose the relay's bytes are.
import type { LedgerRow } from "../../events/wan/period.ts";
import { readText } from "../host/files.ts";
import { partOf } from "./periods.ts";
import { liveCgroups, pace } from "./processes.ts";

/** The kernel programs know these names too. */
const RELAY = /^(slirp4netns|pasta|passt|vpnkit)(\.avx2)?$/;

/** The network namespace of an old socket that is known only not to be in the host's. */
export const SOME_CONTAINER = -1;

export interface NamespacedRow extends LedgerRow {
  /** 0 where it is unknown. */
  netns: number;
  /** Its bytes are what its sockets exchanged, whether or not that crossed a port. */
  offered: boolean;
}

export async function isRelayRunning(cgroupRoot: string): Promise<boolean> {
  for (const pid of (await liveCgroups(cgroupRoot)).flatMap(({ pids }) => pids)) {
    await pace();
    if (RELAY.test(readText(`/proc/${pid}/comm`)?.trim() ?? "")) return true;
  }
  return false;
}

/** Shares out each user's relayed bytes among that user's programs in other network namespaces. */
export function seeThroughRelays(rows: NamespacedRow[]): NamespacedRow[] {
  const groups = new Map<string, NamespacedRow[]>();
  for (const row of rows.filter(({ bytes }) => bytes > 0)) {
    const key = JSON.stringify([row.user, row.remoteSite, row.direction]);
    if (!groups.get(key)?.push(row)) groups.set(key, [row]);
  }
  return [...groups.values()].flatMap((group) => {
    const charged = group.filter((row) => !row.offered);
    const relays = charged.filter((row) => RELAY.test(row.program));
    if (relays.length === 0) return charged;
    const outside = new Set([0, ...relays.map((relay) => relay.netns)]);
    // Only the relay's own namespace says which of the others is the host's.
    const isInside = ({ netns }: NamespacedRow): boolean =>
      outside.size > 1 ? !outside.has(netns) : netns === SOME_CONTAINER;
    // A container with a route of its own has been charged already.
    const routed = new Set(charged.map(({ netns, task }) => `${netns} ${task}`));
    const inside = group.filter((row) => row.offered && isInside(row) && !routed.has(`${row.netns} ${row.task}`));
    if (inside.length === 0) return charged;

    const insideBytes = inside.reduce((total, row) => total + row.bytes, 0);
    const shares = relays.flatMap(({ peer, bytes }) => {
      let before = 0;
      return inside.map((row) => {
        const slice = { from: before / insideBytes, to: (before + row.bytes) / insideBytes };
        before += row.bytes;
        return { ...row, peer, bytes: partOf(bytes, slice) };
      });
    });
    return [...charged.filter((row) => !RELAY.test(row.program)), ...shares];
  });
}
