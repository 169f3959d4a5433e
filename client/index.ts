// All that the package exports. Whatever is here is kept for ever, so it is little.

import { RackscopeError, UsageError } from "../base/errors.ts";
import { correlate as correlateSets } from "../correlator/correlate.ts";
import type { CompareRequest, Comparison } from "../events/reports/comparison.ts";
import { newSettings } from "../events/reports/correlation.ts";
import type { Incident, IncidentEvent, IncidentFilter } from "../events/reports/incidents.ts";
import type { Report } from "../events/reports/report.ts";
import type { ReportEvent } from "../events/reports/report-event.ts";
import type { WorkloadReport } from "../events/reports/workload.ts";
import type { CaptureProgress, CaptureRequest } from "../events/requests/api.ts";
import { decodeSampleSet } from "../events/samples/codec.ts";
import { Window } from "../events/samples/window.ts";
import type { ServerOptions } from "../transport/connection.ts";
import { connect as connectClient } from "./client.ts";
import { compare } from "./compare.ts";
import { describeWorkload, type WorkloadOptions } from "./workload.ts";

export type { CompareRequest, Comparison, Incident, IncidentEvent, IncidentFilter, WorkloadOptions, WorkloadReport };
export { type CaptureProgress, type CaptureRequest, RackscopeError, type Report, type ReportEvent };

export type ConnectOptions = Omit<ServerOptions, "inboxHost">;

export interface Rackscope {
  /** Requests a capture, and waits for its report, through a change of coordinator. */
  capture(
    request: CaptureRequest,
    options?: { series?: boolean; onProgress?: (progress: CaptureProgress) => void },
  ): Promise<Report>;
  /** Resolves, once the server has the subscription, to its cancel. Events sent during an outage are missed. */
  subscribeReports(handle: (event: ReportEvent) => void, options?: { rack?: string }): Promise<() => void>;
  /** Triggered captures, of the last day by default, with the repeats of one cause as one. */
  incidents(filter?: IncidentFilter): Promise<Incident[]>;
  /** One task or workload, across racks, captures and links: over the last day, unless the options say otherwise. */
  workload(name: string, options?: WorkloadOptions): Promise<WorkloadReport>;
  /** Whether B is better than A: two captures by id, or two time ranges of a rack. */
  compare(request: CompareRequest): Promise<Comparison>;
  close(): Promise<void>;
}

export async function connect(options: ConnectOptions = {}): Promise<Rackscope> {
  const client = await connectClient(options);
  return {
    capture: (request, waiting) => client.capture(request, waiting),
    async subscribeReports(handle, { rack } = {}) {
      const cancel = client.subscribeReports(handle, rack);
      await client.connection.flush();
      return cancel;
    },
    incidents: (filter = {}) => client.incidents("incidents", filter),
    workload: (name, range) => describeWorkload(client, name, range),
    compare: (request) => compare(client, request),
    close: () => client.close(),
  };
}

/** The report of one window, from the bytes of a sample-set file for each host. A set of another window reads as missing. */
export function correlate(sampleSets: Uint8Array[], options: { series?: boolean } = {}): Report {
  const sets = sampleSets.map(decodeSampleSet);
  const [first] = sets;
  if (!first || new Set(sets.map(({ host }) => host)).size < sets.length) {
    throw new UsageError("A report needs one sample set for each host.", "Give at least one, and no host twice.");
  }
  const { captureId, rack } = first;
  const window = Window.parse(first);
  return correlateSets({ captureId, revision: 1, rack, window, absent: [], settings: newSettings() }, sets, options);
}
