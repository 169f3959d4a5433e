// One task or workload, across racks, captures and links. Its figures cover only the windows that were captured.
import { z } from "zod";
import { Id, Name, Text, TimeUs } from "../../base/names.ts";
import { Spread } from "./advice.ts";
import { Finding, Peer } from "./report.ts";

export const WORKLOAD_LIMITS = {
  racks: 100,
  captures: 1000,
  tasks: 1000,
  /** Peers, victims, findings and hosts' names come from so many of the newest captures, and as many of the worst. */
  readWhole: 10,
  peers: 10,
  findings: 10,
  similar: 10,
} as const;

const amount = z.number().nonnegative();

export const WorkloadRequest = z.object({
  name: Text.min(1),
  sinceUs: TimeUs.optional(),
  untilUs: TimeUs.optional(),
  /** Of the captures that are listed. The figures cover all. */
  limit: z.int().min(1).max(WORKLOAD_LIMITS.captures).default(20),
});

const Figures = z.object({
  captures: amount,
  /** The captures with a finding against it. Findings name workloads, so a task has its workload's. */
  blamed: amount,
  /** The most in one capture. */
  hosts: amount,
  ingressBytes: amount,
  egressBytes: amount.nullable(),
  burstBytes: amount,
  contendedBytes: amount.nullable(),
  /** On their way to it. */
  lostPackets: amount.nullable(),
  lossExact: z.boolean(),
  /** By anyone, itself included, on the hosts of the findings against it. */
  causedPackets: amount.nullable(),
  causedExact: z.boolean(),
});
export type WorkloadFigures = z.infer<typeof Figures>;

/** What the reports say. */
export const WorkloadRecord = z.object({
  schemaVersion: z.literal(1),
  name: Text,
  /** Where `name` is a task, the workload that it belongs to. */
  workload: Text.nullable(),
  /** Where `name` is a workload, its tasks that have other names, newest first. */
  tasks: z.array(Text),
  /** Where no capture saw it, names that contain this one. */
  similar: z.array(Text),
  simulated: z.boolean(),
  totals: Figures.extend({
    racks: amount,
    /** The time that those captures sampled, and how many of them were made because something had happened. */
    seconds: amount,
    picked: amount,
    /** The captures that missed a host, on which it may also have run. */
    partial: amount,
    /** Those of which it received the most. Null for a task, and where it was never among a capture's burstiest. */
    bursts: z.object({ all: amount, contended: amount.nullable(), lossy: amount.nullable() }).nullable(),
  }),
  /** Most blamed first, then most loss. */
  racks: z.array(Figures.extend({ rack: Name, hostNames: z.array(Name), lastSeen: z.string() })),
  /** Newest first. */
  captures: z.array(Figures.omit({ captures: true }).extend({ captureId: Id, rack: Name, start: z.string() })),
  /** How many captures the next three lists, and `hostNames`, come from. */
  capturesRead: amount,
  peers: z.array(Peer.extend({ ingressBytes: amount, egressBytes: amount, lostPackets: amount.nullable() })),
  /** The other workloads that lost packets on the hosts of the findings against it. */
  victims: z.array(z.object({ workload: Text, lostPackets: amount })),
  /** The worst of each kind in each rack, worst first. */
  findings: z.array(Finding.extend({ captureId: Id, rack: Name, start: z.string(), intervalUs: z.int() })),
  /** In force now, whatever the time range. */
  advice: z.array(Spread),
});
export type WorkloadRecord = z.infer<typeof WorkloadRecord>;

export const WorkloadReport = WorkloadRecord.extend({
  /** By the link ledger, which counts all the time. Each way, as its own hosts measured it. Null where there is no answer. */
  sites: z
    .array(z.object({ site: z.string(), otherSite: z.string(), sentBytes: amount, receivedBytes: amount }))
    .nullable(),
  /** Why `sites` is null, or may be short. */
  sitesNote: z.string().nullable(),
});
export type WorkloadReport = z.infer<typeof WorkloadReport>;
