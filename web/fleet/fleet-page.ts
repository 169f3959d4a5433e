import { formatBytes, formatDuration } from "../../base/units.ts";
import { counted, percent } from "../../base/wording.ts";
import type { BurstFigures, FleetRack, FleetSummary } from "../../events/reports/fleet.ts";
import {
  blameInWords,
  fleetCaveats,
  hostsSampled,
  isPartlySeen,
  partlySeenRacks,
  rankedRacks,
} from "../../formats/fleet-words.ts";
import { lossOfTask } from "../../formats/loss.ts";
import { get } from "../api.ts";
import { type Child, choice, h, svg } from "../dom.ts";
import { filterBox } from "../filters.ts";
import { recordedCard } from "../incidents/recorded-card.ts";
import { go, paramsHere } from "../location.ts";
import { captureLink, rackLink, workloadLink } from "../names.ts";
import { badge, type Column, card, empty, figure, table, tiles, unlessNull, warnings } from "../parts.ts";
import { live } from "../poll.ts";
import { timeRange } from "../ranges.ts";
import { sweepsRegion } from "./sweeps.ts";

const RANKS = { packets: "Lost packets", loss: "Share of lossy bursts", contention: "Contention" };
const SHOWN = 100;
const TREND = { width: 96, height: 20 };

/** What a link from here keeps, though the view that it leads to has other defaults. */
type Kept = { since: string; workload?: string };

export function fleetPage(signal: AbortSignal): Child {
  const { workload, rank: typed } = paramsHere("workload", "rank");
  const rank = typed === "contention" || typed === "loss" ? typed : "packets";
  const { since, until, control } = timeRange("24h");
  const ranking = choice("Rank by", RANKS, rank, (value) => go({ rank: value }));
  // The answer's list is cut by contention, so the racks that lose most, or were seen least, may be anywhere in it.
  const most = 20_000;
  const load = (): Promise<FleetSummary> => get("fleet", { since, until, workload, most }, signal);
  const kept = { since, workload };
  const draw = (fleet: FleetSummary): Child => {
    const isEmpty = fleet.captures + fleet.failedCaptures + (fleet.pickedCaptures ?? 0) === 0;
    const none = workload
      ? empty(`No capture of this time shows ${workload}.`, "Widen the time range, or clear the filter.")
      : nothingYet();
    const partlySeen = partlySeenRacks(fleet, (words, { newestCaptureId }) =>
      newestCaptureId ? captureLink(newestCaptureId, words, { since }) : words,
    );
    return [
      warnings([...fleetCaveats(fleet), ...(partlySeen.length > 0 ? [partlySeen] : [])]),
      unsampledCard(fleet, kept),
      recordedCard(fleet),
      isEmpty ? none : fleet.racks.length + fleet.workloads.length > 0 && overview(fleet, rank, kept),
    ];
  };
  return [
    h("div", { class: "toolbar" }, h("h1", {}, "Fleet"), filterBox("Workload", "workload"), ranking, control),
    sweepsRegion(signal),
    live(signal, 15_000, load, draw),
  ];
}

/** Without it, a rack that cannot be sampled would pass for a quiet one. */
function unsampledCard({ unsampledRacks: { count, racks = [] } }: FleetSummary, { since }: Kept): Child {
  const columns: Column<(typeof racks)[number]>[] = [
    { title: "Rack", cell: ({ rack }) => rackLink(rack, { since }) },
    { title: "Why", cell: ({ reason }) => reason },
    { title: "Newest capture", cell: ({ captureId }) => captureLink(captureId, captureId, { since }) },
  ];
  const title = [
    `${counted(count, "rack")} could not be sampled`,
    count > SHOWN && h("small", {}, `the first ${SHOWN}`),
  ];
  const attributes = { class: "card short", "data-tone": "warning" };
  return (
    count > 0 && h("section", attributes, h("h2", {}, title), table("Not sampled", columns, racks.slice(0, SHOWN)))
  );
}

