// From a rack's sample sets to its report, with no I/O or clock, so the same input always gives the same bytes. Each port's
// ingress is cut into bursts, which are laid over each other, within their clocks' bounds, to give contention. Each burst's
// bytes and loss are shared among its tasks and senders. findings/explain.ts then draws conclusions from all that.
import { formatTime } from "../base/units.ts";
import type { AbsentHost, ReportScope } from "../events/reports/correlation.ts";
import { isContended, type Report } from "../events/reports/report.ts";
import type { Origin, SampleSet } from "../events/samples/sample-set.ts";
import { summariseContention } from "./contention.ts";
import { explain } from "./findings/explain.ts";
import { retransmitsOf } from "./loss.ts";
import { describePorts } from "./ports.ts";
import { buildRack } from "./rack.ts";
import { listRdma } from "./rdma.ts";
import { summariseTasks } from "./tasks.ts";

/** Sample sets in, one for each host; report out. The same sets give the same report, whatever their order. */
export function correlate(scope: ReportScope, sets: SampleSet[], options: { series?: boolean } = {}): Report {
  const { window } = scope;
  const withSeries = options.series ?? false;
  const onGrid = (set: SampleSet): boolean =>
    set.startUs === window.startUs && set.intervalUs === window.intervalUs && set.buckets === window.buckets;
  const isFar = ({ host }: SampleSet): boolean => scope.farEnds?.includes(host) ?? false;
  const own = sets.filter((set) => !isFar(set));
  const rack = buildRack(scope, own.filter(onGrid), sets.filter(isFar).filter(onGrid));
  const strays = own.filter((set) => !onGrid(set)).map(stray);
  const ports = describePorts(rack, [...scope.absent, ...strays], withSeries);
  const bursts = rack.ports.flatMap((port) => port.bursts);
  return {
    schemaVersion: 1,
    captureId: scope.captureId,
    revision: scope.revision,
    rack: scope.rack,
    status: rack.ports.length === 0 ? "failed" : rack.ports.length < ports.length ? "partial" : "complete",
    origin: originOf(sets),
    ...(scope.cause && { cause: scope.cause }),
    start: formatTime(window.startUs),
    intervalUs: window.intervalUs,
    buckets: window.buckets,
    repairWindowUs: scope.settings.repairWindowUs,
    ports,
    ...listRdma(rack, withSeries),
    bursts,
    burstCounts: {
      all: bursts.length,
      contended: rack.measured.size > 0 ? bursts.filter(isContended).length : null,
      lossy: rack.ports.some(({ lost, samples }) => lost ?? retransmitsOf(samples))
        ? bursts.filter((burst) => burst.lossy).length
        : null,
    },
    contention: summariseContention(rack.measured, rack.certain, withSeries),
    tasks: summariseTasks(rack, withSeries),
    findings: explain(rack),
  };
}

function stray({ host, ports }: SampleSet): AbsentHost {
  return { host, ports, status: "missing", reasonCode: "wrong-window", reason: "Its samples cover another window." };
}

/** One simulated host makes the whole report simulated. */
function originOf(sets: SampleSet[]): Origin {
  return (["simulated", "meta"] as const).find((origin) => sets.some((set) => set.origin === origin)) ?? "measured";
}
