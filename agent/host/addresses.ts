// The addresses by which peers know this host, its containers and its guests, so that a sender can be named.
import { networkInterfaces } from "node:os";
import { formatIp, parseIp } from "../../base/ip.ts";
import { LIMITS } from "../../base/limits.ts";
import { liveCgroups, pace } from "../wan/processes.ts";
import { namespaceOf } from "../wan/socket-table.ts";
import { readText } from "./files.ts";

const SEARCH_EVERY_MS = 10_000;
/** A large tree is searched less often, so that searches take at most this share of the time. */
const SEARCH_SHARE = 0.002;
const NOT_A_PEER = ["loopback", "linkLocal", "unspecified"];

export function localAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((entries) => entries?.map((entry) => entry.address) ?? []);
}

/** Gives the host's own first. Its containers' are searched for in the background, so a new one's come a little later. */
export function watchAddresses(cgroupRoot: string | null, ofGuests: () => string[]): () => string[] {
  let known = usable(localAddresses());
  let dueMs = 0;
  async function search(): Promise<void> {
    const startMs = performance.now();
    dueMs = Number.POSITIVE_INFINITY;
    known = usable([...localAddresses(), ...(cgroupRoot ? await containerAddresses(cgroupRoot) : [])]);
    dueMs = startMs + Math.max(SEARCH_EVERY_MS, (performance.now() - startMs) / SEARCH_SHARE);
  }
  return () => {
    if (performance.now() >= dueMs) void search();
    const guests = ofGuests();
    return guests.length > 0 ? usable([...known, ...guests]) : known;
  };
}

function usable(texts: string[]): string[] {
  const ips = texts.flatMap((text) => parseIp(text) ?? []).filter((ip) => !NOT_A_PEER.includes(ip.range()));
  return [...new Set(ips.map(String))].slice(0, LIMITS.addressesPerHost);
}

async function containerAddresses(cgroupRoot: string): Promise<string[]> {
  const seen = new Set([undefined, namespaceOf(process.pid)]);
  const found: string[] = [];
  for (const { pids } of await liveCgroups(cgroupRoot)) {
    await pace();
    const [pid = 0] = pids;
    const namespace = namespaceOf(pid);
    if (seen.has(namespace)) continue;
    seen.add(namespace);
    const ipv4 = readText(`/proc/${pid}/net/fib_trie`)?.match(/[\d.]+(?=\n\s+\/32 host LOCAL)/g) ?? [];
    const ipv6 = readText(`/proc/${pid}/net/if_inet6`)?.match(/^[\da-f]{32}/gm) ?? [];
    found.push(...ipv4, ...ipv6.map((hex) => formatIp(Buffer.from(hex, "hex"))));
  }
  return found;
}