function nothingYet(): Child {
  const [agent, sweep] = ["rackscope agent --rack RACK", "rackscope sweep start"].map((line) => h("code", {}, line));
  const advice = ["Start ", agent, " on each host. Then name a rack at the top and press Capture, or run ", sweep, "."];
  return empty("No rack was captured in this time.", advice);
}

function overview(fleet: FleetSummary, rank: keyof typeof RANKS, kept: Kept): Child {
  const { highlyContended: high, contention, bursts } = fleet;
  const count = fleet.classes.highlyContended.racks + fleet.classes.others.racks;
  const racks = rankedRacks(fleet, rank).slice(0, SHOWN);
  return [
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
    racks.length > 0 &&
      card(
        ["Racks", racks.length < fleet.racks.length && h("small", {}, `the worst ${SHOWN}`)],
        table("Racks", rackColumns(racks, kept), racks),
      ),
    fleet.workloads.length > 0 &&
      card("Workloads", table("Workloads", workloadColumns(kept), fleet.workloads.slice(0, SHOWN))),
  ];
}

const BURST_COLUMNS: Column<{ bursts: BurstFigures }>[] = [
  { title: "Bursts", numeric: true, cell: ({ bursts }) => figure(bursts.count) },
  { title: "Contended", numeric: true, cell: ({ bursts }) => unlessNull(bursts.contendedShare, percent) },
  { title: "Lossy", numeric: true, cell: ({ bursts }) => unlessNull(bursts.lossyShare, percent) },
];

function workloadColumns({ since }: Kept): Column<FleetSummary["workloads"][number]>[] {
  return [
    { title: "Workload", cell: ({ workload }) => workloadLink(workload, { since }) },
    {
      title: "Blamed in",
      numeric: true,
      cell: ({ blamed, captures }) => `${blamed} of ${counted(captures, "capture")}`,
    },
    {
      title: "Evidence",
      hint: "The finding against it under which the most packets were lost",
      cell: ({ evidence }) =>
        evidence && captureLink(evidence.captureId, `${evidence.kind} in ${evidence.rack}`, { since }),
    },
    ...BURST_COLUMNS,
    { title: "Median burst", numeric: true, cell: ({ bursts }) => unlessNull(bursts.volumeBytes?.p50, formatBytes) },
  ];
}

function rackColumns(racks: FleetRack[], kept: Kept): Column<FleetRack>[] {
  const { since } = kept;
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
    { title: "Rack", cell: ({ rack }) => rackLink(rack, kept) },
    {
      title: "Blamed",
      cell: (rack) =>
        rack.blamed && [
          workloadLink(rack.blamed.workload, { since }),
          h("div", { class: "help" }, captureLink(rack.blamed.captureId, blameInWords(rack), { since })),
        ],
    },
    {
      title: "Lost packets",
      numeric: true,
      cell: ({ worstCaptureId, bursts, ...rack }) => [
        lossOfTask(rack) ?? "–",
        worstCaptureId &&
          bursts.count > 0 &&
          h("div", { class: "help" }, captureLink(worstCaptureId, "worst burst", { since, burst: "worst" })),
      ],
    },
    {
      title: "Hosts sampled",
      hint: "In its newest capture",
      cell(rack) {
        const words = hostsSampled(rack);
        if (!isPartlySeen(rack) || !rack.newestCaptureId) return words;
        return captureLink(rack.newestCaptureId, badge(words, "warning"), { since });
      },
    },
    {
      title: "Mean contention",
      numeric: true,
      cell: ({ contention, highlyContended }) =>
        contention && [highlyContended && [badge("high", "warning"), " "], contention.mean.toFixed(2)],
    },
    { title: "Max", numeric: true, cell: ({ contention }) => contention?.max },
    trend("Contention trend", "contention", figure),
    ...BURST_COLUMNS,
    trend("Loss trend", "lossyShare", percent),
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
