// A task or workload, for the terminal and the page alike.
import { formatBytes, formatDuration } from "../base/units.ts";
import { counted, listed, peerName, percent, SIMULATED } from "../base/wording.ts";
import type { WorkloadFigures, WorkloadReport } from "../events/reports/workload.ts";
import { lossInWords, lossOfTask } from "./loss.ts";
import { type Link, type Sheet, type SheetColumn, type SheetTable, sheetTable, toSecond } from "./sheet.ts";

const MAX_NAMES = 8;

type Fact = Sheet["facts"][number];

/** All but its findings, which are drawn as a report's are. */
export function workloadSheet(report: WorkloadReport): Sheet {
  const { totals, simulated, similar } = report;
  if (totals.captures === 0) {
    return {
      tone: "info",
      headline: `No capture in this time saw ${report.name} among its larger tasks.`,
      caveats: [],
      facts: similar.length > 0 ? [["Did you mean", workloadLinks(similar)]] : [],
      tables: report.sites?.length ? [sites(report)] : [],
    };
  }
  return {
    ...verdictOf(report),
    caveats: [
      simulated && SIMULATED,
      totals.picked > 0 &&
        `This includes ${counted(totals.picked, "triggered or past capture")}, so loss may look more common than it is.`,
    ].filter((caveat) => caveat !== false),
    facts: factsOf(report),
    tables: [racks(report), captures(report), victims(report), peers(report), sites(report)],
  };
}

function verdictOf({ name, workload, totals }: WorkloadReport): Pick<Sheet, "tone" | "headline"> {
  const { captures, partial, blamed, lostPackets, causedPackets } = totals;
  const missed = partial > 0 ? `, ${partial < captures ? `${whole(partial)} of ` : ""}which missed some hosts` : "";
  const seen = `In ${counted(captures, "capture")} of ${counted(totals.racks, "rack")}${missed}`;
  const lossExact = totals.lossExact && partial === 0;
  const lost =
    lostPackets === null
      ? "Its loss was not counted."
      : lostPackets > 0
        ? `It lost ${lossInWords({ packets: lostPackets, exact: lossExact })}.`
        : `It ${lossExact ? "lost no" : "was not seen to lose"} packets.`;
  const who = workload === null ? name : `${name}'s workload`;
  if (blamed === 0) {
    const tone = lostPackets ? "warning" : lostPackets === 0 && lossExact ? "ok" : "info";
    return { tone, headline: `${seen}, no finding blames ${who}. ${lost}` };
  }
  return {
    tone: causedPackets ? "critical" : "warning",
    headline: `${seen}, ${who} is blamed in ${blamed.toLocaleString("en-US")}. ${lost}`,
  };
}

function factsOf({ workload, tasks, totals, advice }: WorkloadReport): Fact[] {
  const { seconds, ingressBytes, egressBytes, causedPackets, causedExact } = totals;
  const out = egressBytes === null ? "" : ` and ${formatBytes(egressBytes)} out`;
  const facts: (Fact | false)[] = [
    workload !== null && ["Workload", workloadLinks([workload])],
    tasks.length > 0 && ["Tasks", workloadLinks(tasks)],
    ["Traffic", [`${formatBytes(ingressBytes)} in${out}, in the ${formatDuration(seconds * 1e6)} that were sampled`]],
    ["Bursts", [burstsInWords(totals)]],
    causedPackets !== null && [
      "Loss caused",
      [
        `${lossInWords({ packets: causedPackets, exact: causedExact })} on the hosts where it is blamed, its own included`,
      ],
    ],
    ...advice.map(
      ({ avoidRacks, reason, expiresAt }): Fact => [
        "Advice",
        [`Place no more of it in ${listed(avoidRacks)} until ${toSecond(expiresAt)}. ${reason}`],
      ],
    ),
  ];
  return facts.filter((fact) => fact !== false);
}

function burstsInWords({ ingressBytes, burstBytes, contendedBytes, bursts }: WorkloadReport["totals"]): string {
  if (burstBytes === 0) return "none";
  const share = (bytes: number): string => percent(Math.min(1, bytes / ingressBytes));
  const contended = contendedBytes === null ? "" : `, and ${share(contendedBytes)} in contended ones`;
  const bytes = `${share(burstBytes)} of its bytes came in bursts${contended}`;
  if (!bursts?.all) return bytes;
  const kinds = (["contended", "lossy"] as const).map((kind) =>
    bursts[kind] === null ? "" : `, ${whole(bursts[kind])} ${kind}`,
  );
  return `${whole(bursts.all)} of its own${kinds.join("")}; ${bytes}`;
}

