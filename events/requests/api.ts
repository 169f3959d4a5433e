// What clients ask of the leading coordinator.

import { z } from "zod";
import { Id, Name, Text, TimeUs } from "../../base/names.ts";
import { EpisodeCounts } from "../log/episode.ts";
import { LogEvent } from "../log/log.ts";
import { FleetSummary } from "../reports/fleet.ts";
import { PART_QUERY } from "../reports/picture.ts";
import { Report, ReportStatus } from "../reports/report.ts";
import { ClockReading, Port } from "../samples/sample-set.ts";
import { ANSWER_QUERIES } from "./answers.ts";
import { SweepProgress } from "./sweep.ts";

const Key = z.string().min(1).max(128);
const nothing = z.object({});
/** Who asks, for the log: as the HTTP API knows them, or as a NATS client calls itself. */
const asker = { by: Text.optional() };

export const CaptureRequest = z.object({
  /** Give either a rack, or a host whose rack is meant. */
  rack: Name.optional(),
  host: Name.optional(),
  /** As soon as the rack is free, by default. It may be past where the rack records. */
  startUs: TimeUs.optional(),
  intervalUs: z.number().optional(),
  buckets: z.number().optional(),
  /** A repeated request with the same key gives the same capture. */
  key: Key.optional(),
});
export type CaptureRequest = z.infer<typeof CaptureRequest>;

export const CaptureProgress = z.object({
  captureId: Id,
  rack: Name,
  status: z.enum(["queued", "sampling", "reporting"]),
  start: z.string().nullable(),
  intervalUs: z.int(),
  buckets: z.int(),
  hosts: z.int(),
  armed: z.int(),
  refused: z.int(),
  delivered: z.int(),
});
export type CaptureProgress = z.infer<typeof CaptureProgress>;

/** The newest revision of a reported capture, in a line. */
export const CaptureRow = z.object({
  captureId: Id,
  rack: Name,
  status: ReportStatus,
  revision: z.int(),
  start: z.string(),
  intervalUs: z.int(),
  buckets: z.int(),
  hosts: z.int(),
  sampledHosts: z.int(),
  bursts: z.int().nullable(),
  lossyBursts: z.int().nullable(),
  /** In bursts and outside them. Null where no port counted loss. */
  lostPackets: z.number().nullable().optional(),
  /** False where that is a lower bound. */
  lossExact: z.boolean().nullable().optional(),
  maxContention: z.number().nullable(),
  /** The task with the most contended bytes, where any has some. */
  topTask: Text.nullable(),
  /** The workload that its gravest finding blames. */
  culprit: Text.nullable().optional(),
  /** Ports whose link was down. */
  linksDown: z.int().optional(),
  /** `request`, `sweep` or `trigger`. Null in the first release's reports. */
  cause: z.string().nullable().optional(),
});
export type CaptureRow = z.infer<typeof CaptureRow>;

export const CaptureFilter = z.object({
  rack: Name.optional(),
  sinceUs: TimeUs.optional(),
  untilUs: TimeUs.optional(),
  lossy: z.boolean().optional(),
  /** Only those in which this workload or task ran. */
  workload: Text.min(1).optional(),
  /** For the next page: the id of the last capture on this one. */
  after: Id.optional(),
  limit: z.int().min(1).max(100_000).default(1000),
});

export const HostRow = z.object({
  host: Name,
  rack: Name,
  alive: z.boolean(),
  /** `no-agent`: the configuration expects it, and it never joined. `conflict`: two agents claim its name. */
  status: z.enum(["alive", "silent", "stopped", "no-agent", "conflict"]),
  nodeName: Name.optional(),
  ports: z.array(Port),
  /** The rest is null until this coordinator has heard from the host. */
  lastSeen: z.string().nullable(),
  version: z.string().nullable(),
  /** The newest sample-set format that its agent writes. */
  sampleFormat: z.int().optional(),
  clock: ClockReading.nullable(),
});
export type HostRow = z.infer<typeof HostRow>;

export const FleetStatus = z.object({
  leader: Name,
  paused: z.object({ reason: Text, since: z.string() }).nullable(),
  racks: z.array(z.object({ rack: Name, hosts: z.int() })),
  triggers: EpisodeCounts.optional(),
});
export type FleetStatus = z.infer<typeof FleetStatus>;

export const CaptureEventRow = z.object({ seq: z.int(), at: z.string(), event: LogEvent });
export type CaptureEventRow = z.infer<typeof CaptureEventRow>;

export const CONTROL = {
  capture: { request: CaptureRequest.extend(asker), answer: z.object({ captureId: Id, rack: Name }) },
  cancelCapture: { request: z.object({ captureId: Id }), answer: nothing },
  forget: { request: z.object({ host: Name }), answer: nothing },
  pause: { request: z.object({ reason: Text, ...asker }), answer: nothing },
  resume: { request: z.object(asker), answer: nothing },
  startSweep: {
    /** `schedule` names a sweep of the configuration, whose settings stand where `plan` gives none. */
    request: z.object({
      schedule: Name.optional(),
      plan: z.record(z.string(), z.unknown()),
      key: Key.optional(),
      ...asker,
    }),
    answer: SweepProgress,
  },
  cancelSweep: { request: z.object({ sweepId: Id }), answer: SweepProgress },
};

export const STATE_QUERIES = {
  status: { request: nothing, answer: FleetStatus },
  hosts: { request: z.object({ rack: Name.optional() }), answer: z.array(HostRow) },
  /** Captures that have no report yet. `withSenders` adds one whose senders are just now sending their side. */
  pending: {
    request: z.object({ captureId: Id.optional(), rack: Name.optional(), withSenders: z.boolean().optional() }),
    answer: z.array(CaptureProgress),
  },
  sweeps: { request: nothing, answer: z.array(SweepProgress) },
};

export const REPORT_QUERIES = {
  captures: { request: CaptureFilter, answer: z.array(CaptureRow) },
  report: { request: z.object({ captureId: Id, series: z.boolean().default(false) }), answer: Report },
  /** For the page alone, and changes with it. */
  part: PART_QUERY,
  /** `racks` are patterns; `most` caps the lists of racks and workloads, never the figures. */
  fleet: {
    request: CaptureFilter.pick({ sinceUs: true, untilUs: true, workload: true }).extend({
      racks: z.array(Text).max(256).optional(),
      most: z.int().min(1).max(20_000).default(1000),
    }),
    answer: FleetSummary,
  },
  /** How many captures a newer release has reported, which `captures` and `fleet` cannot read. */
  newerCaptures: { request: nothing, answer: z.int() },
  history: { request: z.object({ captureId: Id }), answer: z.array(CaptureEventRow) },
  ...ANSWER_QUERIES,
};
