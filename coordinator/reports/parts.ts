// The page's parts of a report. Nearly all of a busy host's sample set is its tasks and peers, so each part unpacks
// those only for the hosts that it is about.

import { summariseContention } from "../../correlator/contention.ts";
import { buildRack, type Rack } from "../../correlator/rack.ts";
import { listRdma } from "../../correlator/rdma.ts";
import type { ReportScope } from "../../events/reports/correlation.ts";
import type { PartRequest, Parts, Picture, Receivers } from "../../events/reports/picture.ts";
import type { Report, ReportSummary } from "../../events/reports/report.ts";
import { decodePorts, decodeSampleSet } from "../../events/samples/codec.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { partOf, pictureOf, portKey, receiversOf } from "../../formats/picture.ts";
import { admit } from "./admit.ts";

export type Decode = (data: Uint8Array) => SampleSet;

interface Source {
  scope: ReportScope;
  samples: { host: string; data: Uint8Array | null }[];
  published: ReportSummary;
  /** The report, from the sample sets as `decode` reads them. */
  detail(series: boolean, decode: Decode): Report;
}

/** Whether the part is made from this host's sample set. */
export function partNeeds({ part, host }: PartRequest, of: string): boolean {
  return part === "series" ? of === host : part !== "revision";
}

export function answerPart(request: PartRequest, { scope, samples, published, detail }: Source): Parts[keyof Parts] {
  const sampled = new Set(published.ports.flatMap(({ host, status }) => (status === "sampled" ? host : [])));
  const { shortened } = published;
  if (request.part === "receivers" && !shortened?.includes("ports")) {
    return samples.flatMap(({ host, data }) => (data && sampled.has(host) ? receiversIn(decodeSampleSet(data)) : []));
  }
  // The event has as many tasks as a page shows. Anything else that it had no room for must be worked out in full.
  if (request.part === "picture" && (shortened ?? []).every((list) => list === "tasks")) {
    const { sets, absent } = admit(
      samples.filter(({ host }) => sampled.has(host)),
      decodePorts,
    );
    if (absent.length === 0) return pictureFrom(published, buildRack(scope, sets));
  }
  const own = samples.find(({ host }) => host === request.host && sampled.has(host))?.data;
  if (request.part === "bursts" && own) return partOf(detail(false, withPeersOf(decodeSampleSet(own), scope)), request);
  return partOf(detail(request.part !== "bursts", decodeSampleSet), request);
}

function pictureFrom(published: ReportSummary, rack: Rack): Picture {
  const { ports, measured, certain } = rack;
  const byKey = new Map(
    ports.map((port) => [portKey({ host: port.set.host, interface: port.samples.interface }), port]),
  );
  const contention = { ...published.contention, series: summariseContention(measured, certain, true).series };
  const rdma = published.rdma && listRdma(rack, true).rdma;
  return pictureOf({ ...published, rdma, contention, bursts: ports.flatMap(({ bursts }) => bursts) }, (port) => {
    const { ingress, lost, samples } = byKey.get(portKey(port)) ?? {};
    const { ingressRetransmitBytes, ingressEcnBytes } = samples?.series ?? {};
    return { ingress, loss: (port.loss && lost) ?? ingressRetransmitBytes, ecn: ingressEcnBytes };
  });
}

function receiversIn({ host, ports, tasks }: SampleSet): Receivers {
  return receiversOf(
    host,
    ports.flatMap(({ series, failure }) => (series.ingressBytes && !failure ? [series.ingressBytes] : [])),
    tasks ?? [],
  );
}

/** A sender's task is named from the sender's own sample set. */
function withPeersOf(receiver: SampleSet, { peers = [] }: ReportScope): Decode {
  const addresses = new Set(receiver.conversations?.map(({ address }) => address));
  const placed = new Set(peers.filter(({ address }) => addresses.has(address)).map(({ host }) => host));
  return (data) => {
    const set = decodePorts(data);
    if (set.host === receiver.host) return receiver;
    return placed.has(set.host) || set.addresses?.some((one) => addresses.has(one)) ? decodeSampleSet(data) : set;
  };
}
