import { formatBitsPerSecond, formatBytes } from "../../base/units.ts";
import { counted, percent } from "../../base/wording.ts";
import { FULL } from "../../formats/picture.ts";
import { type Child, h } from "../dom.ts";
import { ifLoaded, portIn } from "./details.ts";
import { bitsPerSecond, offset, type Row } from "./model.ts";
import { rdmaTip } from "./rdma-row.ts";
import type { ViewState } from "./view-state.ts";

/** Of the highest bucket under the pointer, which is the one that is drawn. */
export function tooltip(view: ViewState, row: Row | undefined, at: number, perPixel: number): Child {
  const { report } = view.model;
  const heights = row?.levels ?? report.contention.series ?? [];
  let bucket = Math.min(Math.floor(at), report.buckets - 1);
  for (let i = bucket + 1; i < at + perPixel - 1; i++) if ((heights[i] ?? 0) > (heights[bucket] ?? 0)) bucket = i;
  const lines: Child[] = [
    h("strong", {}, row && `${row.label} at `, offset(bucket, report)),
    row?.blindSpot && [row.blindSpot, row.port.reason && `: ${row.port.reason}`],
    ...(row?.rdma ? rdmaTip(row.rdma, heights[bucket] ?? 0, bucket) : []),
    ...(row?.port.status === "sampled" && !row.rdma ? traffic(view, row, bucket) : []),
    report.contention.max !== null && `Contention ${report.contention.series?.[bucket] ?? 0}`,
  ];
  return lines.map((line) => line && h("div", {}, line));
}

function traffic({ details, model }: ViewState, row: Row, bucket: number): Child[] {
  const loaded = ifLoaded(details.peek("series", row.port.host));
  const port = portIn(loaded, row);
  if (!loaded || !port) return [`About ${percent((row.levels[bucket] ?? 0) / FULL)} of line rate`];
  const { series, loss, linkBitsPerSecond } = port;
  const { tasks, byBucket } = loaded.receivers;
  const rate = bitsPerSecond(series?.ingressBytes?.[bucket] ?? 0, model.report);
  const lost = loss?.series?.[bucket] ?? 0;
  const amount = (what: string, bytes = 0): Child => bytes > 0 && `${formatBytes(bytes)} ${what}`;
  return [
    `${formatBitsPerSecond(rate)} in, ${percent(rate / (linkBitsPerSecond ?? rate))} of line rate`,
    rate > 0 && model.legend.length > 1 && `Mostly ${tasks[byBucket[bucket] ?? -1]}`,
    lost > 0 && `${counted(lost, "packet")} lost`,
    amount("retransmitted", series?.ingressRetransmitBytes?.[bucket]),
    amount("ECN-marked", series?.ingressEcnBytes?.[bucket]),
  ];
}
