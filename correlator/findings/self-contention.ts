import { isNamed } from "../../base/task-names.ts";
import { counted } from "../../base/wording.ts";
import type { Thresholds } from "../../events/reports/analysis-settings.ts";
import { groupBy, peak, sumBy } from "../arrays.ts";
import type { Rack, RackPort } from "../rack.ts";
import { atLeastTogether, poissonTail } from "./chance.ts";
import { graded, hadLoss, harmOf, type Weighed } from "./harm.ts";
import { countsOf, hostsOf, type Owned, type Presence, withTasks } from "./owners.ts";

const MAX_CHANCE = 0.001;
/** Bursts are in step where they meet this many times more than chance has it, for this share of their time. */
const MIN_LIFT = 2;
const MIN_SHARE = 0.25;
/** Steady senders that were held up together catch up together, for a moment. That is no habit of bursting. */
const MIN_TOGETHER_US = 4000;

/** A workload that contends with itself, whenever it holds `level` ports or more. */
export interface Contention {
  presence: Presence;
  level: number;
  bursts: Owned[];
  finding: Weighed;
}

export function findSelfContention(
  rack: Rack,
  presence: Presence,
  faulty: ReadonlySet<RackPort>,
): Contention | undefined {
  const { thresholds } = rack.scope.settings;
  const { bursts, counts } = presence;
  const byPort = groupBy(bursts, ({ port }) => port);
  if (byPort.size < 2) return undefined;
  const levels = levelsOf(counts);
  const at = (level: number): Owned[] => bursts.filter(({ start, end }) => peak(counts, start, end) >= level);
  const mean = busyBuckets(bursts) / counts.length;
  const switchPorts = rack.ports.filter(
    (port) => port.clockErrorUs !== null && port.samples.switch === presence.switch,
  );
  const crowded = mean >= thresholds.highContentionShare * switchPorts.length;
  const inStep = stepLevels(levels, [...byPort.values()], counts.length);
  const lasts = (level: number): boolean =>
    (levels[level]?.buckets ?? 0) * rack.scope.window.intervalUs >= MIN_TOGETHER_US;
  let level = inStep.find((level) => level >= thresholds.contendingPorts && lasts(level));
  if (level === undefined && crowded && mean >= thresholds.contendingPorts) level = thresholds.contendingPorts;
  // Less than that is everyday overlap, unless it is what loses the packets.
  if (level === undefined && (inStep.length > 0 || crowded) && overlapLoses(bursts, at(2), faulty, thresholds))
    level = 2;
  if (level === undefined) return undefined;
  const together = at(level);
  const episodes = inStep.length > 0 ? (levels[level]?.episodes ?? 0) : undefined;
  return { presence, level, bursts: together, finding: describe(rack, presence, together, episodes, faulty) };
}

interface Level {
  /** Buckets in which at least this many ports burst, the port-buckets in them, and how often it was reached. */
  buckets: number;
  portBuckets: number;
  episodes: number;
}

function levelsOf(counts: Uint32Array): Level[] {
  const levels = Array.from({ length: peak(counts) + 1 }, () => ({ buckets: 0, portBuckets: 0, episodes: 0 }));
  for (let i = 0, before = 0; i < counts.length; i++) {
    const count = counts[i] as number;
    for (let m = 2; m <= count; m++) {
      const level = levels[m] as Level;
      level.buckets++;
      level.portBuckets += count;
      if (m > before) level.episodes++;
    }
    before = count;
  }
  return levels;
}

/** The levels, lowest first, that are reached far more than if each port burst by itself, as often as it does. */
function stepLevels(levels: Level[], byPort: Owned[][], buckets: number): number[] {
  const busy = byPort.map(busyBuckets);
  const total = sumBy(busy, (count) => count);
  const meanLength = total / sumBy(byPort, (bursts) => bursts.length);
  const chances = atLeastTogether(busy.map((count) => count / buckets));
  return levels.flatMap((level, m) => {
    const dueBuckets = buckets * (chances[m] ?? 0);
    // An episode ends when any of its m bursts does.
    const dueEpisodes = dueBuckets * Math.min(1, m / meanLength);
    const material = level.portBuckets >= MIN_SHARE * total && level.buckets >= MIN_LIFT * dueBuckets;
    return material && poissonTail(level.episodes, dueEpisodes) < MAX_CHANCE ? [m] : [];
  });
}

/** Loss on several ports, and at twice the rate of the workload's lone bursts. */
function overlapLoses(all: Owned[], together: Owned[], faulty: ReadonlySet<RackPort>, thresholds: Thresholds): boolean {
  const lossy = (owned: Owned[]): Owned[] => owned.filter((one) => hadLoss(one) && !faulty.has(one.port));
  const lost = lossy(together);
  const loneShare = (lossy(all).length - lost.length) / Math.max(1, all.length - together.length);
  const worstPort = Math.max(0, ...[...groupBy(lost, ({ port }) => port).values()].map((own) => own.length));
  const spread = worstPort <= lost.length * 0.75;
  return (
    spread && lost.length >= 2 * loneShare * together.length && harmOf(together, faulty, thresholds).level === "heavy"
  );
}

function describe(
  rack: Rack,
  presence: Presence,
  together: Owned[],
  episodes: number | undefined,
  faulty: ReadonlySet<RackPort>,
): Weighed {
  const { workload, counts } = presence;
  const { intervalUs, buckets } = rack.scope.window;
  const harm = harmOf(together, faulty, rack.scope.settings.thresholds);
  const hosts = hostsOf(together);
  const maxPorts = peak(counts);
  const meanPorts = busyBuckets(presence.bursts) / buckets;
  const trimmed = together.map(({ port, start, end }) => {
    const trim = Math.round((port.clockErrorUs ?? 0) / intervalUs);
    return { start: start + trim, end: end - trim };
  });
  const certainPorts = peak(countsOf(trimmed, buckets));
  const ports = together.some(({ port }) => port.set.ports.length > 1) ? "ports" : "hosts";
  const pattern =
    episodes === undefined
      ? `keeps ${meanPorts.toFixed(1)} ${ports} in a burst on average, and up to ${maxPorts}`
      : `bursts on up to ${maxPorts} ${ports} at once${episodes > 1 ? `, ${counted(episodes, "time")}` : ""}`;
  const doubt = certainPorts < 2 ? " The clocks are too loose to be certain of the overlap." : "";
  const named = isNamed(workload);
  return {
    kind: named ? "self-contention" : "unattributed-contention",
    ...graded(harm),
    message: `${named ? withTasks(workload, together) : "Traffic of no known task"} ${pattern}, and contends${named ? " with itself" : ""} for the switch's buffer. ${harm.text}${doubt}`,
    nextStep: named
      ? `Spread ${workload} over more racks, or stagger or pace its transfers.`
      : together[0]?.port.set.origin === "meta"
        ? "Look for a task that these hosts share, in their records' tw_tasks."
        : "Run rackscope doctor on these hosts to see why the traffic has no task. Forwarded and bridged traffic has none.",
    hosts,
    ...(named && { culprit: workload }),
    evidence: {
      switch: presence.switch,
      maxPorts,
      certainPorts,
      meanPorts,
      episodes: episodes ?? null,
      hostShare: hosts.length / rack.hosts.length,
      ...harm.evidence,
    },
    bytes: harm.bytes,
    bursts: together,
  };
}

function busyBuckets(bursts: Owned[]): number {
  return sumBy(bursts, ({ start, end }) => end - start);
}
