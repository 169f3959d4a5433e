// The heavy work on a revision, from bytes to plain data, so that it can run in a worker thread.

import { messageOf } from "../../base/errors.ts";
import { encodeJson } from "../../base/json.ts";
import { correlate } from "../../correlator/correlate.ts";
import { evidenceOf } from "../../correlator/evidence.ts";
import { largestSenders } from "../../correlator/far-ends.ts";
import { digestReport } from "../../correlator/fleet/digest.ts";
import type { FarEnd } from "../../events/log/episode.ts";
import type { Evidence } from "../../events/reports/advice.ts";
import type { AbsentHost, ReportScope } from "../../events/reports/correlation.ts";
import type { ReportDigest } from "../../events/reports/fleet.ts";
import type { PartRequest } from "../../events/reports/picture.ts";
import { type Report, type ReportSummary, summarise } from "../../events/reports/report.ts";
import { fitSummary } from "../../events/reports/report-event.ts";
import { decodeSampleSet } from "../../events/samples/codec.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { isNewerFormat } from "../../events/versions.ts";
import { answerPart, type Decode } from "./parts.ts";
import { asPublished } from "./published.ts";

export interface Revision {
  scope: ReportScope;
  /** `data` is null where the sample set has expired. */
  samples: { host: string; data: Uint8Array | null }[];
}

export type DetailRequest = Revision & { series: boolean; published: ReportSummary; part?: PartRequest };

export interface Analysis {
  summary: ReportSummary;
  evidence: Evidence;
  digest: ReportDigest;
  senders: FarEnd[];
}

export interface Analyser {
  summary(revision: Revision): Promise<Analysis>;
  /** The whole report, or the page's `part` of it, as JSON. */
  detail(revision: DetailRequest): Promise<Uint8Array>;
}

export const inlineAnalyser: Analyser = {
  async summary(revision) {
    const report = reportOf(revision, false);
    return {
      summary: fitSummary(summarise(report)),
      evidence: evidenceOf(report),
      digest: digestReport(report),
      senders: largestSenders(report),
    };
  },
  async detail({ series, published, part, ...revision }) {
    const detail = (withSeries: boolean, decode?: Decode): Report => {
      const fresh = reportOf(revision, withSeries, decode);
      const sampled = new Set(published.ports.flatMap(({ host, status }) => (status === "sampled" ? host : [])));
      const lost = fresh.ports.find((port) => port.interface === null && sampled.has(port.host));
      return lost
        ? { ...published, bursts: [], samplesExpired: true, unreadable: lost.reason }
        : asPublished(fresh, published);
    };
    return encodeJson(part ? answerPart(part, { ...revision, published, detail }) : detail(series));
  },
};

function reportOf({ scope, samples }: Revision, series: boolean, decode: Decode = decodeSampleSet): Report {
  const sets: SampleSet[] = [];
  const absent: AbsentHost[] = [...scope.absent];
  for (const { host, data } of samples) {
    const lost = (reasonCode: string, reason: string): void => {
      // Without a sender's side, the sender stays an address.
      if (!scope.farEnds?.includes(host)) absent.push({ host, ports: [], status: "missing", reasonCode, reason });
    };
    try {
      if (data) sets.push(decode(data));
      else lost("samples-expired", "Its sample set passed its retention before it was reported.");
    } catch (error) {
      lost(isNewerFormat(error) ? error.code : "damaged-sample-set", messageOf(error).slice(0, 300));
    }
  }
  return correlate({ ...scope, absent }, sets, { series });
}
