// Which of a revision's sample sets go to the correlator. A set of 32 KB can unfold into gigabytes, and one wild figure
// can spoil a whole report, so such a set costs its own host alone. The same sets always give the same choice.
import { messageOf } from "../../base/errors.ts";
import { formatBytes } from "../../base/units.ts";
import { findRuns, lineBytesPerBucket } from "../../correlator/bursts.ts";
import type { AbsentHost } from "../../events/reports/correlation.ts";
import { decodeSampleSet } from "../../events/samples/codec.ts";
import { spanCount } from "../../events/samples/rdma.ts";
import { CONVERSATION_ARRAYS, type SampleSet } from "../../events/samples/sample-set.ts";
import { isNewerFormat } from "../../events/versions.ts";

/** The memory that correlating one report may take. Time goes with it. */
const MAX_REPORT_BYTES = 300_000_000;
/** An ordinary report takes less: a rack of 92 hosts and 2,000 buckets, about a third. */
export const QUICK_BYTES = 64_000_000;
const BURST_BYTES = 1500;
/** One task's part in one burst. */
const SHARE_BYTES = 100;
/** One reading of an RDMA counter. */
const SPAN_BYTES = 24;
const LINK_BITS_PER_SECOND = { least: 1e3, most: 1e14 };

export type Samples = { host: string; data: Uint8Array | null }[];

/** The report needs more than the `quickBytes` that were offered. */
export class NotQuickError extends Error {}

/** `data` is null where a set has expired. Over the limit, the heaviest sets are left out. */
export function admit(
  samples: Samples,
  decode: (data: Uint8Array) => SampleSet = decodeSampleSet,
  quickBytes = Number.POSITIVE_INFINITY,
): { sets: SampleSet[]; absent: AbsentHost[] } {
  const taken: { host: string; set: SampleSet; bytes: number }[] = [];
  const absent: AbsentHost[] = [];
  const lose = (host: string, reasonCode: string, reason: string): void =>
    void absent.push({ host, ports: [], status: "missing", reasonCode, reason: reason.slice(0, 300) });
  let totalBytes = 0;
  let seenBytes = 0;
  for (const { host, data } of samples) {
    if (!data) {
      lose(
        host,
        "samples-expired",
        "Its sample set had expired, or given way in a full store, before it was reported.",
      );
      continue;
    }
    try {
      const set = checked(decode(data));
      const bytes = weigh(set);
      taken.push({ host, set, bytes });
      totalBytes += bytes;
      seenBytes += bytes;
    } catch (error) {
      lose(host, isNewerFormat(error) ? error.code : "damaged-sample-set", messageOf(error));
    }
    while (totalBytes > MAX_REPORT_BYTES) {
      const heaviest = taken.reduce((a, b) => (b.bytes >= a.bytes ? b : a));
      taken.splice(taken.indexOf(heaviest), 1);
      totalBytes -= heaviest.bytes;
      const need = `Its samples would take ${formatBytes(heaviest.bytes)} to correlate, and a whole report may take ${formatBytes(MAX_REPORT_BYTES)}.`;
      lose(heaviest.host, "too-heavy", `${need} Capture fewer buckets, or longer ones.`);
    }
    if (seenBytes > quickBytes) throw new NotQuickError();
  }
  return { sets: taken.map(({ set }) => set), absent };
}

/** About how much memory the set and its bursts take. */
function weigh({ ports, tasks, conversations = [], rdma, intervalUs, buckets }: SampleSet): number {
  const arrays = [
    ...ports.flatMap(({ series }) => Object.values(series)),
    ...(tasks ?? []).map(({ ingress }) => ingress),
    ...conversations.flatMap((talk) => CONVERSATION_ARRAYS.flatMap((name) => Object.values(talk[name] ?? {}))),
  ];
  const runs = ports.flatMap(({ series: { ingressBytes }, linkBitsPerSecond }) =>
    ingressBytes ? findRuns(ingressBytes, lineBytesPerBucket(linkBitsPerSecond, intervalUs)) : [],
  );
  // Up to each bucket, how often a task has received anything in a bucket.
  const receipts = new Uint32Array(buckets + 1);
  for (let i = 0; runs.length > 0 && i < buckets; i++) {
    let count = receipts[i] as number;
    for (const { ingress } of tasks ?? []) if (ingress[i]) count++;
    receipts[i + 1] = count;
  }
  let bytes = arrays.reduce((sum, { byteLength }) => sum + byteLength, SPAN_BYTES * spanCount(rdma));
  for (const { start, end } of runs) {
    const shares = Math.min((receipts[end] as number) - (receipts[start] as number), tasks?.length ?? 0);
    bytes += BURST_BYTES + SHARE_BYTES * shares;
  }
  return bytes;
}

/** The format allows figures that no host can have measured. */
function checked(set: SampleSet): SampleSet {
  const { ports, clock, tasks, conversations = [] } = set;
  const { least, most } = LINK_BITS_PER_SECOND;
  const mostBytes = lineBytesPerBucket(most, set.intervalUs) * set.buckets;
  const total = (amounts: number[]): number => amounts.reduce((sum, amount) => sum + amount, 0);
  const isWild = (value: number | null | undefined): boolean => Math.abs(value ?? 0) > Number.MAX_SAFE_INTEGER;
  const faults = {
    "link speed": ports.some(({ linkBitsPerSecond }) => linkBitsPerSecond < least || linkBitsPerSecond > most),
    "count of NIC drops": ports.some(({ nic }) => Object.values(nic ?? {}).some(isWild)),
    "clock reading": [clock.offsetUs, clock.errorUs, clock.server?.errorUs].some(isWild),
    "count of bytes sent": [
      (tasks ?? []).map(({ egressBytes }) => egressBytes),
      conversations.map(({ egressBytes, resentBytes }) => Math.max(egressBytes, resentBytes)),
    ].some((amounts) => total(amounts) > mostBytes),
    "list of ports": new Set(ports.map((port) => port.interface)).size < ports.length,
  };
  const [fault] = Object.entries(faults).find(([, isFaulty]) => isFaulty) ?? [];
  if (fault) throw new Error(`The sample set has an impossible ${fault}.`);
  return set;
}
