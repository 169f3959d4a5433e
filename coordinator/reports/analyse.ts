// The heavy work on a revision, from bytes to plain data, so that it can run in a worker thread.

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
import { admit, type Samples } from "./admit.ts";
import { answerPart, type Decode } from "./parts.ts";
import { asPublished } from "./published.ts";

export interface Revision {
  scope: ReportScope;
  samples: Samples;
  /** Gives up with NotQuickError where the work would take more memory. */
  quickBytes?: number;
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
      const fresh = reportOf(asAdmitted(revision, published), withSeries, decode);
      const sampled = new Set(published.ports.flatMap(({ host, status }) => (status === "sampled" ? host : [])));
      const lost = fresh.ports.find((port) => port.interface === null && sampled.has(port.host));
      return lost
        ? { ...published, bursts: [], samplesExpired: true, unreadable: lost.reason }
        : asPublished(fresh, published);
    };
    return encodeJson(part ? answerPart(part, { ...revision, published, detail }) : detail(series));
  },
};

function reportOf({ scope, samples, quickBytes }: Revision, series: boolean, decode?: Decode): Report {
  const { sets, absent } = admit(samples, decode, quickBytes);
  // Without a sender's side, the sender stays an address.
  const own = absent.filter(({ host }) => !scope.farEnds?.includes(host));
  return correlate({ ...scope, absent: [...scope.absent, ...own] }, sets, { series });
}

/** A set that the published report left out stays out, even where only its light parts are read now. */
function asAdmitted({ scope, samples, ...rest }: Revision, { ports }: ReportSummary): Revision {
  const absent = ports.flatMap(({ host, interface: port, reasonCode, reason = "" }): AbsentHost[] =>
    port === null && reasonCode && samples.some((one) => one.host === host)
      ? [{ host, ports: [], status: "missing", reasonCode, reason }]
      : [],
  );
  const kept = samples.filter(({ host }) => !absent.some((one) => one.host === host));
  return { ...rest, scope: { ...scope, absent: [...scope.absent, ...absent] }, samples: kept };
}
