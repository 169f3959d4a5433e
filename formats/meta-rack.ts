import type { AbsentHost } from "../events/reports/correlation.ts";
import type { ClockReading, Port, Reason, SampleSet } from "../events/samples/sample-set.ts";
import type { Window } from "../events/samples/window.ts";
import type { MetaRecord } from "./meta-record.ts";

/** Four hosts share a 50 Gbit/s NIC. The records do not say so themselves. */
const LINK_BITS_PER_SECOND = 12.5e9;
const ALIGNED: ClockReading = { source: "aligned", status: "synchronised", offsetUs: null, errorUs: 0, server: null };

export interface MetaRack {
  captureId: string;
  window: Window;
  sets: SampleSet[];
  absent: AbsentHost[];
}

/** One rack's records as sample sets on one window, whose length is the one that most of them have. */
export function metaRack(rack: string, records: MetaRecord[]): MetaRack {
  const captureId = `meta-${rack.replace(/[^\w-]/g, "_")}`.slice(0, 64);
  // A record with no series has only the experiment's time, which is not the window's.
  const sampled = records.filter((record) => record.series.ingressBytes);
  const starts = (sampled.length > 0 ? sampled : records).flatMap((record) => record.startUs ?? []);
  const buckets = commonest(records.flatMap((record) => record.series.ingressBytes?.length ?? [])) ?? 1;
  const window = { startUs: starts.length > 0 ? Math.min(...starts) : 0, intervalUs: 1000, buckets };
  const port: Port = { interface: "eth0", switch: rack, linkBitsPerSecond: LINK_BITS_PER_SECOND };
  const result: MetaRack = { captureId, window, sets: [], absent: [] };
  for (const { host, series } of records) {
    const length = series.ingressBytes?.length ?? 0;
    if (length < buckets) {
      result.absent.push({ host, ports: [port], status: "missing", ...tooShort(length, buckets) });
      continue;
    }
    const trimmed = Object.fromEntries(
      Object.entries(series).map(([name, counts]) => [name, counts.subarray(0, buckets)]),
    );
    const ports = [{ ...port, nic: null, sawTcp: true, series: trimmed }];
    result.sets.push({ ...window, captureId, host, rack, origin: "meta", clock: ALIGNED, ports, tasks: null });
  }
  return result;
}

function tooShort(length: number, buckets: number): Reason {
  return length === 0
    ? { reasonCode: "no-series", reason: "The record has no series." }
    : { reasonCode: "short-series", reason: `The record has ${length} of the rack's ${buckets} buckets.` };
}

/** The smallest, where several are as common. */
function commonest(values: number[]): number | undefined {
  const count = (value: number): number => values.filter((other) => other === value).length;
  return [...new Set(values)].sort((a, b) => count(b) - count(a) || a - b)[0];
}
