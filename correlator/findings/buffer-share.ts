import { isContended } from "../../events/report.ts";
import { formatBytes } from "../../events/units.ts";
import { percent } from "../../events/wording.ts";
import { peak } from "../arrays.ts";
import type { Rack } from "../rack.ts";
import type { Weighed } from "./harm.ts";
import { hostsOf } from "./owners.ts";

/** What contention left each queue, on the switches whose buffer is known, where it halved that or packets were lost. */
export function findBufferShares(rack: Rack): Weighed[] {
  const { switches } = rack.scope.settings;
  return [...rack.measured].flatMap(([name, counts]): Weighed[] => {
    const buffer = switches.find((one) => one.switch === name) ?? switches.find((one) => one.switch === null);
    if (!buffer) return [];
    const { alpha, bufferBytes } = buffer;
    const shareOf = (queues: number): number => Math.round((alpha * bufferBytes) / (1 + alpha * queues));
    const queues = peak(counts);
    const [queueBytes, aloneBytes] = [shareOf(queues), shareOf(1)];
    const contended = rack.ports
      .filter((port) => port.samples.switch === name)
      .flatMap((port) => port.bursts.filter(isContended).map((burst) => ({ port, burst })));
    const lossyBursts = contended.filter(({ burst }) => burst.lossy).length;
    if (lossyBursts === 0 && 1 + alpha * queues < 2 * (1 + alpha)) return [];
    const checked = contended.some(({ burst }) => burst.lossy !== null);
    return [
      {
        kind: "buffer-share",
        severity: "info",
        strength: lossyBursts > 0 ? "confirmed" : "overlap",
        message: `With ${queues} ports bursting on switch ${name}, each queue may hold ${formatBytes(queueBytes)}: ${percent(queueBytes / aloneBytes)} of the ${formatBytes(aloneBytes)} that it gets alone.`,
        nextStep: `Keep the ECN marking threshold well below ${formatBytes(queueBytes)}, so that senders slow down before a queue drops.`,
        hosts: hostsOf(contended.filter(({ burst }) => burst.maxContention === queues)),
        evidence: {
          switch: name,
          alpha,
          bufferBytes,
          queues,
          queueBytes,
          aloneBytes,
          lossyBursts: checked ? lossyBursts : null,
        },
        bytes: aloneBytes - queueBytes,
      },
    ];
  });
}
