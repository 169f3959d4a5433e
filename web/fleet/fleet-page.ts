import { formatBytes, formatDuration } from "../../base/units.ts";
import { counted, percent } from "../../base/wording.ts";
import type { BurstFigures, FleetRack, FleetSummary } from "../../events/reports/fleet.ts";
import { unsampledRacks } from "../../formats/caveats.ts";
import { get } from "../api.ts";
import { type Child, choice, h, svg } from "../dom.ts";
import { go, here, href } from "../location.ts";
import { badge, type Column, card, empty, figure, table, tiles, unlessNull, warnings } from "../parts.ts";
import { live } from "../poll.ts";
import { timeRange } from "../ranges.ts";
import { sweepsRegion } from "./sweeps.ts";

const RACKS_ASKED = 2000;
const SHOWN = 100;
const TREND = { width: 96, height: 20 };

export function fleetPage(signal: AbortSignal): Child {
  const rank = here().params.get("rank") === "loss" ? "loss" : "contention";
  const { since, until, control } = timeRange("24h");
  const ranking = choice("Rank by", { contention: "Contention", loss: "Loss" }, rank, (value) => go({ rank: value }));
  const load = (): Promise<FleetSummary> => get("fleet", { since, until, most: RACKS_ASKED }, signal);
  return [
    h("div", { class: "toolbar" }, h("h1", {}, "Fleet"), control, ranking),
    sweepsRegion(signal),
    live(signal, 15_000, load, (fleet) => [
      warnings(unsampledRacks(fleet)),
      fleet.captures > 0 ? overview(fleet, rank, since) : fleet.failedCaptures === 0 && nothingYet(),
    ]),
  ];
}

function nothingYet(): Child {
  const [agent, sweep] = ["rackscope agent --rack RACK", "rackscope sweep start"].map((line) => h("code", {}, line));
  const advice = ["Start ", agent, " on each host. Then choose a rack above and press Capture, or run ", sweep, "."];
  return empty("No rack was captured in this time.", advice);
}

function overview(fleet: FleetSummary, rank: string, since: string): Child {
  const { highlyContended: high, contention, bursts } = fleet;
  const count = fleet.classes.highlyContended.racks + fleet.classes.others.racks;
  const loss = (rack: FleetRack): number => rack.bursts.lossyShare ?? -1;
  const racks = (rank === "loss" ? fleet.racks.toSorted((a, b) => loss(b) - loss(a)) : fleet.racks).slice(0, SHOWN);
  return [
    fleet.simulated &&
      h("p", { class: "notice", "data-tone": "warning" }, "Some or all of these captures are simulated."),
    h(
      "section",
      { class: "card" },
      tiles([
        ["Racks", figure(Math.max(count, fleet.racks.length)), counted(fleet.captures, "capture")],
        ["Highly contended", figure(high.racks), `mean ≥ ${percent(high.portShare)} of ports, p90 ≥ ${high.p90}`],
        ["Median contention", unlessNull(contention?.p50, figure), contention && `p90 ${figure(contention.p90)}`],
        ["Contended bursts", unlessNull(bursts.contendedShare, percent), `of ${figure(bursts.count)}`],
        ["Lossy bursts", unlessNull(bursts.lossyShare, percent)],
        [
          "Median burst",
          unlessNull(bursts.lengthUs?.p50, formatDuration),
          unlessNull(bursts.volumeBytes?.p50, formatBytes),
        ],
      ]),
    ),
    card(
      ["Racks", racks.length < fleet.racks.length && h("small", {}, `the worst ${SHOWN}`)],
      table("Racks", rackColumns(racks, since), racks),
    ),
    fleet.workloads.length > 0 &&
      card("Workloads", table("Workloads", WORKLOAD_COLUMNS, fleet.workloads.slice(0, SHOWN))),
  ];
}

const BURST_COLUMNS: Column<{ bursts: BurstFigures }>[] = [
  { title: "Bursts", numeric: true, cell: ({ bursts }) => figure(bursts.count) },
  { title: "Contended", numeric: true, cell: ({ bursts }) => unlessNull(bursts.contendedShare, percent) },
  { title: "Lossy", numeric: true, cell: ({ bursts }) => unlessNull(bursts.lossyShare, percent) },
];

const WORKLOAD_COLUMNS: Column<FleetSummary["workloads"][number]>[] = [
  { title: "Workload", cell: ({ workload }) => workload },
  { title: "Blamed in", numeric: true, cell: ({ blamed, captures }) => `${blamed} of ${counted(captures, "capture")}` },
  ...BURST_COLUMNS,
  { title: "Median burst", numeric: true, cell: ({ bursts }) => unlessNull(bursts.volumeBytes?.p50, formatBytes) },
];

function rackColumns(racks: FleetRack[], since: string): Column<FleetRack>[] {
  // One scale for all racks, so that their trends compare.
  const trend = (
    title: string,
    key: "contention" | "lossyShare",
    show: (value: number) => string,
  ): Column<FleetRack> => {
    const top = Math.max(0, ...racks.flatMap((rack) => rack.trend.map((point) => point[key] ?? 0)));
    return {
      title,
      hint: `Oldest first, from 0 to ${show(top)}`,
      cell: (rack) =>
        bars(
          rack.trend.map((point) => point[key]),
          top,
          show,
        ),
    };
  };
  return [
    {
      title: "Rack",
      cell: ({ rack, highlyContended }) => [
        h("a", { href: href("captures", { rack, since }) }, rack),
        highlyContended && [" ", badge("highly contended", "warning")],
      ],
    },
    { title: "Hosts", numeric: true, cell: ({ hosts }) => hosts },
    { title: "Mean contention", numeric: true, cell: ({ contention }) => contention?.mean.toFixed(2) },
    { title: "Max", numeric: true, cell: ({ contention }) => contention?.max },
    trend("Contention trend", "contention", figure),
    ...BURST_COLUMNS,
    trend("Loss trend", "lossyShare", percent),
    {
      title: "Top workload",
      cell: ({ topWorkload: top }) =>
        top && [top.workload, h("span", { class: "muted" }, ` on ${percent(top.hostShare)}`)],
    },
  ];
}

function bars(values: (number | null)[], top: number, show: (value: number) => string): Child {
  const { width, height } = TREND;
  const step = Math.min(8, width / values.length);
  const bar = (value: number | null, index: number): Child => {
    const tall = Math.max(1, ((value ?? 0) / (top || 1)) * height);
    return value !== null && svg("rect", { x: index * step, y: height - tall, width: step - 1, height: tall });
  };
  const words = values.map((value) => (value === null ? "not measured" : show(value))).join(", ");
  return svg("svg", { class: "trend", width, height, role: "img" }, svg("title", {}, words), values.map(bar));
}
