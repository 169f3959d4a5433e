import { byLabel, type Metric } from "./metrics.ts";

/** For each part of a daemon, why it cannot do its job now; or null. */
export type Health = Record<string, string | null>;

export function natsTrouble(connected: boolean): string | null {
  return connected ? null : "not connected to NATS";
}

/** A line for each part that cannot work, or null. */
export function troubleOf(health: Health): string | null {
  return Object.values(health).filter(Boolean).join("\n") || null;
}

export function healthMetric(daemon: "agent" | "coordinator", health: Health): Metric {
  const parts = Object.entries(health).map(([part, trouble]): [string, number] => [part, Number(trouble === null)]);
  return [
    `rackscope_${daemon}_part_ok`,
    "1 while this part can do its job. /healthz says why not.",
    byLabel("part", parts),
  ];
}
