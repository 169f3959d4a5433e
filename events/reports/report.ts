// What was not measured is null, never 0.
import { z } from "zod";
import { Id, Name, Text } from "../../base/names.ts";
import { ClockReading, NicCounters, Origin, PortLoss } from "../samples/sample-set.ts";
import { COUNTERS, SERIES } from "../samples/series.ts";
import { Cause } from "./cause.ts";
import { RdmaPort, RdmaSummary } from "./rdma.ts";
import { Remedy } from "./remedy.ts";
import { SwitchSide } from "./switch-counts.ts";

const amount = z.number().nonnegative();
const series = z.array(amount);

function keyed<Key extends string, Value extends z.ZodType>(
  keys: Key[],
  value: Value,
): z.ZodObject<Record<Key, Value>> {
  return z.object(Object.fromEntries(keys.map((key) => [key, value])) as Record<Key, Value>);
}

/** A series that has no place of its own. Each of its values covers `step` buckets, or 1. */
const Counter = z.object({ total: amount.nullable(), step: z.int().positive().optional() });

export const ReportStatus = z.enum(["complete", "partial", "failed"]);
export type ReportStatus = z.infer<typeof ReportStatus>;

/** The other end. `address` is `other` for the peers that did not fit a table, and the rest is null where unknown. */
export const Peer = z.object({
  address: z.string(),
  host: Name.nullable(),
  rack: Name.nullable(),
  site: Name.nullable(),
  task: Text.nullable(),
});
export type Peer = z.infer<typeof Peer>;

/** Largest first. */
const Senders = z.array(Peer.extend({ bytes: amount }));

/** TCP packets that were sent to the port and never came. Unless it is `exact`, `packets` is a lower bound. */
const Loss = PortLoss.extend({
  packets: amount,
  /** Those that lost the most. */
  tasks: z.array(z.object({ task: Text, packets: amount })),
});

// The first release's reports lack every field that is optional and nullable here.
const PortSummary = z.object({
  host: Name,
  /** Null for a host that is expected in the rack but has never had an agent. */
  interface: Name.nullable(),
  switch: Name.nullable(),
  /** The switch's own name for its end of the link, where LLDP gave it. */
  switchPort: Name.optional(),
  status: z.enum(["sampled", "refused", "missing"]),
  reasonCode: z.string().optional(),
  reason: Text.optional(),
  linkBitsPerSecond: amount.nullable(),
  /** The bound that contention uses. A port with none keeps its bursts, and is left out of contention. */
  clockErrorUs: amount.nullable(),
  clock: ClockReading.nullable(),
  /** The sum of `nic`. */
  nicDrops: amount.nullable(),
  nic: NicCounters.nullable(),
  /** The link was down for some or all of the window, so its silence is not idleness. */
  linkDown: z.literal(true).optional(),
  totals: keyed(COUNTERS, amount.nullable()),
  /** By name. New names may appear. */
  counters: z.record(z.string(), Counter).optional(),
  burstCount: amount.nullable(),
  /** Null where no TCP arrived, or the sample set does not count loss. */
  loss: Loss.nullable().optional(),
  /** `retransmits` where the sample set does not count loss, so that a retransmit makes a burst lossy. */
  lossRule: z.string().optional(),
  /** What the switch counted on its end of the link, where it is polled. */
  switchSide: SwitchSide.optional(),
});

export const ReportPort = PortSummary.extend({
  series: keyed(SERIES, series.nullable()).optional(),
  loss: Loss.extend({ series: series.optional() }).nullable().optional(),
  counters: z.record(z.string(), Counter.extend({ series: series.optional() })).optional(),
});
export type ReportPort = z.infer<typeof ReportPort>;

export const Burst = z.object({
  host: Name,
  interface: Name,
  startBucket: z.int(),
  lengthBuckets: z.int(),
  bytes: amount,
  peakBytes: amount,
  /** Null on a host whose clock has no bound. */
  maxContention: z.int().nullable(),
  maxFlows: amount.nullable(),
  /** The sketch was full, so `maxFlows` is a lower bound. */
  flowsSaturated: z.boolean(),
  /** Packets were lost in it. Null where that was not measured, or no TCP arrived. */
  lossy: z.boolean().nullable(),
  lostPackets: amount.nullable().optional(),
  /** Received during the burst or the repair window after it. */
  retransmitBytes: amount.nullable(),
  ecnBytes: amount.nullable(),
  /** Largest first. */
  tasks: z.array(z.object({ task: Text, bytes: amount })),
  senders: Senders.optional(),
});
export type Burst = z.infer<typeof Burst>;

export function isContended(burst: Burst): boolean {
  return (burst.maxContention ?? 0) >= 2;
}

const ContentionSummary = z.object({
  mean: amount.nullable(),
  p90: amount.nullable(),
  max: amount.nullable(),
  certain: z.object({ mean: amount.nullable(), max: amount.nullable() }),
});

