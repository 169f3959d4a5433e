import { LIMITS } from "../../base/limits.ts";
import { type FarEnd, MAX_FAR_ENDS } from "../../events/log/episode.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import type { Presence } from "../agents/presence.ts";

/** The first senders that record in another rack, beside those that were asked before. */
export function farEndsAmong(
  senders: FarEnd[],
  rack: string,
  { hosts }: LogState,
  presence: Presence,
  asked: { host: string }[] = [],
): FarEnd[] {
  const taken = new Set(asked.map(({ host }) => host));
  const isNew = (host: string): boolean => !taken.has(host) && Boolean(taken.add(host));
  return senders
    .filter(({ host }) => (hosts.get(host)?.rack ?? rack) !== rack && presence.isRecording(host) && isNew(host))
    .slice(0, MAX_FAR_ENDS - asked.length);
}

/** A host that has changed racks may be both a capture's own and in another rack. It is never its far end. */
export function outside(hosts: string[], senders: FarEnd[]): FarEnd[] {
  const own = new Set(hosts);
  return senders.filter(({ host }) => !own.has(host));
}

/**
 * The rack's addresses that a sender is asked about, its receiver's first. Each host has all of its own there or none,
 * since a task that seemed to have no rival might otherwise be named wrongly.
 */
export function peersFor({ receiver }: FarEnd, rack: string, { racks }: LogState, { addresses }: Presence): string[] {
  const peers = new Set<string>();
  for (const host of new Set([receiver, ...(racks.get(rack) ?? [])])) {
    // The sender may have containers of its own at an address that several hosts have.
    const own = addresses.addressesOf(host).filter((address) => !addresses.isShared(address));
    if (peers.size + own.length <= LIMITS.hostsPerRack) for (const address of own) peers.add(address);
  }
  return [...peers];
}
