// One side of a comparison, added up a capture at a time.
import { isPicked } from "../../events/reports/cause.ts";
import type { Rates, Side } from "../../events/reports/comparison.ts";
import type { ReportSummary } from "../../events/reports/report.ts";
import { lengthUs } from "../../events/samples/window.ts";
import { entry, sumBy, sumMeasured } from "../arrays.ts";
import { rateOf, type Stretch } from "./change.ts";

export interface Stretches {
  loss: Stretch[];
  contention: Stretch[];
}

type Port = ReportSummary["ports"][number];

class Sums {
  ingressBytes = 0;
  burstBytes = 0;
  contendedBytes: number | null = null;
  lostPackets: number | null = null;
  lossExact = true;

  add(task: ReportSummary["tasks"][number]): void {
    this.ingressBytes += task.ingressBytes;
    this.burstBytes += task.burstBytes;
    this.contendedBytes = sumMeasured([this.contendedBytes, task.contendedBytes]);
    this.lostPackets = sumMeasured([this.lostPackets, task.lostPackets ?? null]);
    this.lossExact &&= task.lossExact !== false;
  }
}

/** A port to which no TCP came lost none. */
function countsLoss({ status, loss, lossRule, linkDown }: Port): boolean {
  return status === "sampled" && !linkDown && loss !== undefined && lossRule !== "retransmits";
}

export class Tally {
  readonly rack: string;
  readonly captureId: string | null;
  readonly stretches: Stretches = { loss: [], contention: [] };
  readonly workloads = new Map<string, Sums>();
  /** `counted` is in how many captures all of its ports counted loss. */
  readonly hosts = new Map<string, { counted: number; lostPackets: number }>();
  /** Captures that are in no figure. */
  readonly leftOut = { picked: 0, failed: 0, beyondLimit: 0 };
  captures = 0;
  /** Captures that were made because something had happened. */
  picked = 0;
  simulated = false;
  /** Added up over the captures that have a contention. */
  timedPorts = 0;
  readonly intervalsUs = new Set<number>();
  #partial = 0;
  readonly #starts: string[] = [];
  readonly #all = new Sums();
  readonly #sums = { seconds: 0, bytes: 0, bursts: 0, lossy: 0, lossExact: true };
  readonly #counted = { captures: 0, seconds: 0, bytes: 0, packets: 0 };
  readonly #timed: Stretch[] = [];

  constructor(rack: string, captureId: string | null = null) {
    this.rack = rack;
    this.captureId = captureId;
  }

  /** The capture is one stretch, unless it is given in `slices`. */
  add(report: ReportSummary, slices?: Stretches): void {
    if (report.status === "failed") {
      this.leftOut.failed++;
      return;
    }
    const { ports, burstCounts, contention } = report;
    const seconds = lengthUs(report) / 1e6;
    const bytes = sumBy(ports, (port) => port.totals.ingressBytes ?? 0);
    this.captures++;
    this.#partial += Number(report.status === "partial");
    this.picked += Number(isPicked(report.cause));
    this.simulated ||= report.origin === "simulated";
    this.intervalsUs.add(report.intervalUs);
    this.#starts.push(report.start);
    this.#sums.seconds += seconds;
    this.#sums.bytes += bytes;
    this.#sums.bursts += burstCounts.all;
    for (const task of report.tasks) {
      this.#all.add(task);
      entry(this.workloads, task.workload, () => new Sums()).add(task);
    }
    if (contention.mean !== null) {
      const whole = { amount: contention.mean * seconds, seconds };
      this.#timed.push(whole);
      this.stretches.contention.push(...(slices?.contention ?? [whole]));
      this.timedPorts += ports.filter((port) => port.status === "sampled" && port.clockErrorUs !== null).length;
    }
    if (ports.some((port) => port.loss)) this.#addLoss(report, { bytes, seconds }, slices?.loss);
  }

  #addLoss({ ports, burstCounts }: ReportSummary, whole: { bytes: number; seconds: number }, slices?: Stretch[]): void {
    const packets = sumBy(ports, (port) => port.loss?.packets ?? 0);
    this.#counted.captures++;
    this.#counted.seconds += whole.seconds;
    this.#counted.bytes += whole.bytes;
    this.#counted.packets += packets;
    this.#sums.lossy += burstCounts.lossy ?? 0;
    this.#sums.lossExact &&= ports.every((port) => countsLoss(port) && port.loss?.exact !== false);
    this.stretches.loss.push(...(slices ?? [{ amount: packets, seconds: whole.seconds }]));
    const blind = new Set(ports.filter((port) => !countsLoss(port)).map(({ host }) => host));
    const own = (host: string): { counted: number; lostPackets: number } =>
      entry(this.hosts, host, () => ({ counted: 0, lostPackets: 0 }));
    for (const { host, loss } of ports) own(host).lostPackets += loss?.packets ?? 0;
    for (const host of new Set(ports.map((port) => port.host))) own(host).counted += Number(!blind.has(host));
  }

  /** The share of the captures that counted loss in which this host's was not. */
  unseen(host: string): number {
    return 1 - (this.hosts.get(host)?.counted ?? 0) / Math.max(1, this.#counted.captures);
  }

  /** In a capture that has a contention. */
  meanTimedPorts(): number {
    return this.timedPorts / Math.max(1, this.#timed.length);
  }

  ratesOf(sums: Sums): Rates {
    const over = (amount: number | null, seconds: number): number | null =>
      amount === null || seconds === 0 ? null : amount / seconds;
    return {
      ingressBytesPerSecond: over(sums.ingressBytes, this.#sums.seconds) ?? 0,
      burstBytesPerSecond: over(sums.burstBytes, this.#sums.seconds) ?? 0,
      contendedBytesPerSecond: over(
        sums.contendedBytes,
        sumBy(this.#timed, ({ seconds }) => seconds),
      ),
      lostPacketsPerSecond: over(sums.lostPackets, this.#counted.seconds),
      lossExact: sums.lossExact,
    };
  }

  side(): Side {
    const { seconds, bytes, bursts, lossy, lossExact } = this.#sums;
    const counted = this.#counted;
    const starts = this.#starts.toSorted();
    return {
      rack: this.rack,
      captureId: this.captureId,
      from: starts[0] ?? null,
      to: starts.at(-1) ?? null,
      captures: this.captures,
      partialCaptures: this.#partial,
      seconds,
      ...this.ratesOf(this.#all),
      ingressBytesPerSecond: seconds > 0 ? bytes / seconds : 0,
      lostPacketsPerSecond: counted.seconds > 0 ? counted.packets / counted.seconds : null,
      lossExact,
      lostPacketsPerGigabyte: counted.bytes > 0 ? (counted.packets * 1e9) / counted.bytes : null,
      burstsPerSecond: seconds > 0 ? bursts / seconds : 0,
      lossyBurstsPerSecond: counted.seconds > 0 ? lossy / counted.seconds : null,
      meanContention: rateOf(this.#timed),
    };
  }
}
