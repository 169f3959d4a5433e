// What the terminal and the page both say and draw of RDMA. No Node imports, and only types from the contracts.
import { formatBytes, formatDuration } from "../base/units.ts";
import { counted, listed, percent } from "../base/wording.ts";
import type { RdmaPort } from "../events/reports/rdma.ts";
import { isUnseen } from "../events/reports/rdma-unseen.ts";
import type { ReportSummary } from "../events/reports/report.ts";
import type { Spans } from "../events/samples/rdma.ts";
import { RDMA_TABLE } from "../events/samples/rdma-counters.ts";
import type { Grid } from "../events/samples/window.ts";

/** Levels that are no rate: the counter was not read then, or it shows traffic and not how much of the link it took. */
export const UNREAD = -1;
export const UNRATED = -2;

export const CANDIDATES_NOTE =
  "Candidates held queue pairs on the port. Which of them moved the bytes was not measured.";

type Whole = Pick<ReportSummary, "rdma" | "shortened">;

/** The sentences with which a verdict opens, if any. */
export function rdmaInWords({ rdma = [], shortened }: Whole): string[] {
  const unseen = rdma.filter(isUnseen);
  const busy = unseen.filter(({ activity }) => activity === "busy");
  const cut = shortened?.includes("rdma") && unseen.length === rdma.length ? "at least " : "";
  const peak = Math.max(0, ...busy.map(({ peakShare }) => peakShare ?? 0));
  const rate = peak > 0 ? `, at up to ${percent(peak)} of line rate` : "";
  const trouble = troubleOf(rdma);
  return [
    busy.length > 0 &&
      `RDMA was busy on ${cut}${counted(busy.length, "port")}${rate}, and the figures on bursts and loss leave it out.`,
    unseen.length > busy.length &&
      `The traffic of ${cut}${counted(unseen.length - busy.length, "RDMA port")} was not read for all of the window.`,
    trouble !== "" && `RDMA ports counted ${trouble}.`,
  ].filter((sentence) => sentence !== false);
}

/** "120 congestion marks and 3 sequence errors", or nothing. */
export function troubleOf(ports: RdmaPort[]): string {
  const counts = Object.entries(RDMA_TABLE).flatMap(([name, spec]) => {
    const total = ports.reduce((sum, { counters }) => sum + (counters[name]?.total ?? 0), 0);
    return "trouble" in spec && total > 0 ? counted(total, spec.trouble) : [];
  });
  return listed(counts, counts.length);
}

/** As `troubleOf`, but it tells a port that counted none from one that cannot count. */
export function troubleOn(port: RdmaPort): string | null {
  const counts = Object.entries(RDMA_TABLE).some(([name, spec]) => "trouble" in spec && port.counters[name]);
  return troubleOf([port]) || (counts ? "none" : null);
}

/** "1.2 GB", "≥ 300 MB", or "5,000 packets" where bytes are not counted. */
export function trafficOf({ counters }: RdmaPort, way: "ingress" | "egress"): string | null {
  const [bytes, packets] = [counters[`${way}Bytes`], counters[`${way}Packets`]];
  const amount = bytes ? formatBytes(bytes.total) : packets && counted(packets.total, "packet");
  return amount ? `${(bytes ?? packets)?.whole ? "" : "≥ "}${amount}` : null;
}

/** The resolution of its row. */
export function stepOf({ counters }: RdmaPort): string | null {
  const counter = counters.ingressBytes ?? counters.ingressPackets;
  return counter ? formatDuration(counter.stepUs) : null;
}

export function candidatesOf({ candidates, moreCandidates }: RdmaPort): string {
  if (!candidates) return "unknown";
  const names = listed(candidates.map(({ task }) => task));
  return moreCandidates ? `${names || "some"}, among others` : names || "none";
}

/** Where its bytes are counted besides, if anywhere. */
export function overlapOf({ overlap, interfaces }: RdmaPort): string | undefined {
  const names = listed(interfaces);
  return { none: undefined, some: `includes the IP traffic of ${names}`, all: `already in the bytes of ${names}` }[
    overlap
  ];
}

/** Whether the heatmap gives it a row. One whose traffic the hook saw is in its interface's row. */
export function hasRow(port: RdmaPort): boolean {
  const { ingressBytes, ingressPackets } = port.counters;
  return isUnseen(port) || (port.overlap === "none" && ((ingressBytes ?? ingressPackets)?.total ?? 0) > 0);
}

/** Its ingress in each bucket, where `full` is line rate. A bucket has the fullest of the readings that touch it. */
export function rdmaLevels({ counters, linkBitsPerSecond }: RdmaPort, grid: Grid, full: number): number[] {
  const levels = new Array<number>(grid.buckets).fill(UNREAD);
  const lineBytesPerUs = counters.ingressBytes && linkBitsPerSecond ? linkBitsPerSecond / 8e6 : undefined;
  for (const { bucket, perUs } of byBucket((counters.ingressBytes ?? counters.ingressPackets)?.series, grid)) {
    const rated = lineBytesPerUs && Math.min(full, Math.ceil((full * perUs) / lineBytesPerUs));
    const [before, level] = [levels[bucket] as number, perUs === 0 ? 0 : (rated ?? UNRATED)];
    if (before !== UNRATED && (level === UNRATED || level > before)) levels[bucket] = level;
  }
  return levels;
}

/** Those that a reading with congestion marks touches. */
export function markedBuckets({ counters }: RdmaPort, grid: Grid): number[] {
  const marked = [...byBucket(counters.markedPackets?.series, grid)].filter(({ perUs }) => perUs > 0);
  return [...new Set(marked.map(({ bucket }) => bucket))];
}

function* byBucket(
  spans: Spans | undefined,
  { intervalUs, buckets }: Grid,
): Generator<{ bucket: number; perUs: number }> {
  const { edgesUs = [], values = [] } = spans ?? {};
  for (const [i, value] of values.entries()) {
    if (value === null) continue;
    const [fromUs, toUs] = [edgesUs[i] as number, edgesUs[i + 1] as number];
    const end = Math.min(buckets, Math.ceil(toUs / intervalUs));
    for (let bucket = Math.max(0, Math.floor(fromUs / intervalUs)); bucket < end; bucket++)
      yield { bucket, perUs: value / (toUs - fromUs) };
  }
}