function workloadLinks(names: string[]): (string | Link)[] {
  const links = names.slice(0, MAX_NAMES).flatMap((name): (string | Link)[] => [", ", { to: "workload", name }]);
  return [...links.slice(1), names.length > MAX_NAMES ? ", and more" : ""];
}

const HARM: SheetColumn<Omit<WorkloadFigures, "captures">>[] = [
  ["In bursts", (row) => formatBytes(row.burstBytes), true],
  ["Lost", (row) => packets(row.lostPackets, row.lossExact), true],
  ["Caused", (row) => (row.blamed > 0 ? packets(row.causedPackets, row.causedExact) : ""), true],
];

function racks(report: WorkloadReport): SheetTable {
  return sheetTable<WorkloadReport["racks"][number]>(
    "Where it ran",
    [
      ["Rack", (row) => ({ to: "rack", name: row.rack })],
      ["Captures", (row) => whole(row.captures), true],
      ["Blamed", (row) => whole(row.blamed), true],
      ...HARM,
      ["Most hosts", (row) => whole(row.hosts), true],
      ["Such as", (row) => listed(row.hostNames, 2)],
    ],
    report.racks,
    cut(report.racks.length, report.totals.racks, "worst"),
  );
}

function captures(report: WorkloadReport): SheetTable {
  return sheetTable<WorkloadReport["captures"][number]>(
    "Captures",
    [
      ["Capture", (row) => ({ to: "capture", name: row.captureId })],
      ["Rack", (row) => ({ to: "rack", name: row.rack })],
      ["Start", (row) => toSecond(row.start)],
      ["Hosts", (row) => whole(row.hosts), true],
      ["Blamed", (row) => (row.blamed > 0 ? "yes" : "no")],
      ...HARM,
    ],
    report.captures,
    cut(report.captures.length, report.totals.captures, "newest"),
  );
}

function victims(report: WorkloadReport): SheetTable {
  return sheetTable<WorkloadReport["victims"][number]>(
    "Others who lost packets where it is blamed",
    [
      ["Workload", (row) => ({ to: "workload", name: row.workload })],
      ["Lost", (row) => packets(row.lostPackets, report.totals.causedExact), true],
    ],
    report.victims,
    report.victims.length > 0 ? fromSome(report) : undefined,
  );
}

function peers(report: WorkloadReport): SheetTable {
  return sheetTable<WorkloadReport["peers"][number]>(
    "Main peers",
    [
      ["Peer", (row) => peerName({ ...row, task: null })],
      ["Task", ({ task }) => (task === null ? null : { to: "workload", name: task })],
      ["Rack or site", ({ rack, site }) => (rack === null ? site : { to: "rack", name: rack })],
      ["In", (row) => formatBytes(row.ingressBytes), true],
      ["Out", (row) => formatBytes(row.egressBytes), true],
      ["Lost", (row) => packets(row.lostPackets, report.totals.lossExact), true],
    ],
    report.peers,
    report.peers.length > 0 ? fromSome(report) : undefined,
  );
}

function sites({ sites, sitesNote }: WorkloadReport): SheetTable {
  const none = sites === null ? "Unknown." : sites.length === 0 && "None was counted.";
  return sheetTable<NonNullable<typeof sites>[number]>(
    "Between sites",
    [
      ["From its hosts at", (row) => row.site],
      ["Other site", (row) => row.otherSite],
      ["Sent", (row) => formatBytes(row.sentBytes), true],
      ["Received", (row) => formatBytes(row.receivedBytes), true],
    ],
    sites ?? [],
    [none, sitesNote].filter(Boolean).join(" "),
  );
}

/** For what is read from whole reports. */
export function fromSome({ capturesRead, totals }: WorkloadReport): string | undefined {
  return capturesRead < totals.captures
    ? `From ${capturesRead} of its ${counted(totals.captures, "capture")}: the newest and the worst.`
    : undefined;
}

function cut(shown: number, all: number, which: string): string | undefined {
  return shown < all ? `These are the ${which} ${whole(shown)} of ${whole(all)}.` : undefined;
}

function whole(count: number): string {
  return count.toLocaleString("en-US");
}

function packets(lostPackets: number | null, lossExact: boolean): string | null {
  return lossOfTask({ lostPackets, lossExact });
}
