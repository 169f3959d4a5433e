import type { ReportEvent } from "../../../events/reports/report-event.ts";

type Advice = ReportEvent["data"]["advice"];

/** A scheduler in miniature. All that it knows of racks, hosts and harm comes from report events. */
export class Placer {
  private readonly racks = new Map<string, Advice>();

  observe({ data: { advice } }: Pick<ReportEvent, "data">): void {
    const known = this.racks.get(advice.rack);
    // Events may repeat, or arrive late.
    if (!known || known.asOf <= advice.asOf) this.racks.set(advice.rack, advice);
  }

  /** The workloads that it is advised to spread, with the reason. */
  advised(nowMs: number): Advice["spread"] {
    return [...this.racks.values()].flatMap(({ spread }) => spread).filter((one) => Date.parse(one.expiresAt) > nowMs);
  }

  /** Moves a workload's tasks, one to a host, out of the racks to avoid, for as long as that evens the racks out. */
  place(workload: string, hosts: readonly string[], nowMs: number): string[] {
    const avoid = this.advised(nowMs).flatMap((one) => (one.workload === workload ? one.avoidRacks : []));
    const placed = [...hosts];
    const load = (rack: Advice): number => rack.hosts.filter((host) => placed.includes(host)).length;
    const racks = [...this.racks.values()];
    for (const [index, host] of hosts.entries()) {
      const from = racks.find((rack) => avoid.includes(rack.rack) && rack.hosts.includes(host));
      const [to] = racks
        .filter((rack) => !avoid.includes(rack.rack) && load(rack) < rack.hosts.length)
        .sort((a, b) => load(a) - load(b));
      const free = to?.hosts.find((candidate) => !placed.includes(candidate));
      if (from && to && free && load(from) > load(to) + 1) placed[index] = free;
    }
    return placed;
  }
}
