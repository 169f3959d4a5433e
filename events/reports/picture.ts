// A report in the parts that the page loads: first what it draws at once, and the rest when it is looked at.
import { z } from "zod";
import { Id, Name, Text } from "../../base/names.ts";
import { Burst, Report, ReportPort } from "./report.ts";

const numbers = z.array(z.number());
const runs = z.array(z.tuple([z.int(), z.int()]));

/** Enough to draw a burst, and to rank it. */
export const BurstOutline = Burst.pick({
  startBucket: true,
  lengthBuckets: true,
  bytes: true,
  maxContention: true,
  lossy: true,
  lostPackets: true,
  retransmitBytes: true,
});
export type BurstOutline = z.infer<typeof BurstOutline>;

export const PictureRow = z.object({
  /** Ingress in each bucket, where 200 is line rate. Any traffic is at least 1, and all of a burst is above half. */
  levels: numbers,
  /** Where packets were lost or, in samples that do not count loss, where retransmits arrived. */
  lossBuckets: numbers,
  /** The buckets with ECN marks, as each run's start and end. */
  ecnRuns: runs,
  bursts: z.array(BurstOutline),
});
export type PictureRow = z.infer<typeof PictureRow>;

export const RdmaRow = z.object({
  /** Its place in the report's `rdma`. */
  port: z.int(),
  /** As a port's. A bucket has the fullest of the readings that touch it. */
  levels: numbers,
  ecnRuns: runs,
  unreadRuns: runs,
  /** Where it had traffic whose share of the link is unknown. */
  unratedRuns: runs,
});
export type RdmaRow = z.infer<typeof RdmaRow>;

export const Picture = z.object({
  /** With no series but contention's. Where it has only the first of the tasks, `shortened` says so. */
  report: Report.omit({ bursts: true }),
  verdict: z.object({
    tone: z.enum(["ok", "info", "warning", "critical"]),
    headline: z.string(),
    limits: z.string().optional(),
    coverage: z.string(),
    cause: z.string().optional(),
    label: z.string().optional(),
  }),
  /** One for each of the report's ports. */
  rows: z.array(PictureRow),
  rdmaRows: z.array(RdmaRow).optional(),
});
export type Picture = z.infer<typeof Picture>;

/** The task that received the most in each bucket, as its place in `tasks`. */
export const Receivers = z.object({ host: Name, tasks: z.array(Text), byBucket: numbers });
export type Receivers = z.infer<typeof Receivers>;

export const PARTS = {
  picture: Picture,
  revision: z.int(),
  /** Of every host. */
  receivers: z.array(Receivers),
  /** These two are of one host. */
  series: z.object({ ports: z.array(ReportPort), receivers: Receivers }),
  bursts: z.array(Burst),
};
export type Parts = { [Part in keyof typeof PARTS]: z.infer<(typeof PARTS)[Part]> };

export const PartRequest = z.object({
  captureId: Id,
  part: z.enum(Object.keys(PARTS) as (keyof Parts)[]),
  host: Name.optional(),
});
export type PartRequest = z.infer<typeof PartRequest>;

export const PART_QUERY = { request: PartRequest, answer: z.union(Object.values(PARTS)) };
