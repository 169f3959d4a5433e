// A hunt repeats windows on one rack, until one catches what is wanted or the time is up.
import { randomUUID } from "node:crypto";
import { sleep } from "../base/clock.ts";
import type { Report } from "../events/reports/report.ts";
import type { CaptureProgress, CaptureRequest } from "../events/requests/api.ts";
import type { Client } from "./client.ts";

/** After a window that was not sampled, as when hosts are at their duty cycle. */
const REST_MS = 2000;
const MIN_PATIENCE_MS = 10_000;

type IsWanted = (part: { host: string }) => boolean;

/** Whether a report shows it on the wanted hosts. */
export const CAUGHT = {
  loss: ({ ports, bursts }: Report, wanted: IsWanted): boolean =>
    ports.some((port) => wanted(port) && port.loss?.packets) ||
    bursts.some((burst) => wanted(burst) && burst.lossy === true),
  contention: ({ bursts }: Report, wanted: IsWanted): boolean =>
    bursts.some((burst) => wanted(burst) && (burst.maxContention ?? 0) >= 2),
};

export interface HuntOptions {
  forUs: number;
  until?: keyof typeof CAUGHT;
  series?: boolean;
  /** Windows count from 1. */
  onProgress?(window: number, progress: CaptureProgress): void;
  onReport?(report: Report): void;
}

export interface HuntOutcome {
  windows: number;
  /** The windows in which a wanted host was sampled. */
  sampled: number;
  /** Why the others were not: the newest reason of each kind. */
  reasons: string[];
  caught: boolean;
  /** The last of those, or the last of all where there is none. */
  report: Report;
}

/** Where the request names a host, only that host counts. */
export async function hunt(client: Client, request: CaptureRequest, options: HuntOptions): Promise<HuntOutcome> {
  const { clock } = client;
  const { until, series } = options;
  const endMs = clock.monotonicMs() + (Math.max(0, (request.startUs ?? 0) - clock.nowUs()) + options.forUs) / 1000;
  const leftMs = (): number => endMs - clock.monotonicMs();
  const wanted: IsWanted = ({ host }) => (request.host ?? host) === host;
  let [windows, sampled, caught] = [0, 0, false];
  const reasons = new Map<string | undefined, string>();
  let report: Report;
  let lastSampled: Report | undefined;
  do {
    const again = { ...request, startUs: undefined, key: randomUUID() };
    // Once it has begun, a hunt outlasts a coordinator's absence.
    const { captureId } = await (++windows === 1
      ? client.requestCapture(request)
      : client.control("capture", again, Math.max(leftMs(), MIN_PATIENCE_MS)));
    const onProgress = (progress: CaptureProgress): void => options.onProgress?.(windows, progress);
    report = await client.waitForReport(captureId, { series, onProgress });
    options.onReport?.(report);
    caught = until !== undefined && CAUGHT[until](report, wanted);
    if (report.ports.some((port) => wanted(port) && port.status === "sampled")) {
      sampled++;
      lastSampled = report;
    } else {
      for (const { reasonCode, reason } of report.ports.filter(wanted)) if (reason) reasons.set(reasonCode, reason);
      await sleep(clock, Math.min(REST_MS, leftMs()));
    }
  } while (!caught && leftMs() > 0);
  return { windows, sampled, reasons: [...reasons.values()], caught, report: lastSampled ?? report };
}

/** A window that missed the host is no evidence that all was well. Empty where none did. */
export function missedInWords({ windows, sampled, reasons, report }: HuntOutcome, host: string | undefined): string {
  const missed = `${host ?? report.rack} was not sampled in ${windows - sampled} more.`;
  return windows > sampled ? [missed, ...reasons].join(" ") : "";
}
