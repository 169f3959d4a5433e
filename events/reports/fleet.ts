import { z } from "zod";
import { Id, Name, Text, TimeUs } from "../../base/names.ts";
import { Recorded } from "./recorded.ts";

export const FLEET_LIMITS = {
  /** The workloads of one capture whose bursts are tallied. */
  digestWorkloads: 8,
  /** The workloads of one capture, and its tasks, by whose names it can be found. */
  indexedNames: 64,
  racks: 20_000,
  workloads: 2000,
  trendPoints: 24,
} as const;

const amount = z.number().nonnegative();

/** Counts on a logarithmic scale, as [bin, count, bin, count, ...]. Two merge by adding their counts. */
export const PackedHistogram = z.array(z.int());
export type PackedHistogram = z.infer<typeof PackedHistogram>;

/** `contended` is out of `timed`, the bursts on hosts with a clock bound; `lossy` is out of `checked`, those with TCP. */
const BurstTally = z.object({
  count: amount,
  bytes: amount,
  timed: amount,
  contended: amount,
  checked: amount,
  lossy: amount,
  /** The time that the ports with these bursts were watched for. */
  portSeconds: amount,
  lengthUs: PackedHistogram,
  volumeBytes: PackedHistogram,
});
export type BurstTally = z.infer<typeof BurstTally>;

/** All that fleet statistics need of one report, in a few KB at most. */
export const ReportDigest = z.object({
  rack: Name,
  startUs: TimeUs,
  simulated: z.boolean(),
  /** Those that were sampled. */
  hosts: amount,
  /** `ports` are those that count toward it, on the switch that has the most. */
  contention: z.object({ mean: amount, p90: amount, max: amount, ports: amount }).nullable(),
  /** The workload on the most hosts, leaving out daemons that move next to nothing. */
  topWorkload: z.object({ workload: Text, hosts: amount }).nullable(),
  bursts: BurstTally,
  lostPackets: amount.nullable().optional(),
  /** Bursts a second, for each port that had any. */
  burstsPerSecond: PackedHistogram,
  workloads: z
    .array(z.object({ workload: Text, blamed: z.boolean(), bursts: BurstTally }))
    .max(FLEET_LIMITS.digestWorkloads),
});
export type ReportDigest = z.infer<typeof ReportDigest>;

const Quantiles = z.object({ p50: amount, p75: amount, p90: amount, p99: amount, max: amount }).nullable();
export type Quantiles = z.infer<typeof Quantiles>;

const BurstFigures = z.object({
  count: amount,
  bytes: amount,
  contendedShare: amount.nullable(),
  lossyShare: amount.nullable(),
  /** The mean, on a port that had any. */
  perSecond: amount.nullable(),
  lengthUs: Quantiles,
  volumeBytes: Quantiles,
});
export type BurstFigures = z.infer<typeof BurstFigures>;

/** The finding against a workload under which the most packets were lost. */
const Accusation = z.object({ rack: Name, captureId: Id, kind: z.string() });

// The first release's answers lack every field that is optional here.
export const FleetRack = z.object({
  rack: Name,
  captures: amount,
  /** The newest capture that sampled a host. The next four fields are of that capture. */
  newestCaptureId: Id.optional(),
  /** Those that were sampled, with a link that was up. */
  hosts: amount,
  expectedHosts: amount.optional(),
  /** Ports whose link was down. */
  linksDown: amount.optional(),
  /** Ports whose clock had no bound, and which are therefore left out of contention. */
  untimedPorts: amount.optional(),
  /** The capture that lost the most, or else the most contended. */
  worstCaptureId: Id.optional(),
  /** The workload whose findings cost the most packets, or else the one with the most findings. */
  blamed: Accusation.extend({ workload: Text, captures: amount }).nullable().optional(),
  /** Means over its captures, but for `max`. `portShare` is the mean as a share of the ports. */
  contention: z.object({ mean: amount, p90: amount, max: amount, portShare: amount }).nullable(),
  highlyContended: z.boolean().nullable(),
  /** In its newest capture that names one. */
  topWorkload: z.object({ workload: Text, hostShare: amount }).nullable(),
  bursts: BurstFigures,
  /** In bursts and outside them. Null where none of its captures counted loss. */
  lostPackets: amount.nullable().optional(),
  /** False where that is a lower bound, as when a capture missed a host. */
  lossExact: z.boolean().optional(),
  /** Oldest first. Over a long range, a point stands for all the captures in a stretch of time. */
  trend: z.array(
    z.object({ start: z.string(), captures: amount, contention: amount.nullable(), lossyShare: amount.nullable() }),
  ),
});
export type FleetRack = z.infer<typeof FleetRack>;

export const FleetSummary = z.object({
  schemaVersion: z.literal(1),
  /** Some of the captures were simulated. */
  simulated: z.boolean(),
  captures: amount,
  /** The starts of the oldest and the newest capture, in RFC 3339 UTC. */
  from: z.string().nullable(),
  to: z.string().nullable(),
  /** Of each rack's mean. */
  contention: Quantiles,
  /** How many racks have a mean below each bound, and not below the bound before. The last bound is null. */
  contentionHistogram: z.array(z.object({ below: amount.nullable(), racks: amount })),
  /** `share` is of the racks whose contention is known. `portShare` and `p90` are the thresholds. */
  highlyContended: z.object({ racks: amount, share: amount.nullable(), portShare: amount, p90: amount }),
  /** Of each rack's `topWorkload.hostShare`. */
  topWorkloadShare: Quantiles,
  bursts: BurstFigures,
  lostPackets: amount.nullable().optional(),
  burstsPerSecond: Quantiles,
  /** The highly contended racks beside the rest, because more contention need not mean more loss. */
  classes: z.record(
    z.enum(["highlyContended", "others"]),
    z.object({ racks: amount, topWorkloadShare: Quantiles, bursts: BurstFigures }),
  ),
  /** Most contended first. */
  racks: z.array(FleetRack),
  /** The racks that lost packets, largest share of lossy bursts first, and then most packets. */
  lossiestRacks: z.array(Name),
  /** The blamed first, and then by lossy and by contended bursts. */
  workloads: z.array(
    z.object({
      workload: Text,
      captures: amount,
      /** The captures with a finding against it. */
      blamed: amount,
      evidence: Accusation.nullable().optional(),
      bursts: BurstFigures,
    }),
  ),
  /** Triggered captures and looks back. They were picked for their trouble, so they count only as evidence. */
  pickedCaptures: amount.optional(),
  /** Counts over all the time that was recorded, and not only in captures. Absent where nothing was. */
  recorded: Recorded.optional(),
  /** Why there is no `recorded` though there may be summaries, as during a rebuild. */
  recordedUnknown: z.string().optional(),
  /** Captures that sampled no host. They are in no other figure. */
  failedCaptures: amount,
  /** The racks whose newest capture failed, by name. Both lists are cut like the others. */
  unsampledRacks: z.object({
    count: amount,
    names: z.array(Name),
    racks: z.array(z.object({ rack: Name, captureId: Id, reason: z.string() })).optional(),
  }),
  /** Captures left out because there were too many racks. */
  capturesLeftOut: amount,
});
export type FleetSummary = z.infer<typeof FleetSummary>;
