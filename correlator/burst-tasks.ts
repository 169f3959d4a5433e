import { compareNames, UNATTRIBUTED } from "../base/names.ts";
import type { Burst } from "../events/reports/report.ts";
import type { TaskSamples } from "../events/samples/sample-set.ts";
import { sum } from "./arrays.ts";
import type { Run } from "./bursts.ts";

/** The host's task shares in the burst's buckets, scaled to its bytes. `hostBytes` is what all its ports received. */
export function burstTasks(tasks: TaskSamples[], run: Run, hostBytes: number): Burst["tasks"] {
  const shares: Burst["tasks"] = [];
  let attributed = 0;
  for (const { task, ingress } of tasks) {
    const bytes = sum(ingress, run.start, run.end);
    attributed += bytes;
    if (bytes > 0) shares.push({ task, bytes });
  }
  if (hostBytes > attributed) shares.push({ task: UNATTRIBUTED, bytes: hostBytes - attributed });
  const whole = Math.max(hostBytes, attributed);
  for (const share of shares) share.bytes = Math.round((share.bytes * run.bytes) / whole);
  return shares.filter(({ bytes }) => bytes > 0).sort((a, b) => b.bytes - a.bytes || compareNames(a.task, b.task));
}
