// The tables of the report stream. They hold the newest revision of each capture, and the reports stay in the stream.
import type { ReportStatus } from "../../events/reports/report.ts";
import type { Columns } from "./sql.ts";

/** How each table's rows start, so that one condition selects from any of them. */
export interface OfCapture {
  /** Of the report in its stream. */
  seq: number;
  rack: string;
  startUs: number;
  /** `request`, `sweep` or `trigger`. Null in the first release's reports. */
  cause: string | null;
  /** Triggered, or a look back. It was picked for its trouble, so it belongs in no rate. */
  picked: boolean;
}
const OF_CAPTURE: Columns<OfCapture> = {
  seq: "BIGINT",
  rack: "TEXT",
  startUs: "BIGINT",
  cause: "TEXT",
  picked: "BOOLEAN",
};

export interface CaptureRecord extends OfCapture {
  captureId: string;
  revision: number;
  /** When the revision was logged. */
  loggedUs: number;
  /** Of a triggered capture: the kind of trigger, and the time of its first sign. */
  trigger: string | null;
  signUs: number | null;
  status: ReportStatus;
  simulated: boolean;
  intervalUs: number;
  buckets: number;
  hosts: number;
  sampledHosts: number;
  /** Those of the sampled hosts that had a link that was up. */
  watchedHosts: number;
  /** Why no host was watched. */
  reason: string | null;
  /** Sampled, with a link that was up. */
  ports: number;
  linksDown: number;
  untimedPorts: number;
  ingressBytes: number;
  bursts: number | null;
  lossyBursts: number | null;
  /** The bursts that could have been found lossy. */
  checkedBursts: number;
  lostPackets: number | null;
  lossExact: boolean | null;
  contentionMean: number | null;
  contentionP90: number | null;
  maxContention: number | null;
  /** The mean contention, as a share of the ports. */
  portShare: number | null;
  topTask: string | null;
  topWorkload: string | null;
  topWorkloadShare: number | null;
  culprit: string | null;
}

/** A workload with all its tasks, where `task` is null, or a task that has a name of its own. */
export interface TaskRecord extends OfCapture {
  captureId: string;
  workload: string;
  task: string | null;
  hosts: number;
  ingressBytes: number;
  egressBytes: number | null;
  burstBytes: number;
  contendedBytes: number | null;
  lostPackets: number | null;
  lossExact: boolean;
}

/** All of a capture's findings of one kind about one workload: the culprit, or else the victim. */
export interface FindingRecord extends OfCapture {
  captureId: string;
  kind: string;
  severity: string;
  culprit: string | null;
  victim: string | null;
  /** The gravest finding against its culprit in this capture. */
  gravest: boolean;
  /** On the findings' hosts. */
  lostPackets: number | null;
  lossExact: boolean | null;
}

/** The `workload` of a tally of all of a rack's bursts. */
export const WHOLE_RACK = "";

/** What a tally adds up to. */
export const TALLY_SUMS = [
  "captures",
  "blamed",
  "count",
  "bytes",
  "timed",
  "contended",
  "checked",
  "lossy",
  "portSeconds",
] as const;

/** A workload's bursts. `bins` and `counts` are its histograms, as `flatten` in correlator/fleet/histogram.ts gives them. */
export interface TallyRecord extends OfCapture, Record<(typeof TALLY_SUMS)[number], number> {
  workload: string;
  bins: number[];
  counts: number[];
}

export interface Records {
  captures: CaptureRecord;
  tasks: TaskRecord;
  findings: FindingRecord;
  tallies: TallyRecord;
}
export type RecordLists = { [Table in keyof Records]: Records[Table][] };

export const COLUMNS: { [Table in keyof Records]: Columns<Records[Table]> } = {
  captures: {
    ...OF_CAPTURE,
    captureId: "TEXT",
    revision: "BIGINT",
    loggedUs: "BIGINT",
    trigger: "TEXT",
    signUs: "BIGINT",
    status: "TEXT",
    simulated: "BOOLEAN",
    intervalUs: "INT",
    buckets: "INT",
    hosts: "INT",
    sampledHosts: "INT",
    watchedHosts: "INT",
    reason: "TEXT",
    ports: "INT",
    linksDown: "INT",
    untimedPorts: "INT",
    ingressBytes: "DOUBLE",
    bursts: "DOUBLE",
    lossyBursts: "DOUBLE",
    checkedBursts: "DOUBLE",
    lostPackets: "DOUBLE",
    lossExact: "BOOLEAN",
    contentionMean: "DOUBLE",
    contentionP90: "DOUBLE",
    maxContention: "DOUBLE",
    portShare: "DOUBLE",
    topTask: "TEXT",
    topWorkload: "TEXT",
    topWorkloadShare: "DOUBLE",
    culprit: "TEXT",
  },
  tasks: {
    ...OF_CAPTURE,
    captureId: "TEXT",
    workload: "TEXT",
    task: "TEXT",
    hosts: "INT",
    ingressBytes: "DOUBLE",
    egressBytes: "DOUBLE",
    burstBytes: "DOUBLE",
    contendedBytes: "DOUBLE",
    lostPackets: "DOUBLE",
    lossExact: "BOOLEAN",
  },
  findings: {
    ...OF_CAPTURE,
    captureId: "TEXT",
    kind: "TEXT",
    severity: "TEXT",
    culprit: "TEXT",
    victim: "TEXT",
    gravest: "BOOLEAN",
    lostPackets: "DOUBLE",
    lossExact: "BOOLEAN",
  },
  tallies: {
    ...OF_CAPTURE,
    workload: "TEXT",
    captures: "DOUBLE",
    blamed: "DOUBLE",
    count: "DOUBLE",
    bytes: "DOUBLE",
    timed: "DOUBLE",
    contended: "DOUBLE",
    checked: "DOUBLE",
    lossy: "DOUBLE",
    portSeconds: "DOUBLE",
    bins: "SMALLINT[]",
    counts: "INT[]",
  },
};
export const TABLES = Object.keys(COLUMNS) as (keyof Records)[];
