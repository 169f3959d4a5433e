import type { RdmaPort } from "../../events/reports/rdma.ts";
import type { Report, ReportSummary } from "../../events/reports/report.ts";

/**
 * A revision never changes, though the correlator's rules do. So all that its event said stands, and `fresh` adds only
 * what the event had no room for: the bursts, the series, and the ends of lists that were cut.
 */
export function asPublished(fresh: Report, { shortened, ...published }: ReportSummary): Report {
  const portKey = (port: ReportSummary["ports"][number]): string => JSON.stringify([port.host, port.interface]);
  const rdmaKey = ({ host, device }: RdmaPort): string => JSON.stringify([host, device]);
  const wasCut = (list: string): boolean => shortened?.includes(list) ?? false;
  const moreFindings = wasCut("findings") ? fresh.findings.slice(published.findings.length) : [];
  return {
    ...published,
    ports: joined(published.ports, fresh.ports, wasCut("ports"), portKey, (port, { series, counters, loss }) => ({
      ...port,
      ...(series && { series }),
      ...(port.loss && { loss: { ...port.loss, series: loss?.series } }),
      ...(port.counters && counters && { counters }),
    })),
    ...(published.rdma && {
      rdma: joined(published.rdma, fresh.rdma ?? [], wasCut("rdma"), rdmaKey, (port, { counters }) => ({
        ...port,
        counters,
      })),
    }),
    bursts: fresh.bursts,
    contention: { ...published.contention, series: fresh.contention.series },
    tasks: joined(
      published.tasks,
      fresh.tasks,
      wasCut("tasks"),
      ({ task }) => task,
      (task, { series }) => ({ ...task, series }),
    ),
    findings: [...published.findings, ...moreFindings],
  };
}

/** The published items with their detail, and then those that the event left out. */
function joined<Item, Detailed extends Item>(
  published: Item[],
  fresh: Detailed[],
  wasCut: boolean,
  keyOf: (item: Item) => string,
  withDetail: (item: Item, detail: Detailed) => Detailed,
): Item[] {
  const details = new Map(fresh.map((item) => [keyOf(item), item]));
  const known = published.map((item) => {
    const detail = details.get(keyOf(item));
    details.delete(keyOf(item));
    return detail ? withDetail(item, detail) : item;
  });
  return wasCut ? [...known, ...details.values()] : known;
}
