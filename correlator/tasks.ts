import { compareNames, UNATTRIBUTED } from "../base/names.ts";
import { type Burst, isContended, type Peer, type ReportTask } from "../events/reports/report.ts";
import { mountsOf } from "../events/samples/fold.ts";
import { sumSparse } from "../events/samples/sparse.ts";
import { entry, groupBy, sumBy, sumMeasured } from "./arrays.ts";
import { MAX_PEERS, mergePeers } from "./peers.ts";
import type { Rack, RackHost } from "./rack.ts";

/** Every task with traffic, largest `contendedBytes` first. */
export function summariseTasks(rack: Rack, withSeries: boolean): ReportTask[] {
  const tasks = new Map<string, ReportTask>();
  const peers = new Map<string, TaskPeer[]>();
  const inexact = new Set<string>();
  for (const host of rack.hosts.filter((host) => host.ports.length > 0)) {
    const name = host.set.host;
    const bursts = host.ports.flatMap((port) => port.bursts);
    const talks = groupBy(
      host.ports.flatMap((port) => port.conversations),
      ({ task }) => task,
    );
    const counted = host.ports.some(({ lost }) => lost);
    for (const { series, ...own } of hostTasks(host, bursts, talks)) {
      const { task, workload, user } = own;
      const total = entry(tasks, task, () => ({
        task,
        workload,
        user,
        hosts: [],
        ingressBytes: 0,
        egressBytes: null,
        burstBytes: 0,
        contendedBytes: null,
        lostPackets: null,
        resentBytes: null,
        peers: [],
        ...(withSeries && { series: [] }),
      }));
      total.user ??= user;
      if (own.alias) total.alias = own.alias;
      if (total.hosts.at(-1) !== name) total.hosts.push(name);
      total.ingressBytes += own.ingressBytes;
      total.egressBytes = sumMeasured([total.egressBytes, own.egressBytes]);
      if (host.clockErrorUs !== null) total.contendedBytes ??= 0;
      if (counted) total.lostPackets ??= 0;
      if (!counted && own.ingressBytes > 0 && host.ports.some(({ samples }) => samples.sawTcp)) inexact.add(task);
      if (host.set.conversations) total.resentBytes ??= 0;
      for (const { address, ingress, egressBytes, resentBytes, lost, lossExact } of talks.get(task) ?? []) {
        if (!lossExact) inexact.add(task);
        const lostPackets = sumSparse(lost);
        const figures = { ingressBytes: sumSparse(ingress), egressBytes, lostPackets };
        entry(peers, task, () => []).push({ ...rack.namePeer(address, host.set, ingress), ...figures });
        total.resentBytes = (total.resentBytes ?? 0) + resentBytes;
        if (counted) total.lostPackets = (total.lostPackets ?? 0) + lostPackets;
      }
      Object.assign(total, mountsOf([total, ...(talks.get(task) ?? [])]));
      total.series?.push({ host: name, ingressBytes: series() });
    }
    for (const burst of bursts) {
      const contended = isContended(burst);
      for (const { task, bytes } of burst.tasks) {
        const total = tasks.get(task) as ReportTask;
        total.burstBytes += bytes;
        if (contended) total.contendedBytes = (total.contendedBytes ?? 0) + bytes;
      }
    }
  }
  for (const task of tasks.values()) {
    task.peers = worstPeers(peers.get(task.task) ?? [], task.lostPackets !== null);
    if (task.lostPackets !== null) task.lossExact = !inexact.has(task.task);
  }
  return [...tasks.values()].sort(
    (a, b) =>
      (b.contendedBytes ?? 0) - (a.contendedBytes ?? 0) ||
      b.burstBytes - a.burstBytes ||
      b.ingressBytes - a.ingressBytes ||
      compareNames(a.task, b.task),
  );
}

type TaskPeer = Peer & Record<"ingressBytes" | "egressBytes" | "lostPackets", number>;

function worstPeers(peers: TaskPeer[], counted: boolean): ReportTask["peers"] {
  const bytes = (peer: TaskPeer): number => peer.ingressBytes + peer.egressBytes;
  return mergePeers(peers, ["ingressBytes", "egressBytes", "lostPackets"])
    .sort((a, b) => b.lostPackets - a.lostPackets || bytes(b) - bytes(a) || compareNames(a.address, b.address))
    .slice(0, MAX_PEERS)
    .map((peer) => (counted ? peer : { ...peer, lostPackets: null }));
}

type HostTask = Pick<ReportTask, "task" | "workload" | "user" | "alias" | "ingressBytes" | "egressBytes"> & {
  series: () => number[];
};

/** One host's tasks that had traffic, and `unattributed` for what its ports saw beyond them. */
function hostTasks(host: RackHost, bursts: Burst[], talks: ReadonlyMap<string, unknown>): HostTask[] {
  const { tasks: named, ports } = host;
  const tasks = named.map(({ task, workload, user, alias, egressBytes, ingressBytes, ingress }): HostTask => {
    return { task, workload, user, alias, egressBytes, ingressBytes, series: () => Array.from(ingress) };
  });
  const portIngress = sumBy(ports, (port) => port.totals.ingressBytes ?? 0);
  const portEgress = sumMeasured(ports.map((port) => port.totals.egressBytes));
  // In format 1 a task's packet may lie in another bucket than its port's, so a burst may hold a remainder that the totals do not.
  const inBursts = sumBy(bursts, (burst) => burst.tasks.find(({ task }) => task === UNATTRIBUTED)?.bytes ?? 0);
  const rest: HostTask = {
    task: UNATTRIBUTED,
    workload: UNATTRIBUTED,
    user: null,
    ingressBytes: Math.max(inBursts, portIngress - sumBy(tasks, (task) => task.ingressBytes)),
    egressBytes: portEgress === null ? null : Math.max(0, portEgress - sumBy(named, (task) => task.egressBytes)),
    series: () =>
      Array.from({ length: host.set.buckets }, (_, i) => {
        const at = ({ ingress }: { ingress: Uint32Array }): number => ingress[i] as number;
        return Math.max(0, sumBy(host.ports, at) - sumBy(named, at));
      }),
  };
  const hadTraffic = (task: HostTask): boolean =>
    task.ingressBytes > 0 || (task.egressBytes ?? 0) > 0 || talks.has(task.task);
  return [...tasks, rest].filter(hadTraffic);
}
