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

/** `address/length`, IPv4 or IPv6, with the longest match deciding. */
export interface PrefixRule {
  prefix: string;
  matches: boolean;
}

export interface KernelWindow {
  /** On CLOCK_MONOTONIC, as `process.hrtime.bigint()` reads it. */
  startNs: bigint;
  intervalUs: number;
  buckets: number;
  /** The peers that are reached through a sampled port. Socket traffic with any other is charged to nobody. */
  peers: PrefixRule[];
  /** The peers in another site, or null where sites are not configured. */
  crossSite: PrefixRule[] | null;
}

export interface PortReading {
  interface: string;
  /** It was removed during the window, so its series mean nothing. */
  vanished: boolean;
  sawIngressTcp: boolean;
  ingressBytes: Uint32Array;
  egressBytes: Uint32Array;
  ingressEcnBytes: Uint32Array;
  ingressRetransmitBytes: Uint32Array;
  egressRetransmitBytes: Uint32Array;
  ingressCrossSiteBytes: Uint32Array;
  egressCrossSiteBytes: Uint32Array;
  /** How many of the sketch's 128 bits are set in each bucket, over all CPUs. */
  flowBits: Uint8Array;
}

export const KERNEL_SERVICES = ["nfs", "smb", "ceph", "iscsi"] as const;

export type Owner =
  /** `ancestorIds` is nearest first, for naming a cgroup that is gone. `uid` owned the first socket seen. */
  | { kind: "cgroup"; cgroupId: bigint; ancestorIds: bigint[]; uid: number }
  | { kind: "kernel"; service: (typeof KERNEL_SERVICES)[number] }
  /** All that found no free slot. */
  | { kind: "overflow" };

/** In wire bytes, like the ports' counters. */
export interface OwnerReading {
  owner: Owner;
  ingress: Uint32Array;
  egressBytes: number;
}

export interface WindowReading {
  ports: PortReading[];
  /** Null without a cgroup root. */
  owners: OwnerReading[] | null;
}

/** Programs are loaded once, and attached only from `arm` to `collect`. Calls throw KernelError. */
export interface Sampler {
  /** Clears the maps and attaches. The kernel then opens and closes the window by itself. */
  arm(window: KernelWindow): void;
  /** Detaches, and reads the window. */
  collect(): WindowReading;
  /** Detaches, and reads nothing. */
  disarm(): void;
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
