import uPlot from "uplot";
import { formatBitsPerSecond } from "../../base/units.ts";
import type { ReportPort } from "../../events/reports/report.ts";
import { ADDED_SERIES, specOf } from "../../events/samples/series.ts";
import { fill, h } from "../dom.ts";
import { failure } from "../parts.ts";
import { axis, onDrag, type Plot, plot, rateAxis, rateValue } from "../plot.ts";
import { cssColour } from "../theme.ts";
import { LEFT, RIGHT } from "./canvas.ts";
import { portIn } from "./details.ts";
import { bitsPerSecond, offset, type Row } from "./model.ts";
import type { ViewState } from "./view-state.ts";

const HALF_LABEL_PIXELS = 20;

const LINES = [
  { key: "ingressBytes", stroke: "#2b8fd6", fill: "#2b8fd62a" },
  { key: "egressBytes", stroke: "#009e73" },
  { key: "ingressRetransmitBytes", stroke: "#d55e00", width: 2 },
  { key: "ingressEcnBytes", stroke: "#cc79a7" },
] as const;

/** The selected host's series, over the same time as the heatmap. */
export function hostPlot(view: ViewState): HTMLElement {
  const element = h("div", { class: "host-plot" });
  let shown: { row?: Row; loaded?: unknown; plot?: Plot } = {};
  const update = (): void => {
    const row = view.row?.port.status === "sampled" && !view.row.rdma ? view.row : undefined;
    const loaded = row && view.details.get("series", row.port.host);
    if (row === shown.row && loaded === shown.loaded) {
      shown.plot?.current()?.setScale("x", { min: view.from, max: view.to });
      return;
    }
    const port = row && portIn(loaded, row);
    shown = { row, loaded, plot: port?.series && plot(`Traffic of ${row?.label}`, () => chartOf(port, view)) };
    const speed = formatBitsPerSecond(row?.port.linkBitsPerSecond ?? 0);
    const title = row && h("h3", {}, row.label, h("small", {}, `${row.port.interface}, ${speed}`));
    fill(element, title, loaded instanceof Error ? failure(loaded) : shown.plot?.element);
  };
  view.onChange(update);
  update();
  return element;
}

function chartOf(port: ReportPort, view: ViewState): [Omit<uPlot.Options, "width">, uPlot.AlignedData] {
  const { report } = view.model;
  const lineRate = port.linkBitsPerSecond ?? 0;
  // One more point, so that the last bucket's step has an end.
  const buckets = Array.from({ length: report.buckets + 1 }, (_, bucket) => bucket);
  const lines = LINES.filter(({ key }) => port.series?.[key]);
  const paths = uPlot.paths.stepped?.({ align: 1 });
  const quiet = { points: { show: false }, paths, value: rateValue };
  // These are only read out, since they have no place on an axis of rates.
  const readOuts = [
    { key: "flows" as const, series: port.series?.flows, step: 1 },
    { key: "lostPackets" as const, series: port.loss?.series, step: 1 },
    ...ADDED_SERIES.map((key) => ({ key, ...port.counters?.[key] })),
  ].flatMap(({ key, series, step = 1 }) =>
    series ? [{ key, values: buckets.map((bucket) => series[Math.floor(bucket / step)] ?? series.at(-1) ?? 0) }] : [],
  );
  // A label at the very edge would be cut off.
  const tick = (chart: uPlot, bucket: number): string | null =>
    ((view.to - bucket) / view.span) * (chart.width - LEFT) < HALF_LABEL_PIXELS ? null : offset(bucket, report);
  const options: Omit<uPlot.Options, "width"> = {
    height: 150,
    padding: [8, RIGHT, 0, 0],
    cursor: { y: false, drag: { setScale: false } },
    scales: {
      x: { time: false, min: view.from, max: view.to },
      y: { range: (_, __, max) => [0, Math.max(lineRate, max) * 1.05] },
    },
    axes: [
      axis({ size: 24, space: 100, values: (chart, ticks) => ticks.map((bucket) => tick(chart, bucket)) }),
      rateAxis(LEFT),
    ],
    series: [
      { label: "At", value: (_, bucket) => (bucket === null ? "–" : offset(bucket, report)) },
      ...lines.map(({ key, ...line }) => ({ label: specOf(key).label, ...line, ...quiet })),
      { label: "Burst threshold", stroke: cssColour("muted"), dash: [4, 4], ...quiet },
      ...readOuts.map(({ key }) => ({
        label: specOf(key).label,
        scale: key,
        paths: () => null,
        points: { show: false },
      })),
    ],
    hooks: onDrag((from, to) => view.show(from, to)),
  };
  const padded = (series: number[]): number[] => [...series, series.at(-1) ?? 0];
  const rates = lines.map(({ key }) => padded((port.series?.[key] ?? []).map((bytes) => bitsPerSecond(bytes, report))));
  return [options, [buckets, ...rates, buckets.map(() => lineRate / 2), ...readOuts.map(({ values }) => values)]];
}
