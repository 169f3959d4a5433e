import { healthMetric, troubleOf } from "../base/health.ts";
import { LIMITS } from "../base/limits.ts";
import { byLabel, type Metric, renderMetrics } from "../base/metrics.ts";
import { parseTimeUs } from "../base/units.ts";
import type { Client } from "../client/client.ts";
import { type CaptureRow, HostRow } from "../events/requests/api.ts";
import type { CoordinatorDaemon } from "./daemon.ts";
import type { Monitoring } from "./http/app.ts";
import { linkMetrics } from "./link-metrics.ts";

/** Users name only racks and links. Hosts, tasks and users are never labels here. */
const MAX_RACK_LABELS = 1000;
const RECENT_US = 2 * 3600 * 1_000_000;
/** The log may be out of reach, and a scrape must still answer. */
const PATIENCE_MS = 2000;

export function monitorCoordinator(coordinator: CoordinatorDaemon, client: Client): Monitoring {
  return {
    trouble: () => troubleOf(coordinator.health()),
    async metrics() {
      const { stats } = coordinator;
      const inTime = (metrics: Promise<Metric[]>): Promise<Metric[]> =>
        new Promise((resolve) => {
          setTimeout(resolve, PATIENCE_MS, []).unref();
          metrics.then(resolve, () => resolve([]));
        });
      const leading = coordinator.term() !== undefined;
      const ofLinks = async (): Promise<Metric[]> => linkMetrics(await client.wan("links", {}, 0), Date.now() * 1000);
      const ofLeader = leading ? [fleetMetrics(coordinator), rackMetrics(client), ofLinks()] : [];
      const queried = await Promise.all([...ofLeader, ...coordinator.readModelMetrics()].map(inTime));
      const health = coordinator.health();
      return renderMetrics([
        healthMetric("coordinator", health),
        ["rackscope_coordinator_connected", "1 while connected to NATS.", Number(health.nats === null)],
        [
          "rackscope_coordinator_read_model_ok",
          "1 while its read model can be updated.",
          Number(health["read-model"] === null),
        ],
        ["rackscope_coordinator_leader", "1 on the leader, and 0 on a standby.", Number(leading)],
        ["rackscope_coordinator_elections_total", "Times that this process took the lead.", stats.elections],
        ["rackscope_coordinator_events_total", "Events that it logged.", stats.eventsLogged],
        ["rackscope_coordinator_sample_sets_total", "Sample sets that it logged.", stats.sampleSets],
        [
          "rackscope_coordinator_sample_sets_unused_total",
          "Repeats, and sets too late to use.",
          stats.sampleSetsUnused,
        ],
        ["rackscope_coordinator_malformed_messages_total", "Messages that could not be used.", stats.malformedMessages],
        [
          "rackscope_coordinator_reports_total",
          "Revisions published.",
          byLabel("status", Object.entries(stats.reports)),
        ],
        ...queried.flat(),
      ]);
    },
  };
}

async function fleetMetrics({ term, presence }: CoordinatorDaemon): Promise<Metric[]> {
  const metrics = await term()?.read((state): Metric[] => {
    const hosts = new Map(HostRow.shape.status.exclude(["no-agent"]).options.map((status) => [status, 0]));
    for (const host of state.hosts.keys()) {
      const status = presence.status(host);
      hosts.set(status, (hosts.get(status) ?? 0) + 1);
    }
    const { captured, waiting, passed } = state.episodes;
    const sweeps = [...state.sweeps.values()].filter(({ status }) => status === "active");
    // Beyond the limit, a rack might be in this gauge and not in the others, and so seem unwatched.
    const racks = state.racks.size > MAX_RACK_LABELS ? [] : [...state.racks];
    const records = (host: string): boolean => presence.status(host) === "alive" && presence.isRecording(host);
    const recording = racks.map(([rack, members]): [string, number] => [rack, [...members].filter(records).length]);
    return [
      ["rackscope_rack_recording_hosts", "The rack's live hosts whose recorder runs.", byLabel("rack", recording)],
      ["rackscope_hosts", "Hosts on the roster.", byLabel("status", hosts)],
      ["rackscope_paused", "1 while sampling is paused.", Number(state.paused !== null)],
      ["rackscope_captures_active", "Captures that are queued, sampling or being reported.", state.active.size],
      ["rackscope_sweeps_running", "Sweeps that are running.", sweeps.length],
      ["rackscope_episodes_captured_total", "Episodes that a trigger captured.", captured],
      ["rackscope_episodes_waiting", "Episodes that wait for a cooldown or for the budget.", waiting.length],
      ["rackscope_episodes_passed_total", "Episodes that got no capture.", byLabel("reason", Object.entries(passed))],
    ];
  });
  return metrics ?? [];
}

async function rackMetrics(client: Client): Promise<Metric[]> {
  const nowUs = Date.now() * 1000;
  // One that a clock which was ahead has dated would stay the newest, and never age.
  const filter = { sinceUs: nowUs - RECENT_US, untilUs: nowUs + LIMITS.maxLeadUs, limit: 5 * MAX_RACK_LABELS };
  const newest = new Map<string, CaptureRow>();
  for (const row of await client.reports("captures", filter, 0)) {
    if (!newest.has(row.rack) && newest.size < MAX_RACK_LABELS && row.status !== "failed") newest.set(row.rack, row);
  }
  const gauge = (name: string, what: string, pick: (row: CaptureRow) => number | null): Metric => [
    `rackscope_rack_${name}`,
    `${what} in the rack's newest capture of the last 2 hours.`,
    byLabel(
      "rack",
      Array.from(newest, ([rack, row]) => [rack, pick(row)]),
    ),
  ];
  return [
    gauge("capture_age_seconds", "The time since the start", (row) =>
      Math.max(0, Date.now() / 1e3 - parseTimeUs(row.start) / 1e6),
    ),
    gauge("bursts", "Bursts", (row) => row.bursts),
    gauge("lossy_bursts", "Lossy bursts", (row) => row.lossyBursts),
    gauge("lost_packets", "Lost packets", (row) => row.lostPackets ?? null),
    gauge("contention_max", "The highest contention", (row) => row.maxContention),
  ];
}
