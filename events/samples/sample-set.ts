import { z } from "zod";
import { LIMITS } from "../../base/limits.ts";
import { Id, Name, Text } from "../../base/names.ts";
import { Window } from "./window.ts";

export const COUNTERS = [
  "ingressBytes",
  "egressBytes",
  "ingressEcnBytes",
  "ingressRetransmitBytes",
  "egressRetransmitBytes",
  "ingressCrossSiteBytes",
  "egressCrossSiteBytes",
] as const;

export const SERIES = [...COUNTERS, "flows"] as const;
export type SeriesName = (typeof SERIES)[number];

/** What a full 128-bit flow sketch reads as: this many flows or more. One clear bit reads as 621. */
export const FLOWS_SATURATED = 710;

export const Port = z.object({ interface: Name, switch: Name, linkBitsPerSecond: z.number().positive() });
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

export const PortHead = Port.extend({
  nic: NicCounters.nullable(),
  /** False where no TCP arrived, so that loss could not have shown. */
  sawTcp: z.boolean(),
  /** The link was down for some or all of the window. */
  linkDown: z.literal(true).optional(),
  /** Set where this port alone was lost, as when it vanished in the window. It then has no series. */
  failure: Reason.optional(),
});

export const TaskHead = z.object({
  task: Text,
  workload: Text,
  user: Text.nullable(),
  egressBytes: z.number().nonnegative(),
});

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
});
export type SampleHead = z.infer<typeof SampleHead>;

/** A series that was not measured is absent. `flows` holds rounded estimates. */
export type PortSamples = z.infer<typeof PortHead> & { series: Partial<Record<SeriesName, Uint32Array>> };

/** A burst belongs to those who receive it, so only ingress is kept bucket by bucket. Both are wire bytes. */
export type TaskSamples = z.infer<typeof TaskHead> & { ingress: Uint32Array };

/** One host's window. Every array has `buckets` entries. */
export type SampleSet = Omit<SampleHead, "ports" | "tasks"> & { ports: PortSamples[]; tasks: TaskSamples[] | null };
