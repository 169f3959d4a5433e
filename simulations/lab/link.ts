import type { Namespace } from "./namespace.ts";

/**
 * A whole 64 KB offload packet would take 2.6 ms at 200 Mbit/s, and arrive as one. This keeps a packet to a third of
 * a 1 ms bucket, as it would be at a real link's speed.
 */
const GSO_MAX_BYTES = 8000;
/** Two such packets, so that a late timer costs the port no throughput. */
const TOKEN_BUCKET_BYTES = 16_000;

/** A network device in a namespace. */
export interface Device {
  namespace: Namespace;
  name: string;
}

export interface LinkEnd extends Device {
  /** With their prefix lengths. */
  addresses?: string[];
  /** The bridge, in the same namespace, that this end is a port of. */
  bridge?: string;
}

export interface Shape {
  bitsPerSecond: number;
  /** What does not fit is dropped. */
  queueBytes: number;
}

export interface QueueCounters {
  /** Wire bytes. */
  sentBytes: number;
  droppedPackets: number;
  queuedBytes: number;
}

/** A bridge that floods multicast, as a switch does with no querier. */
export function addBridge(namespace: Namespace, name: string, addresses: string[] = []): void {
  namespace.ip(`link add ${name} type bridge mcast_snooping 0`, ...bringUp({ namespace, name, addresses }));
}

/** A veth pair, made in place, so that the machine's own namespace never sees it. */
export function addLink(a: LinkEnd, b: LinkEnd): void {
  a.namespace.ip(`link add ${a.name} type veth peer name ${b.name} netns ${b.namespace.netns}`, ...bringUp(a));
  b.namespace.ip(...bringUp(b));
}

/** Limits what leaves a device. */
export function shape(device: Device, { bitsPerSecond, queueBytes }: Shape): void {
  device.namespace.tc(
    `qdisc replace dev ${device.name} root tbf rate ${bitsPerSecond}bit burst ${TOKEN_BUCKET_BYTES} limit ${queueBytes}`,
  );
}

/** The kernel's own count for a shaped device, from `tc -s qdisc`. */
export function queueCounters(device: Device): QueueCounters {
  const shown = device.namespace.run(["tc", "-s", "-j", "qdisc", "show", "dev", device.name, "root"]);
  const [{ bytes, drops, backlog }]: [{ bytes: number; drops: number; backlog: number }] = JSON.parse(shown);
  return { sentBytes: bytes, droppedPackets: drops, queuedBytes: backlog };
}

function bringUp({ name, addresses = [], bridge }: LinkEnd): string[] {
  return [
    ...addresses.map((address) => `address add ${address} dev ${name}`),
    `link set ${name} gso_max_size ${GSO_MAX_BYTES} ${bridge ? `master ${bridge} ` : ""}up`,
  ];
}
