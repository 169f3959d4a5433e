import { compareNames, UNATTRIBUTED } from "../base/names.ts";
import { type Burst, isContended, type ReportTask } from "../events/reports/report.ts";
import { entry, sumBy, sumMeasured } from "./arrays.ts";
import type { Rack, RackHost } from "./rack.ts";

/** Every task with traffic, largest `contendedBytes` first. */
export function summariseTasks(rack: Rack, withSeries: boolean): ReportTask[] {
  const tasks = new Map<string, ReportTask>();
  for (const host of rack.hosts.filter((host) => host.ports.length > 0)) {
    const name = host.set.host;
    const bursts = host.ports.flatMap((port) => port.bursts);
    for (const { series, ...own } of hostTasks(host, bursts)) {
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
        ...(withSeries && { series: [] }),
      }));
      total.user ??= user;
      if (total.hosts.at(-1) !== name) total.hosts.push(name);
      total.ingressBytes += own.ingressBytes;
      total.egressBytes = sumMeasured([total.egressBytes, own.egressBytes]);
      if (host.clockErrorUs !== null) total.contendedBytes ??= 0;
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
  return [...tasks.values()].sort(
    (a, b) =>
      (b.contendedBytes ?? 0) - (a.contendedBytes ?? 0) ||
      b.burstBytes - a.burstBytes ||
      b.ingressBytes - a.ingressBytes ||
      compareNames(a.task, b.task),
  );
}

type HostTask = Pick<ReportTask, "task" | "workload" | "user" | "ingressBytes" | "egressBytes"> & {
  series: () => number[];
};

/** One host's tasks that had traffic, and `unattributed` for what its ports saw beyond them. */
function hostTasks(host: RackHost, bursts: Burst[]): HostTask[] {
  const { tasks: named, ports } = host;
  const tasks = named.map(({ task, workload, user, egressBytes, ingressBytes, ingress }): HostTask => {
    return { task, workload, user, egressBytes, ingressBytes, series: () => Array.from(ingress) };
  });
  const portIngress = sumBy(ports, (port) => port.totals.ingressBytes ?? 0);
  const portEgress = sumMeasured(ports.map((port) => port.totals.egressBytes));
  // The two hooks can put a packet in different buckets, so a burst may hold a remainder that the totals do not.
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
  const hadTraffic = (task: HostTask): boolean => task.ingressBytes > 0 || (task.egressBytes ?? 0) > 0;
  return [...tasks, rest].filter(hadTraffic);
}
