import { z } from "zod";
import { LIMITS } from "../../base/limits.ts";
import { Id, Name, Text } from "../../base/names.ts";
import { RdmaHead, type RdmaSamples } from "./rdma.ts";
import { RDMA_LIMITS } from "./rdma-counters.ts";
import type { SeriesName } from "./series.ts";
import type { Sparse } from "./sparse.ts";
import { Window } from "./window.ts";

/** What a full 128-bit flow sketch reads as: this many flows or more. One clear bit reads as 621. */
export const FLOWS_SATURATED = 710;

export const Port = z.object({
  interface: Name,
  switch: Name,
  /** The switch's own name for its end of the link, where LLDP gave it. */
  switchPort: Name.optional(),
  linkBitsPerSecond: z.number().positive(),
});
export type Port = z.infer<typeof Port>;

/** Why a host or a port was not sampled. Codes are kebab-case, and new ones may appear. */
export const Reason = z.object({ reasonCode: z.string().min(1).max(64), reason: Text });
export type Reason = z.infer<typeof Reason>;

export const ClockReading = z.object({
  /** `stated` is --clock-error; `aligned` is data that its makers aligned. */
  source: z.enum(["chrony", "kernel", "stated", "aligned", "none"]),
  /** What the time daemon was doing. With anything but `synchronised`, a bound comes from age or from the kernel. */
  status: z.enum(["synchronised", "unsynchronised", "stale", "hung", "absent", "stepped"]),
  /** The correction that was applied to the start. Positive where the host's clock was slow. */
  offsetUs: z.number().nullable(),
  /** The bound on the corrected start's error against UTC. */
  errorUs: z.number().nonnegative().nullable(),
  /** The time server that the host follows, and the bound against that server alone. */
  server: z.object({ id: Name, errorUs: z.number().nonnegative() }).nullable(),
});
export type ClockReading = z.infer<typeof ClockReading>;

const count = z.number().nonnegative().nullable();
/** The NIC's own receive counters over the window. */
export const NicCounters = z.object({ dropped: count, missed: count, crcErrors: count });
export type NicCounters = z.infer<typeof NicCounters>;

export const Origin = z.enum(["measured", "simulated", "meta"]);
export type Origin = z.infer<typeof Origin>;

/** New kinds may appear. */
export type LossEvidence = "ip-id" | "sequence";

/** What a port's `lostPackets` rests on. Unless it is `exact`, the count is a lower bound. */
export const PortLoss = z.object({ exact: z.boolean(), evidence: z.array(z.string().max(32)).max(8) });
export type PortLoss = z.infer<typeof PortLoss>;

export const PortHead = Port.extend({
  nic: NicCounters.nullable(),
  /** False where no TCP arrived, so that loss could not have shown. */
  sawTcp: z.boolean(),
  /** The link was down for some or all of the window. */
  linkDown: z.literal(true).optional(),
  /** Set where this port alone was lost, as when it vanished in the window. It then has no series. */
  failure: Reason.optional(),
  /** Absent where loss was not measured. */
  loss: PortLoss.optional(),
});

/** Bounded, so that one host's figures cannot make a rack's sums infinite. */
const Bytes = z.number().nonnegative().max(Number.MAX_SAFE_INTEGER);

export const TaskHead = z.object({
  task: Text,
  workload: Text,
  user: Text.nullable(),
  /** What its scheduler lists it as, where that is not its id: 2_0 for an element of a Slurm array. */
  alias: Text.optional(),
  egressBytes: Bytes,
});

/** What one task exchanged with one peer over one port. */
export const ConversationHead = z.object({
  interface: Name,
  /** A task's name, `unattributed` or `other`. */
  task: Text,
  /** The peer's address, or `other`. */
  address: z.string().min(1).max(64),
  egressBytes: Bytes,
  /** The part of `egressBytes` that this host sent again. */
  resentBytes: Bytes,
  /** False where `lost` is a lower bound. */
  lossExact: z.boolean(),
  /** The sources of the NFS mounts that some of it was for: `files:/home`. */
  mounts: z.array(Text).max(LIMITS.mountsPerTask).optional(),
});

export const Addresses = z.array(z.string().max(45)).max(LIMITS.addressesPerHost);

/** All of a sample set but its arrays. */
export const SampleHead = Window.extend({
  captureId: Id,
  host: Name,
  rack: Name,
  origin: Origin,
  clock: ClockReading,
  ports: z.array(PortHead).min(1).max(LIMITS.portsPerHost),
  /** Null where attribution was not measured. Never holds `unattributed`, which the correlator works out. */
  tasks: z.array(TaskHead).max(LIMITS.tasksPerSampleSet).nullable(),
  /** The host's own, and its containers'. */
  addresses: Addresses.optional(),
  /** Absent where peers were not measured. */
  conversations: z.array(ConversationHead).max(LIMITS.conversationsPerSampleSet).optional(),
  /** A conversation with no `resentPackets` or `duplicates` had none. Otherwise they are unknown. */
  repeatsCounted: z.literal(true).optional(),
  /** Absent where the host has none, or its agent does not read them. */
  rdma: z.array(RdmaHead).max(RDMA_LIMITS.ports).optional(),
});
export type SampleHead = z.infer<typeof SampleHead>;

/** A series on a coarser grid: each value covers `step` buckets, and the last covers what is left. */
export interface Coarse {
  step: number;
  values: Uint32Array;
}

/** A series that was not measured is absent. One that cannot be read in every bucket is in `coarse`. */
export type PortSamples = z.infer<typeof PortHead> & {
  series: Partial<Record<SeriesName, Uint32Array>>;
  coarse?: Partial<Record<SeriesName, Coarse>>;
};

/** A burst belongs to those who receive it, so only ingress is kept bucket by bucket. Both are wire bytes. */
export type TaskSamples = z.infer<typeof TaskHead> & { ingress: Uint32Array };

/** `ingress` is in wire bytes. `lost` is in packets on their way in, in the bucket where the loss happened. */
export type Conversation = z.infer<typeof ConversationHead> & {
  ingress: Sparse;
  lost: Sparse;
  /** `egressBytes` by bucket. Absent where they are little more than acknowledgements. */
  egress?: Sparse;
  /** `resentBytes` by bucket. Only a sender's side has it, and a stretch that may still be cut. */
  resent?: Sparse;
  /** Packets of data that this host sent again. Less the receiver's `duplicates`, they are what was lost. */
  resentPackets?: Sparse;
  /** Packets that arrived with data that had all arrived before. */
  duplicates?: Sparse;
};

export const CONVERSATION_ARRAYS = ["ingress", "lost", "egress", "resent", "resentPackets", "duplicates"] as const;

/** One host's window. Every dense array has `buckets` entries. */
export type SampleSet = Omit<SampleHead, "ports" | "tasks" | "conversations" | "rdma"> & {
  ports: PortSamples[];
  tasks: TaskSamples[] | null;
  /** One for each port, task and peer. */
  conversations?: Conversation[];
  rdma?: RdmaSamples[];
};
