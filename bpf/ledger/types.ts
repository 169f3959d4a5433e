import type { KERNEL_SERVICES, PrefixRule } from "../types.ts";

export interface RemoteSite {
  /** Null for the host's own site, whose prefixes take part in the longest match and are not counted. */
  name: string | null;
  prefixes: string[];
}

export interface LedgerSetup {
  /** The ports: a bond's members, not the bond. */
  interfaces: string[];
  /** At most 255. */
  sites: RemoteSite[];
  /** The peers that are reached through those ports. Socket traffic with any other is charged to nobody. */
  peers: PrefixRule[];
}

/** Enough to find a socket in /proc/net. */
export interface SocketAddress {
  /** The kernel never gives it to another socket. */
  cookie: bigint;
  protocol: number;
  localPort: number;
  /** 0 for a listener, or a socket that is not connected. */
  remotePort: number;
  /** The last 32 bits of the peer's address, as /proc/net prints them. */
  peerWord: number;
  /** 0 at first, 1 once it has carried 32 KiB, and 2 from 16 MiB. */
  weight: number;
}

export interface SocketOwner {
  kind: "socket";
  cgroupId: bigint;
  /** Nearest first, for naming a cgroup that is gone. */
  ancestorIds: bigint[];
  uid: number;
  /** The creating thread's name. Empty for a socket that is older than the ledger, or the kernel's own. */
  thread: string;
  /** In the first pid namespace. 0 where it is unknown, or the table was too full to tell processes apart. */
  pid: number;
  /** On CLOCK_BOOTTIME: a process that started later has only reused the pid. */
  createdMs: number;
  /** Tells network namespaces apart. 0 where it is unknown. */
  netns: number;
  /** Where these are the bytes of one socket, whose holder may not be its creator. */
  socket: SocketAddress | null;
}

export type LedgerOwner =
  | SocketOwner
  | { kind: "kernel"; service: (typeof KERNEL_SERVICES)[number] }
  /** All that found no free slot. */
  | { kind: "overflow" };

/** In wire bytes. */
export interface SiteBytes {
  site: string;
  ingressBytes: number;
  egressBytes: number;
}

export interface OwnerCount extends SiteBytes {
  owner: LedgerOwner;
}

export interface PortCount extends SiteBytes {
  ingressPackets: number;
  egressPackets: number;
}

/** An owner or a site may appear more than once. */
export interface LedgerReading {
  owners: OwnerCount[];
  ports: PortCount[];
}

/** Calls throw KernelError. */
export interface KernelLedger {
  /** Starts counting, or takes up a change with no pause. An interface that is absent now is left out. */
  configure(setup: LedgerSetup): void;
  /** What was counted since the last call. Each call frees every slot. */
  drain(): LedgerReading;
  close(): void;
}
