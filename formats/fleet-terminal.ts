import { printable } from "../base/printable.ts";
import { formatBytes, formatDuration } from "../base/units.ts";
import { counted, percent } from "../base/wording.ts";
import type { BurstFigures, FleetRack, FleetSummary, Quantiles } from "../events/reports/fleet.ts";
import {
  fleetCaveats,
  hostsSampled,
  partlySeenRacks,
  rankedRacks,
  recordedInWords,
  unsampledRacks,
} from "./fleet-words.ts";
import { lossOfTask } from "./loss.ts";
import { type Cell, type Column, renderTable } from "./table.ts";
import { paint, type Screen, wrap } from "./text.ts";

const BARS = "▁▂▃▄▅▆▇█";
const BAR_WIDTH = 40;
const WIDE_COLUMNS = 160;
const TREND_POINTS = 12;
const BURST_COLUMNS = right("BURSTS", "CONTENDED", "LOSSY", "LENGTH", "VOLUME", "A SECOND");

/**
 * Fleet statistics for people, with at most `rows` racks and workloads. There is no newline at the end.
 * `lister` is the command that shows the captures behind them.
 */
export function renderFleet(fleet: FleetSummary, rows: number, screen: Screen, lister = "captures"): string {
  const unsampled = unsampledRacks(fleet)
    .flatMap((line, index) =>
      wrap(printable(line) + (index === 0 ? ` \`rackscope ${lister}\` lists them.` : ""), screen.columns),
    )
    .map((line) => paint(screen, "yellow", line));
  const table = (columns: Column[], cells: Cell[][]): string[] => {
    const [titles = "", ...lines] = renderTable(columns, cells).split("\n");
    return lines.length > 0 ? [paint(screen, "bold", titles), ...lines] : [];
  };
  const sentences = (lines: string[]): string[] => lines.flatMap((line) => wrap(printable(line), screen.columns));
  const join = (sections: string[][]): string =>
    sections.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n");
  const recorded = [
    sentences(recordedInWords(fleet)),
    ...recordedTables(fleet, rows).map(([columns, cells]) => table(columns, cells)),
  ];
  if (fleet.captures === 0) return join([unsampled, ...recorded, sentences(fleetCaveats(fleet))]);
  const lossiest = rankedRacks(fleet, "packets").slice(0, fleet.lossiestRacks.length);
  const partlySeen = partlySeenRacks(fleet, (words) => words).join("");
  const withTrend = fleet.racks.some((rack) => rack.trend.length > 1);
  // The culprit and its evidence matter more than the shape of a rack's bursts.
  const burstColumns = screen.columns < WIDE_COLUMNS ? 3 : BURST_COLUMNS.length;
  const racks = (title: string, all: FleetRack[]): string[] =>
    table(
      [
        { title, maxWidth: 24 },
        ...right("HOSTS", "CONTENTION"),
        ...(withTrend ? ["TREND"] : []),
        ...BURST_COLUMNS.slice(0, burstColumns),
        ...right("LOST"),
        { title: "BLAMED", maxWidth: 32 },
        "SEE",
      ],
      all
        .slice(0, rows)
        .map((rack) => [
          rack.rack,
          hostsSampled(rack),
          rack.contention && `${rack.highlyContended ? "high " : ""}${rack.contention.mean.toFixed(2)}`,
          ...(withTrend ? [trend(rack)] : []),
          ...burstCells(rack.bursts).slice(0, burstColumns),
          lossOfTask(rack),
          rack.blamed?.workload,
          rack.blamed?.captureId ?? rack.worstCaptureId,
        ]),
    );
  const classes = [
    ["highly contended", fleet.classes.highlyContended],
    ["others", fleet.classes.others],
  ] as const;
  const note =
    "LENGTH and VOLUME are medians. A SECOND is on a port that bursts. LOST is in packets. TOP WORKLOAD is a share of the hosts. HOSTS is of the newest capture. SEE is the capture with the best evidence.";
  const sections = [
    opening(fleet, screen),
    unsampled,
    partlySeen ? sentences([partlySeen]).map((line) => paint(screen, "yellow", line)) : [],
    ...recorded,
    table(["MEAN CONTENTION", "RACKS", ""], histogram(fleet)),
    table(["DISTRIBUTION", ...right("P50", "P75", "P90", "P99", "MAX")], distributions(fleet)),
    table(
      ["CLASS", "RACKS", ...BURST_COLUMNS, ...right("TOP WORKLOAD")],
      classes
        .filter(([, { racks }]) => racks > 0)
        .map(([name, { racks, bursts, topWorkloadShare }]) => [
          name,
          racks,
          ...burstCells(bursts),
          share(topWorkloadShare?.p50 ?? null),
        ]),
    ),
    fleet.racks.length > 1 ? racks("MOST LOSSY", lossiest) : [],
    racks("MOST CONTENDED", fleet.racks),
    table(
      [{ title: "WORKLOAD", maxWidth: 40 }, "CAPTURES", "BLAMED IN", ...BURST_COLUMNS],
      fleet.workloads
        .slice(0, rows)
        .map(({ workload, captures, blamed, bursts }) => [workload, captures, blamed, ...burstCells(bursts)]),
    ),
    wrap(note, screen.columns).map((line) => paint(screen, "dim", line)),
  ];
  return join(sections);
}

