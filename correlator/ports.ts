import { compareNames } from "../base/names.ts";
import type { AbsentHost } from "../events/reports/correlation.ts";
import type { ReportPort } from "../events/reports/report.ts";
import type { Port, PortSamples, Reason } from "../events/samples/sample-set.ts";
import { ADDED_SERIES, COUNTERS, SERIES, specOf } from "../events/samples/series.ts";
import { byName, sum, sumMeasured } from "./arrays.ts";
import { losers, retransmitsOf } from "./loss.ts";
import type { Rack, RackPort } from "./rack.ts";
import { switchSideOf } from "./switch-side.ts";

const MAX_LOSERS = 3;
const NO_SERIES: Reason = { reasonCode: "no-series", reason: "Its sample set holds no ingress series." };

/** Every port of the rack in name order, sampled or not. */
export function describePorts(rack: Rack, absent: AbsentHost[], withSeries: boolean): ReportPort[] {
  const lost = rack.hosts.flatMap(({ set, ports }) =>
    set.ports
      .filter((samples) => !ports.some((port) => port.samples === samples))
      .map((samples) => unsampled(set.host, samples, "missing", samples.failure ?? NO_SERIES)),
  );
  const delivered = new Set(rack.hosts.map(({ set }) => set.host));
  const away = absent
    .filter(({ host }) => !delivered.has(host))
    .flatMap((host) =>
      (host.ports.length > 0 ? host.ports : [null]).map((port) => unsampled(host.host, port, host.status, host)),
    );
  const ports = rack.ports.map((port) => sampled(port, withSeries));
  if (lost.length + away.length === 0) return ports;
  const unseen = [...lost, ...away].map((port) => {
    const switchSide = switchSideOf(rack.scope, { ...port, ingressBytes: null });
    return { ...port, ...(switchSide && { switchSide }) };
  });
  return [...ports, ...unseen].sort(
    (a, b) => compareNames(a.host, b.host) || compareNames(a.interface ?? "", b.interface ?? ""),
  );
}

function sampled(port: RackPort, withSeries: boolean): ReportPort {
  const { set, samples, totals, clockErrorUs, bursts, switchSide } = port;
  const { series, nic, linkDown } = samples;
  return {
    host: set.host,
    interface: samples.interface,
    switch: samples.switch,
    ...(samples.switchPort && { switchPort: samples.switchPort }),
    status: "sampled",
    linkBitsPerSecond: samples.linkBitsPerSecond,
    clockErrorUs,
    clock: set.clock,
    nicDrops: nic && sumMeasured([nic.dropped, nic.missed, nic.crcErrors]),
    nic,
    ...(linkDown && { linkDown }),
    totals,
    ...countersOf(samples, withSeries),
    burstCount: bursts.length,
    ...lossOf(port, withSeries),
    ...(switchSide && { switchSide }),
    ...(withSeries && { series: byName(SERIES, (name) => (series[name] ? Array.from(series[name]) : null)) }),
  };
}

function lossOf(port: RackPort, withSeries: boolean): Pick<ReportPort, "loss" | "lossRule"> {
  const { lost, samples } = port;
  if (!lost || !samples.loss) return { loss: null, ...(retransmitsOf(samples) && { lossRule: "retransmits" }) };
  const tasks = losers([port])
    .slice(0, MAX_LOSERS)
    .map(([task, packets]) => ({ task, packets }));
  return { loss: { ...samples.loss, packets: sum(lost), tasks, ...(withSeries && { series: Array.from(lost) }) } };
}

function countersOf({ series, coarse }: PortSamples, withSeries: boolean): Pick<ReportPort, "counters"> {
  const entries = ADDED_SERIES.flatMap((name) => {
    const values = series[name] ?? coarse?.[name]?.values;
    if (!values) return [];
    const total = specOf(name).merge === "sum" ? sum(values) : null;
    return [[name, { total, step: coarse?.[name]?.step, ...(withSeries && { series: Array.from(values) }) }]];
  });
  return entries.length > 0 ? { counters: Object.fromEntries(entries) } : {};
}

function unsampled(host: string, port: Port | null, status: AbsentHost["status"], why: Reason): ReportPort {
  return {
    host,
    interface: port?.interface ?? null,
    switch: port?.switch ?? null,
    status,
    reasonCode: why.reasonCode,
    reason: why.reason,
    linkBitsPerSecond: port?.linkBitsPerSecond ?? null,
    clockErrorUs: null,
    clock: null,
    nicDrops: null,
    nic: null,
    totals: byName(COUNTERS, () => null),
    burstCount: null,
    loss: null,
  };
}
