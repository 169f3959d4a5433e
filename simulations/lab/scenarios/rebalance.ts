import { RackscopeError } from "../../../base/errors.ts";
import { formatBytes } from "../../../base/units.ts";
import type { Client } from "../../../client/client.ts";
import type { Report } from "../../../events/reports/report.ts";
import { onGrid } from "../../../events/samples/window.ts";
import { renderTable } from "../../../formats/table.ts";
import { LEAD_MS, startControlPlane } from "../control-plane.ts";
import { buildRack, type Host, type Rack } from "../rack.ts";
import { type SharedBuffer, shareBuffer, totalDrops } from "../shared-buffer.ts";
import { placeWorkload } from "../traffic.ts";
import { waitFor } from "../wait.ts";
import { Placer } from "./placer.ts";
import { training } from "./plots.ts";
import type { Scenario } from "./scenario.ts";
import { pace } from "./stage.ts";

const HOSTS_PER_RACK = 4;
const { linkBitsPerSecond, intervalUs } = pace(2);
const ROUND_MS = 100;
const WINDOW_MS = 1000;
/** Advice takes three captures that show harm. */
const MAX_CAPTURES = 6;

interface Site {
  rack: Rack;
  buffer: SharedBuffer;
}

/** One capture of both racks, with the switches' and the senders' own counts over its window. */
interface Measurement {
  hosts: string[];
  sentBytes: number;
  droppedPackets: number;
  reports: Report[];
}

export const rebalance: Scenario = async function* (lab, progress) {
  progress(`Building two racks of ${HOSTS_PER_RACK} hosts`);
  const racks = ["a", "b"].map((name, index) =>
    buildRack(lab, { name, hosts: HOSTS_PER_RACK, number: index + 1, linkBitsPerSecond }),
  );
  const everyHost = racks.flatMap((rack) => rack.hosts);
  progress("Starting NATS, the coordinator and the agents");
  const sites = await Promise.all(racks.map(async (rack) => ({ rack, buffer: await shareBuffer(rack) })));
  const plane = await startControlPlane(lab);
  await plane.startAgents(everyHost);

  const placer = new Placer();
  const heard = new Set<string>();
  plane.client.subscribeReports((event) => {
    placer.observe(event);
    heard.add(event.data.captureId);
  });

  const packed = everyHost.slice(0, HOSTS_PER_RACK);
  for (let captures = 1; captures <= MAX_CAPTURES; captures++) {
    progress(`Capture ${captures}: the job is packed into rack a, and the placer waits for advice`);
    const before = await measure(plane.client, sites, packed);
    await waitFor("the report events", () => before.reports.every(({ captureId }) => heard.has(captureId)));
    const [advice] = placer.advised(Date.now());
    if (!advice) continue;

    const moved = placer.place(advice.workload, before.hosts, Date.now());
    progress("Capturing again, with the job spread");
    const after = await measure(
      plane.client,
      sites,
      everyHost.filter(({ name }) => moved.includes(name)),
    );
    for (const report of before.reports.slice(0, 1)) yield { report };
    yield { text: `\nAdvice after ${captures} captures: ${advice.reason}` };
    for (const report of after.reports.slice(0, 1)) yield { report };
    const figures = ({ reports, ...rest }: Measurement): object => ({
      ...rest,
      captureIds: reports.map((r) => r.captureId),
    });
    yield {
      text: `\n${sideBySide(before, after)}`,
      documents: [{ advice, before: figures(before), after: figures(after) }],
    };
    return;
  }
  throw new RackscopeError(
    "no-advice",
    `${MAX_CAPTURES} captures gave no advice.`,
    "Try again when the machine is less busy.",
  );
};

/** Runs the job on `hosts` for exactly one window, so that every measurement has the same bursts. */
async function measure(client: Client, sites: Site[], hosts: Host[]): Promise<Measurement> {
  const drops = async (): Promise<number> =>
    totalDrops((await Promise.all(sites.map(({ buffer }) => buffer.counters()))).flat());
  const droppedBefore = await drops();
  const jobs = await Promise.all(
    sites.map(({ rack }) =>
      placeWorkload({ ...training(hosts.filter((host) => host.rack === rack.name)), from: rack.remote }),
    ),
  );
  const fromMs = onGrid(Date.now() + LEAD_MS, ROUND_MS);
  const window = { startUs: fromMs * 1000, intervalUs, buckets: (WINDOW_MS * 1000) / intervalUs };
  const [reports] = await Promise.all([
    Promise.all(sites.map(({ rack }) => client.capture({ rack: rack.name, ...window }, { series: true }))),
    ...jobs.map((job) => job.start({ everyMs: ROUND_MS, offsetMs: 10, fromMs, untilMs: fromMs + WINDOW_MS })),
  ]);
  const sent = await Promise.all(jobs.map(({ sender }) => sender.totals()));
  const droppedPackets = (await drops()) - droppedBefore;
  await Promise.all(jobs.map((job) => job.stop()));
  const sentBytes = sent.reduce((total, each) => total + each.sentBytes, 0);
  return { hosts: hosts.map(({ name }) => name), sentBytes, droppedPackets, reports };
}

function sideBySide(before: Measurement, after: Measurement): string {
  const perRack = (value: (report: Report) => number | null) => (measurement: Measurement) =>
    measurement.reports.map((report) => `${report.rack}: ${value(report) ?? "-"}`).join(", ");
  const rows: [string, (measurement: Measurement) => string][] = [
    ["The job's hosts", ({ hosts }) => hosts.join(" ")],
    ["Sent to it", ({ sentBytes }) => formatBytes(sentBytes)],
    ["Most contention", perRack((report) => report.contention.max)],
    ["Lossy bursts", perRack((report) => report.burstCounts.lossy)],
    ["Packets that the switches dropped", ({ droppedPackets }) => `${droppedPackets}`],
  ];
  return renderTable(
    ["", "BEFORE", "AFTER"],
    rows.map(([title, cell]) => [title, cell(before), cell(after)]),
  );
}