function recordedTables({ recorded }: FleetSummary, rows: number): [Column[], Cell[][]][] {
  const { racks = [], workloads = [] } = recorded ?? {};
  const counts = (one: (typeof workloads)[number] | (typeof racks)[number]): Cell[] => [
    one.bursts.toLocaleString("en-US"),
    one.lossyBursts.toLocaleString("en-US"),
    lossOfTask(one),
  ];
  const columns = right("BURSTS", "LOSSY", "LOST");
  return [
    [
      [{ title: "RECORDED RACK", maxWidth: 40 }, ...columns, ...right("COVERED")],
      racks.slice(0, rows).map((one) => [one.rack, ...counts(one), percent(one.coveredShare)]),
    ],
    [
      [{ title: "RECORDED WORKLOAD", maxWidth: 40 }, ...columns],
      workloads.slice(0, rows).map((one) => [one.workload, ...counts(one)]),
    ],
  ];
}

function opening(fleet: FleetSummary, screen: Screen): string[] {
  const { highlyContended: high, classes, bursts } = fleet;
  const known = classes.highlyContended.racks + classes.others.racks;
  const rule = `mean contention of ${percent(high.portShare)} of the ports or more, and p90 of ${high.p90} or more`;
  const headline =
    high.share === null
      ? "Contention is unknown: no clock has an error bound."
      : `${high.racks} of ${counted(known, "rack")} (${percent(high.share)}) ${high.racks === 1 || known === 1 ? "is" : "are"} highly contended: ${rule}.`;
  const details = [
    `${counted(fleet.captures, "capture")} from ${fleet.from?.slice(0, 19)}Z to ${fleet.to?.slice(0, 19)}Z, with ${counted(bursts.count, "burst")}.`,
    bursts.contendedShare === null ? [] : `${percent(bursts.contendedShare)} were contended.`,
    bursts.lossyShare === null ? [] : `${percent(bursts.lossyShare)} were lossy.`,
    typeof fleet.lostPackets === "number"
      ? `${counted(fleet.lostPackets, "lost packet")} counted, in bursts and outside them.`
      : [],
    fleetCaveats(fleet),
  ].flat();
  return [
    ...wrap(headline, screen.columns).map((line) => paint(screen, "bold", line)),
    ...wrap(details.join(" "), screen.columns),
  ];
}

function histogram({ contentionHistogram: bins }: FleetSummary): Cell[][] {
  const most = Math.max(...bins.map((bin) => bin.racks));
  return bins.slice(0, bins.findLastIndex((bin) => bin.racks > 0) + 1).map(({ below, racks }, i) => {
    const from = bins[i - 1]?.below ?? 0;
    return [
      below === null ? `${from} or more` : `${from} to ${below}`,
      racks,
      "█".repeat(Math.ceil((racks / most) * BAR_WIDTH)),
    ];
  });
}

function distributions(fleet: FleetSummary): Cell[][] {
  const all: [string, Quantiles, (value: number) => string][] = [
    ["mean contention of a rack", fleet.contention, (value) => value.toFixed(2)],
    ["top workload's share of hosts", fleet.topWorkloadShare, percent],
    ["burst length", fleet.bursts.lengthUs, formatDuration],
    ["burst volume", fleet.bursts.volumeBytes, formatBytes],
    ["bursts a second on a port", fleet.burstsPerSecond, String],
  ];
  return all.flatMap(([name, at, format]) =>
    at ? [[name, ...[at.p50, at.p75, at.p90, at.p99, at.max].map(format)]] : [],
  );
}

function burstCells({ count, contendedShare, lossyShare, lengthUs, volumeBytes, perSecond }: BurstFigures): Cell[] {
  return [
    count.toLocaleString("en-US"),
    share(contendedShare),
    share(lossyShare),
    lengthUs && formatDuration(lengthUs.p50),
    volumeBytes && formatBytes(volumeBytes.p50),
    perSecond?.toFixed(1),
  ];
}

function trend(rack: FleetRack): string {
  const points = rack.trend.slice(-TREND_POINTS).map((point) => point.contention);
  const most = Math.max(1, ...points.map((point) => point ?? 0));
  return points.map((point) => (point === null ? " " : BARS[Math.round((point / most) * (BARS.length - 1))])).join("");
}

function share(value: number | null): Cell {
  return value === null ? null : percent(value);
}

function right(...titles: string[]): Column[] {
  return titles.map((title) => ({ title, align: "right" }));
}
