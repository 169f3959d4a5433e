import { byLabel, type Metric } from "../base/metrics.ts";
import { parseTimeUs } from "../base/units.ts";
import type { LinkStatus } from "../events/wan/usage.ts";

/** A link whose router is silent has no utilisation and no verdict, which is not the same as an idle one. */
export function linkMetrics(links: LinkStatus[], nowUs: number): Metric[] {
  const gauge = (name: string, help: string, pick: (link: LinkStatus) => number | null): Metric => [
    `rackscope_link_${name}`,
    help,
    byLabel(
      "link",
      links.map((link) => [link.name, pick(link)]),
    ),
  ];
  const known = ({ state }: LinkStatus): boolean => state !== "unknown";
  return [
    gauge("known", "1 while its router's readings give its state.", (link) => Number(known(link))),
    gauge("saturated", "1 while either direction is saturated.", (link) =>
      known(link) ? Number(link.saturated) : null,
    ),
    gauge("capacity_bytes_per_second", "Its speed.", ({ bitsPerSecond }) => bitsPerSecond && bitsPerSecond / 8),
    gauge("reading_age_seconds", "The age of its router's last reading.", ({ lastReading }) =>
      lastReading === null ? null : Math.max(0, nowUs - parseTimeUs(lastReading)) / 1e6,
    ),
    [
      "rackscope_link_utilisation_ratio",
      "The share of its speed in use, out of the router's site or into it.",
      links.flatMap(({ name, outUtilisation, inUtilisation }): [Record<string, string>, number | null][] => [
        [{ link: name, direction: "out" }, outUtilisation],
        [{ link: name, direction: "in" }, inUtilisation],
      ]),
    ],
  ];
}