const TaskSummary = z.object({
  task: Text,
  workload: Text,
  user: Text.nullable(),
  /** What its scheduler lists it as, where that is not its id: 2_0 for an element of a Slurm array. */
  alias: Text.optional(),
  hosts: z.array(Name),
  ingressBytes: amount,
  egressBytes: amount.nullable(),
  burstBytes: amount,
  /** Its bytes in contended bursts. Null where none of its hosts has a clock bound. */
  contendedBytes: amount.nullable(),
  /** On their way to it. Null where none of its hosts counted loss. */
  lostPackets: amount.nullable().optional(),
  /** False where `lostPackets` is a lower bound. */
  lossExact: z.boolean().optional(),
  /** The part of `egressBytes` that it sent again. */
  resentBytes: amount.nullable().optional(),
  /** The sources of the NFS mounts that it read or wrote, or of the first few: `files:/home`. */
  mounts: z.array(Text).optional(),
  /** Those with the most loss, and then the most bytes. */
  peers: z.array(Peer.extend({ ingressBytes: amount, egressBytes: amount, lostPackets: amount.nullable() })).optional(),
});

export const ReportTask = TaskSummary.extend({
  /** Ingress bytes in each bucket, on each of `hosts`. */
  series: z.array(z.object({ host: Name, ingressBytes: series })).optional(),
});
export type ReportTask = z.infer<typeof ReportTask>;

export const Finding = z.object({
  /** New kinds may appear. */
  kind: z.string(),
  severity: z.enum(["info", "warning", "critical"]),
  /** `overlap` rests on timing alone; `confirmed` also on ECN marks, loss or counters. */
  strength: z.enum(["overlap", "confirmed"]),
  message: z.string(),
  nextStep: z.string(),
  hosts: z.array(Name),
  /** Workloads. */
  culprit: Text.optional(),
  victim: Text.optional(),
  /** The workloads that lost the most packets on `hosts`. */
  victims: z.array(z.object({ workload: Text, lostPackets: amount })).optional(),
  /** Of an incast. */
  senders: Senders.optional(),
  evidence: z.record(z.string(), z.union([z.number(), z.string(), z.boolean(), z.null()])),
  /** Absent where nothing was lost, or the evidence is too thin. */
  remedy: Remedy.optional(),
});
export type Finding = z.infer<typeof Finding>;

/** The report without its bursts and series: small enough for an event. */
export const ReportSummary = z.object({
  schemaVersion: z.literal(1),
  captureId: Id,
  revision: z.int().positive(),
  rack: Name,
  status: ReportStatus,
  origin: Origin,
  /** Absent in a report made from files, or by the first release. */
  cause: Cause.optional(),
  /** RFC 3339 UTC, to the microsecond. */
  start: z.string(),
  intervalUs: z.int(),
  buckets: z.int(),
  /** How long after a burst a retransmit still counts as its own. */
  repairWindowUs: z.int(),
  ports: z.array(PortSummary),
  /** Absent where no host told of any. */
  rdma: z.array(RdmaSummary).optional(),
  burstCounts: z.object({ all: amount, contended: amount.nullable(), lossy: amount.nullable() }),
  contention: ContentionSummary,
  /** Largest `contendedBytes` first. */
  tasks: z.array(TaskSummary),
  findings: z.array(Finding),
  /** The lists that were cut short to fit an event. */
  shortened: z.array(z.string()).optional(),
});
export type ReportSummary = z.infer<typeof ReportSummary>;

export const Report = ReportSummary.extend({
  ports: z.array(ReportPort),
  rdma: z.array(RdmaPort).optional(),
  bursts: z.array(Burst),
  contention: ContentionSummary.extend({ series: series.optional() }),
  tasks: z.array(ReportTask),
  /** There is no detail: `bursts` is empty and there are no series. Unless a field below says why, the samples expired. */
  samplesExpired: z.literal(true).optional(),
  /** The rack has too many hosts for its detail to be kept. */
  tooLarge: z.literal(true).optional(),
  /** Why a sample set that the report was made from cannot be read now, as after a rollback. */
  unreadable: z.string().optional(),
});
export type Report = z.infer<typeof Report>;

export function summarise(report: Report): ReportSummary {
  return ReportSummary.parse(report);
}

export function withoutSeries(report: Report): Report {
  const drop = <T extends { series?: unknown }>({ series: _, ...rest }: T): Omit<T, "series"> => rest;
  return {
    ...report,
    ports: report.ports.map((port) => PortSummary.parse(port)),
    ...(report.rdma && { rdma: report.rdma.map((port) => RdmaSummary.parse(port)) }),
    contention: drop(report.contention),
    tasks: report.tasks.map(drop),
  };
}
