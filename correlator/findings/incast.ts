import { isNamed } from "../../base/task-names.ts";
import { listed, peerName, percent } from "../../base/wording.ts";
import { groupBy, sum, sumBy } from "../arrays.ts";
import { MAX_PEERS, mergePeers } from "../peers.ts";
import type { Rack, RackPort } from "../rack.ts";
import { poissonTail } from "./chance.ts";
import { graded, type Harm, hadLoss, harmOf, hasFanIn, type Weighed } from "./harm.ts";
import { hostsOf, type Owned, withTasks } from "./owners.ts";

/** Many flows are an incast only where they arrive together: this many times the port's flows between bursts. */
const MIN_FLOW_RISE = 2;
/** Ordinary bursts get some marks. Without loss, it takes marks on this share of the bytes. */
const MIN_ECN_SHARE = 0.5;

const MAX_CHANCE = 0.005;
/** Losing this share of the bytes needs no statistics. */
const PLAIN_LOSS_SHARE = 0.03;

/** Give it the bursts that no contention explains. */
export function findIncasts(rack: Rack, owned: Owned[], faulty: ReadonlySet<RackPort>): Weighed[] {
  const { thresholds } = rack.scope.settings;
  const lostInRack = owned.filter((one) => hadLoss(one) && !faulty.has(one.port)).length;
  const tries = new Set(owned.filter((one) => hasFanIn(one, thresholds)).map(({ port }) => port)).size;
  // Every port is tried, so a few lossy bursts somewhere are to be expected, at the rate of the rack's other bursts.
  const beyondChance = ({ lost, lostBytes, evidence: { bursts, burstBytes } }: Harm): boolean => {
    const elsewhere = (lostInRack - lost) / Math.max(1, owned.length - bursts);
    const usual = Math.min(Math.max(elsewhere, thresholds.lossyShare / 10), thresholds.lossyShare / 3);
    return poissonTail(lost, bursts * usual) * tries < MAX_CHANCE || lostBytes >= burstBytes * PLAIN_LOSS_SHARE;
  };
  const marked = ({ evidence: { bursts, ecnBytes, burstBytes } }: Harm): boolean =>
    bursts >= thresholds.lossyBursts && (ecnBytes ?? 0) >= burstBytes * MIN_ECN_SHARE;
  const hurts = (harm: Harm): boolean => (harm.level === "heavy" && beyondChance(harm)) || marked(harm);
  const candidates = owned.filter((one) => hasFanIn(one, thresholds));
  const fanIns = [...groupBy(candidates, ({ port }) => port)].flatMap(([port, own]) => {
    const usual = flowsBetweenBursts(port);
    return own.filter(({ burst }) => (burst.maxFlows ?? 0) >= MIN_FLOW_RISE * usual);
  });
  return [...groupBy(fanIns, ({ workload }) => workload)].flatMap(([workload, all]) => {
    const ports = [...groupBy(all, ({ port }) => port).values()];
    // One aggregator in trouble must not vanish among its workload's healthy hosts.
    const troubled = ports
      .filter((own) => own.length >= thresholds.lossyBursts && hurts(harmOf(own, faulty, thresholds)))
      .flat();
    const bursts = troubled.length > 0 ? troubled : all;
    const harm = harmOf(bursts, faulty, thresholds);
    return hurts(harm) ? [describe(workload, bursts, harm)] : [];
  });
}

function flowsBetweenBursts({ samples, runs }: RackPort): number {
  const { flows } = samples.series;
  if (!flows) return 0;
  const buckets = flows.length - sumBy(runs, ({ start, end }) => end - start);
  return (sum(flows) - sumBy(runs, ({ start, end }) => sum(flows, start, end))) / Math.max(1, buckets);
}

function describe(workload: string, bursts: Owned[], harm: Harm): Weighed {
  const counts = bursts.map(({ burst }) => burst.maxFlows ?? 0).sort((a, b) => a - b);
  const [medianFlows, flows] = [counts[counts.length >> 1] ?? 0, counts.at(-1) ?? 0];
  const flowsSaturated = bursts.some(({ burst }) => burst.flowsSaturated);
  const hosts = hostsOf(bursts);
  const named = isNamed(workload);
  const fanIn = `${flowsSaturated ? "over" : "up to"} ${flows} flows at once`;
  const senders = mergePeers(
    bursts.flatMap(({ burst }) => burst.senders ?? []),
    ["bytes"],
  )
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, MAX_PEERS);
  const shares = senders.map((sender) => `${peerName(sender)} (${percent(sender.bytes / harm.evidence.burstBytes)})`);
  const from =
    senders.length > 0
      ? ` The largest ${senders.length > 1 ? "senders are" : "sender is"} ${listed(shares, MAX_PEERS)}.`
      : "";
  return {
    kind: "incast",
    ...graded(harm),
    message: `Incast: ${fanIn} overrun the queue of ${named ? withTasks(workload, bursts) : "an unknown task"} on ${listed(hosts)}.${from} ${harm.text}`,
    nextStep: "Ask fewer senders at a time, or add jitter to their replies. Moving the workload will not help.",
    hosts,
    ...(named && { culprit: workload }),
    ...(senders.length > 0 && { senders }),
    evidence: { flows, medianFlows, flowsSaturated, ...harm.evidence },
    bytes: harm.bytes,
    bursts,
  };
}
