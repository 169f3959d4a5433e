/** `code` is one of: no-addon, no-privileges, kernel-too-old, no-interface, attach-failed, load-failed, bad-prefix. */
export class KernelError extends Error {
  override readonly name: string = "KernelError";
  readonly code: string;
  readonly remedy: string;

  constructor(code: string, message: string, remedy: string) {
    super(message);
    this.code = code;
    this.remedy = remedy;
  }
}

export interface SamplerOptions {
  /** The ports: a bond's members, not the bond. */
  interfaces: string[];
  /** The cgroup v2 folder whose sockets are attributed, or null for no attribution. */
  cgroupRoot: string | null;
}

export interface Devices {
  interfaces: string[];
  /** WireGuard devices, whose flows are charged to the ports that carry them. The first 8 are followed. */
  tunnels?: string[];
}

/** A tap or a macvtap: the host's end of a virtual machine's NIC. */
export interface TapDevice {
  name: string;
  ifindex: number;
  isMacvtap: boolean;
}

/** The process that has a tap open. */
export interface TapHolder {
  pid: number;
  uid: number;
  cgroupId: bigint;
  thread: string;
  /** On CLOCK_BOOTTIME. */
  startedMs: number;
}

export interface Tap extends TapDevice {
  /** With none, the guest's traffic goes to the cgroup that opened the tap, once the guest has sent a packet. */
  holder: TapHolder | null;
}

export interface TapState extends Tap {
  isFollowed: boolean;
  /** Why it could not be followed, the last time that was tried. */
  refusal: KernelError | null;
  /** The latest that its guest has sent from, since it has been followed. */
  addresses: string[];
}

export interface RemoteSite {
  /** Null for the host's own site, whose prefixes take part in the longest match and are not counted. */
  name: string | null;
  prefixes: string[];
}

export interface KernelWindow {
  /** On CLOCK_MONOTONIC, as `process.hrtime.bigint()` reads it. */
  startNs: bigint;
  intervalUs: number;
  buckets: number;
}

export interface PortReading {
  interface: string;
  /** It was removed during the window, so its series mean nothing. */
  vanished: boolean;
  sawIngressTcp: boolean;
  /** The counters of `struct bucket`, by their names in camel case. */
  series: Record<string, Uint32Array>;
  /** How many of the sketch's 128 bits are set in each bucket, over all CPUs. */
  flowBits: Uint8Array;
}

export const KERNEL_SERVICES = ["nfs", "smb", "ceph", "iscsi"] as const;

export type Owner =
  /** `ancestorIds` is nearest first, for naming a cgroup that is gone. `uid` owned the first socket seen. */
  | { kind: "cgroup"; cgroupId: bigint; ancestorIds: bigint[]; uid: number }
  /** `uid` is the user for whom it worked, where that is all that is known. */
  | { kind: "kernel"; service: (typeof KERNEL_SERVICES)[number]; uid?: number }
  /** All that found no room in a table. */
  | { kind: "overflow" };

/**
 * Buckets and amounts in turn. The pairs come in any order, and several may name one bucket. An amount may be negative,
 * and takes back part of another.
 */
export type Counts = number[];

export const COUNT_NAMES = ["ingress", "egress", "resent", "resentPackets"] as const;
export type CountName = (typeof COUNT_NAMES)[number];

/** What one owner exchanged with one peer over one port, in wire bytes. */
export interface Exchange {
  /** The same for one owner, port and peer in every reading. */
  key: string;
  /** Null where no socket was found for it. */
  owner: Owner | null;
  interface: string;
  /** Null for the peers that found no room in a table. */
  peer: string | null;
  ingress: Counts;
  egress: Counts;
  /** The part of `egress` that was sent again. */
  resent: Counts;
  resentPackets: Counts;
  /** How many of its flows were seen to number their IPv4 packets in order. */
  numberedFlows: number;
  /** Some flow's IDs cannot show all of its loss. */
  unsure: boolean;
}

export function emptyExchange({
  key,
  owner,
  interface: port,
  peer,
}: Pick<Exchange, "key" | "owner" | "interface" | "peer">): Exchange {
  return {
    key,
    owner,
    interface: port,
    peer,
    ingress: [],
    egress: [],
    resent: [],
    resentPackets: [],
    numberedFlows: 0,
    unsure: false,
  };
}

