import { formatBytes } from "../../base/units.ts";
import { percent } from "../../base/wording.ts";
import type { SwitchBuffer } from "../../events/reports/analysis-settings.ts";
import { groupBy, peak } from "../arrays.ts";
import type { Rack, RackPort } from "../rack.ts";
import { hadLoss, type Weighed } from "./harm.ts";
import { countsOf, hostsOf, type Owned } from "./owners.ts";

/** What contention left each queue, on the switches whose buffer is known, where it halved that or packets were lost. */
export function findBufferShares(rack: Rack, owned: Owned[], faulty: ReadonlySet<RackPort>): Weighed[] {
  const timed = owned.filter(({ port }) => port.clockErrorUs !== null);
  return [...groupBy(timed, ({ port }) => port.samples.switch)].flatMap(([name, bursts]): Weighed[] => {
    const buffer = bufferOf(rack, name);
    if (!buffer) return [];
    const { alpha, bufferBytes } = buffer;
    // Counted anew, because a stalled host's false burst held no queue.
    const counts = countsOf(bursts, rack.scope.window.buckets);
    const queues = peak(counts);
    const [queueBytes, aloneBytes] = [queueShare(buffer, queues), queueShare(buffer, 1)];
    const contended = bursts.filter(({ start, end }) => peak(counts, start, end) >= 2);
    const checked = contended.filter(({ port, burst }) => burst.lossy !== null && !faulty.has(port));
    const lossyBursts = checked.filter(hadLoss).length;
    if (lossyBursts === 0 && 1 + alpha * queues < 2 * (1 + alpha)) return [];
    return [
      {
        kind: "buffer-share",
        severity: "info",
        strength: lossyBursts > 0 ? "confirmed" : "overlap",
        message: `With ${queues} ports bursting on switch ${name}, each queue may hold ${formatBytes(queueBytes)}: ${percent(queueBytes / aloneBytes)} of the ${formatBytes(aloneBytes)} that it gets alone.`,
        nextStep: `Keep the ECN marking threshold well below ${formatBytes(queueBytes)}, so that senders slow down before a queue drops.`,
        hosts: hostsOf(contended.filter(({ start, end }) => peak(counts, start, end) === queues)),
        evidence: {
          switch: name,
          alpha,
          bufferBytes,
          queues,
          queueBytes,
          aloneBytes,
          lossyBursts: checked.length > 0 ? lossyBursts : null,
        },
        bytes: aloneBytes - queueBytes,
      },
    ];
  });
}

/** Undefined where the configuration does not give it. */
export function bufferOf(rack: Rack, name: string): SwitchBuffer | undefined {
  const { switches } = rack.scope.settings;
  return switches.find((one) => one.switch === name) ?? switches.find((one) => one.switch === null);
}

/** What each may hold, when so many queues are full. */
export function queueShare({ alpha, bufferBytes }: Omit<SwitchBuffer, "switch">, queues: number): number {
  return Math.round((alpha * bufferBytes) / (1 + alpha * queues));
}
