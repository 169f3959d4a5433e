import { formatTime } from "../../base/units.ts";
import type { Thresholds } from "../../events/reports/analysis-settings.ts";
import { FLEET_LIMITS, type FleetRack, type ReportDigest } from "../../events/reports/fleet.ts";
import { sumMeasured } from "../arrays.ts";
import { BurstTotals, ratio } from "./burst-totals.ts";

interface Point {
  startUs: number;
  captures: number;
  timed: number;
  contention: number;
  checked: number;
  lossy: number;
}

/** One rack's captures, in constant memory and in any order. */
export class RackTotals {
  readonly bursts = new BurstTotals();
  readonly #contention = { captures: 0, mean: 0, p90: 0, max: 0, portShare: 0 };
  #captures = 0;
  #lostPackets: number | null = null;
  #newest = { startUs: -1, hosts: 0 };
  #top: { startUs: number; workload: FleetRack["topWorkload"] } = { startUs: -1, workload: null };
  #trend = new Map<number, Point>();
  #stretchUs = 1_000_000;

  add({ startUs, hosts, contention, topWorkload, bursts, lostPackets = null }: ReportDigest): void {
    this.#lostPackets = sumMeasured([this.#lostPackets, lostPackets]);
    this.#captures++;
    this.bursts.add(bursts);
    if (startUs > this.#newest.startUs) this.#newest = { startUs, hosts };
    if (topWorkload && startUs > this.#top.startUs) {
      this.#top = { startUs, workload: { workload: topWorkload.workload, hostShare: topWorkload.hosts / hosts } };
    }
    if (contention) {
      const sums = this.#contention;
      sums.captures++;
      sums.mean += contention.mean;
      sums.p90 += contention.p90;
      sums.portShare += contention.mean / contention.ports;
      sums.max = Math.max(sums.max, contention.max);
    }
    const { checked, lossy } = bursts;
    this.#plot({ startUs, captures: 1, timed: contention ? 1 : 0, contention: contention?.mean ?? 0, checked, lossy });
    while (this.#trend.size > FLEET_LIMITS.trendPoints) {
      const points = this.#trend.values();
      this.#trend = new Map();
      this.#stretchUs *= 2;
      for (const point of points) this.#plot(point);
    }
  }

  figures(rack: string, thresholds: Thresholds): FleetRack {
    const { captures, mean, p90, max, portShare } = this.#contention;
    const contention =
      captures === 0 ? null : { mean: mean / captures, p90: p90 / captures, max, portShare: portShare / captures };
    return {
      rack,
      captures: this.#captures,
      hosts: this.#newest.hosts,
      contention,
      highlyContended:
        contention &&
        contention.portShare >= thresholds.highContentionShare &&
        contention.p90 >= thresholds.highContentionP90,
      topWorkload: this.#top.workload,
      bursts: this.bursts.figures(),
      lostPackets: this.#lostPackets,
      trend: [...this.#trend.values()]
        .sort((a, b) => a.startUs - b.startUs)
        .map((point) => ({
          start: formatTime(point.startUs),
          captures: point.captures,
          contention: ratio(point.contention, point.timed),
          lossyShare: ratio(point.lossy, point.checked),
        })),
    };
  }

  #plot(point: Point): void {
    const stretch = Math.floor(point.startUs / this.#stretchUs);
    const other = this.#trend.get(stretch);
    if (!other) this.#trend.set(stretch, point);
    else {
      other.startUs = Math.min(other.startUs, point.startUs);
      for (const key of ["captures", "timed", "contention", "checked", "lossy"] as const) other[key] += point[key];
    }
  }
}
