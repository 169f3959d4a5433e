// What the terminal and the page both say of the fleet.
import { counted, listed, percent } from "../base/wording.ts";
import type { FleetRack, FleetSummary } from "../events/reports/fleet.ts";
import { lossInWords } from "./loss.ts";

const MAX_NAMES = 12;
const MAX_REASONS = 5;
const MAX_PARTLY_SEEN = 8;

/** A line for each reason. Without them, a rack that cannot be sampled would pass for a quiet one. */
export function unsampledRacks({ unsampledRacks: { count, names, racks = [] } }: FleetSummary): string[] {
  const shown = names.slice(0, MAX_NAMES);
  const all = count > shown.length ? [...shown, `${count - shown.length} more`] : shown;
  if (count === 0) return [];
  const reasons = [...new Set(racks.map(({ reason }) => reason))].slice(0, MAX_REASONS).map((reason) => {
    const alike = racks.filter((one) => one.reason === reason).map(({ rack, captureId }) => `${rack} (${captureId})`);
    return `${listed(alike)}: ${reason}`;
  });
  return [
    `No host was sampled in the newest capture of ${counted(count, "rack")}: ${listed(all, MAX_NAMES)}.`,
    ...reasons,
  ];
}

/** "16", or "2 of 16, 1 link down", of the rack's newest capture. */
export function hostsSampled({ hosts, expectedHosts = hosts, linksDown, untimedPorts }: FleetRack): string {
  return [
    hosts < expectedHosts ? `${hosts} of ${expectedHosts}` : String(hosts),
    linksDown ? `${counted(linksDown, "link")} down` : [],
    untimedPorts ? `${untimedPorts} untimed` : [],
  ]
    .flat()
    .join(", ");
}

export function isPartlySeen({ hosts, expectedHosts = hosts, linksDown, untimedPorts }: FleetRack): boolean {
  return hosts < expectedHosts || Boolean(linksDown || untimedPorts);
}

/**
 * The parts of a sentence, or none. A rack that was hardly seen ranks among the quiet ones, where no list of the worst
 * reaches it. `show` may make a link of a rack's words.
 */
export function partlySeenRacks<T>(
  { racks }: FleetSummary,
  show: (words: string, rack: FleetRack) => T,
): (string | T)[] {
  const seen = ({ hosts, expectedHosts = hosts, untimedPorts = 0 }: FleetRack): number =>
    (hosts - untimedPorts) / expectedHosts;
  const all = racks.filter(isPartlySeen).sort((a, b) => seen(a) - seen(b));
  if (all.length === 0) return [];
  const named = all
    .slice(0, MAX_PARTLY_SEEN)
    .flatMap((rack, index) => [index > 0 ? ", " : " ", show(`${rack.rack} (${hostsSampled(rack)})`, rack)]);
  return [
    `The newest capture of ${counted(all.length, "rack")} did not see every host in full, so trouble there may not show:`,
    ...named,
    all.length > MAX_PARTLY_SEEN ? `, and ${(all.length - MAX_PARTLY_SEEN).toLocaleString("en-US")} more.` : ".",
  ];
}

/** "blamed in 3 captures, at worst for incast", or undefined where no workload is blamed. */
export function blameInWords({ blamed }: FleetRack): string | undefined {
  return blamed ? `blamed in ${counted(blamed.captures, "capture")}, at worst for ${blamed.kind}` : undefined;
}

/** What the figures are not, a line each. */
export function fleetCaveats({ simulated, pickedCaptures, capturesLeftOut }: FleetSummary): string[] {
  return [
    simulated ? "Some or all of these captures are simulated." : [],
    pickedCaptures
      ? `Counts, rates and percentiles leave out ${counted(pickedCaptures, "capture")} that a trigger or a look back picked for trouble.`
      : [],
    capturesLeftOut > 0 ? `${counted(capturesLeftOut, "capture")} left out: too many racks.` : [],
  ].flat();
}

/** The worst first. `loss` is by the share of bursts that were lossy, which also ranks racks that did not count packets. */
export function rankedRacks(
  { racks, lossiestRacks }: FleetSummary,
  by: "packets" | "loss" | "contention",
): FleetRack[] {
  if (by === "contention") return racks;
  const places = new Map(lossiestRacks.map((rack, place) => [rack, place]));
  const placeOf = ({ rack }: FleetRack): number => places.get(rack) ?? places.size;
  const packets = ({ lostPackets }: FleetRack): number => (by === "packets" ? (lostPackets ?? 0) : 0);
  return racks.toSorted((a, b) => packets(b) - packets(a) || placeOf(a) - placeOf(b));
}

/** What the recorders saw, and over how much of the time. One line, or none. */
export function recordedInWords({ recorded, recordedUnknown }: FleetSummary): string[] {
  if (!recorded) return recordedUnknown ? [`What the recorders saw is unknown for now. ${recordedUnknown}`] : [];
  const { from, to, coveredShare, bursts, lossyBursts, lostPackets, lossExact } = recorded;
  const range = `from ${from.slice(0, 19)}Z to ${to.slice(0, 19)}Z`;
  if (coveredShare === 0) return [`Nothing was recorded ${range}.`];
  const lost = lossInWords({ packets: lostPackets, exact: lossExact });
  return [
    `The recorders covered ${percent(coveredShare)} of the hosts' time ${range}. They saw ${counted(bursts, "burst")}, ${lossyBursts.toLocaleString("en-US")} of them lossy. Lost: ${lost}.`,
  ];
}