/** A TCP packet that came in and was not the one due: by its sequence, its IPv4 ID, or both. */
export interface Sign {
  /** The same for all signs of a flow. */
  flow: number;
  exchange: Exchange;
  /** From the start of the window or the recording: this packet, and the flow's one before. */
  atUs: number;
  previousUs: number;
  sequence: number;
  /** How far its sequence lies above the highest so far. It is negative for one that comes late or again. */
  ahead: number;
  payloadBytes: number;
  segments: number;
  /** Null where the flow's IDs are not followed. `gap` is how many were skipped, or is negative for a late packet. */
  id: { value: number; gap: number } | null;
  /** The sender's TCP timestamp, or 0. */
  timestamp: number;
  /** What is left of its time to live. */
  hops: number;
  /** The flow's packets before it. */
  arrived: number;
}

export interface WindowReading {
  ports: PortReading[];
  exchanges: Exchange[];
  /** In the order in which they were left. */
  signs: Sign[];
  /** False where some signs found no room. */
  signsWhole: boolean;
  /** When it was read, from the window's start. */
  readUs: number;
  /** Sites were configured throughout, so the cross-site series mean something. */
  knowsSites: boolean;
}

/** A stretch of a recording. Its buckets are 1 ms long, and ticks count them from the recording's start. */
export interface RecordedReading extends Omit<WindowReading, "readUs"> {
  tick: number;
  buckets: number;
  /** On CLOCK_MONOTONIC. */
  startNs: bigint;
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
  /** Null for the peers that found no room in a table. */
  peer: string | null;
  /** What its sockets exchanged, whether or not that crossed a port. It is counted only on a host with a relay. */
  offered: boolean;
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

/** Programs are loaded once, and attached only while a window is armed or the ledger counts. Calls throw KernelError. */
export interface Sampler {
  /** Applies from the next window on, and to the ledger at once. */
  setDevices(devices: Devices): void;
  /** They are followed, one after another, while anything else is attached and sockets are attributed. */
  setTaps(taps: Tap[]): void;
  /** Those that were set, but for any that is sampled as a port. */
  taps(): TapState[];
  /** A window is armed, a recording runs or the ledger counts. */
  isAttached(): boolean;
  /** At most 255, and none while this host is in no site. */
  setSites(sites: RemoteSite[]): void;
  /**
   * Clears the maps and attaches. The kernel then opens and closes the window by itself. Beside a recording, that takes
   * a second set of programs, which is loaded here.
   */
  arm(window: KernelWindow): void;
  /** Ends the window, and reads it. */
  collect(): WindowReading;
  /** Starts a window with no end, whose buckets are a ring. `startNs` must have passed. False while a window is armed. */
  record(startNs: bigint): boolean;
  /**
   * What was recorded up to the call before this one. Ticks that it skips were not counted, because it was not called
   * for several seconds. `shiftNs` moves the edges of the buckets that follow.
   */
  drainRecording(shiftNs: bigint): RecordedReading[];
  stopRecording(): void;
  /** Ends the window, and reads nothing. */
  disarm(): void;
  /** Starts or stops the ledger's counting. A port that is absent is left out, until `setDevices` is called again. */
  keepLedger(on: boolean): void;
  /** Says whether a relay in user space may be running. The programs notice only those that start later. */
  expectRelays(on: boolean): void;
  /** What the ledger has counted since the last call. */
  drain(): LedgerReading;
  close(): void;
}

export interface KernelClocks {
  /** Read back to back. */
  realtimeNs: bigint;
  monotonicNs: bigint;
  /** CLOCK_MONOTONIC_RAW, which no time daemon slews. */
  rawNs: bigint;
  /** From adjtimex. */
  synchronised: boolean;
  maxErrorUs: number;
  estimatedErrorUs: number;
}

/** Whether this process can sample here. The error's code tells a missing addon from a refusal by the kernel. */
export type KernelProbe = { usable: true; hook: "tcx" | "clsact" } | { usable: false; error: KernelError };
