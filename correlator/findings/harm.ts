import { counted, percent } from "../../base/wording.ts";
import type { Thresholds } from "../../events/reports/analysis-settings.ts";
import type { Finding } from "../../events/reports/report.ts";
import { sumBy, sumMeasured } from "../arrays.ts";
import { FULL_FRAME_BYTES, type LossSpan, lostBytesIn } from "../loss.ts";
import type { RackPort } from "../rack.ts";
import type { Owned } from "./owners.ts";

/** Losing this share of some bursts' bytes is heavy loss, however few the bursts. */
export const HEAVY_LOSS_SHARE = 0.02;
export const NOT_MEASURED = "Loss was not measured";

/** Any path loses a few packets, and TCP retransmits a few even where none was lost. */
const SPURIOUS_BYTES = 8 * FULL_FRAME_BYTES;

/** A finding, with the bytes that were lost or, short of that, involved. They order findings of one severity. */
export type Weighed = Finding & {
  bytes: number;
  /** Where it is about only some of its hosts' loss. */
  spans?: LossSpan[];
  /** Where its bursts overran their own queues, so that a remedy can be estimated from them. */
  bursts?: Owned[];
};

export interface Harm {
  /** `slight` is some loss, or ECN marks. */
  level: "none" | "slight" | "heavy";
  bytes: number;
  /** The bursts that lost more than a stray packet. */
  lost: number;
  lostBytes: number;
  /** A whole sentence. */
  text: string;
  evidence: {
    bursts: number;
    burstBytes: number;
    lossyBursts: number | null;
    lostPackets: number | null;
    retransmitBytes: number | null;
    ecnBytes: number | null;
  };
}

/** What some bursts suffered. A port that loses packets even when quiet says nothing about the buffer. */
export function harmOf(owned: Owned[], faulty: ReadonlySet<RackPort>, thresholds: Thresholds): Harm {
  const checked = owned.filter(({ port, burst }) => burst.lossy !== null && !faulty.has(port));
  const lossy = checked.filter(({ burst }) => burst.lossy).length;

  const bytes = sumBy(owned, ({ burst }) => burst.bytes);
  const retransmitBytes = sumMeasured(checked.map(({ burst }) => burst.retransmitBytes));
  const lostBytes = sumBy(checked, ({ burst }) => lostBytesIn(burst));
  const lost = checked.filter(hadLoss).length;
  const lossyShare = lost / Math.max(1, checked.length);
  const ecnBytes = sumMeasured(owned.map(({ burst }) => burst.ecnBytes));
  const ecnShare = Math.min(1, (ecnBytes ?? 0) / Math.max(1, bytes));
  const heavy =
    lossyShare > 0 &&
    lossyShare >= thresholds.lossyShare &&
    (lost >= thresholds.lossyBursts || lostBytes >= Math.max(SPURIOUS_BYTES, bytes * HEAVY_LOSS_SHARE));
  const slight =
    (lossyShare > 0 && lossyShare >= thresholds.lossyShare / 4) || (ecnShare > 0 && ecnShare >= thresholds.ecnShare);
  const unchecked = owned.some(({ port }) => faulty.has(port))
    ? "A faulty NIC or path hides any loss in the buffer"
    : NOT_MEASURED;
  const loss =
    checked.length === 0
      ? unchecked
      : `${lossy || "None"} of the ${counted(checked.length, "burst")} involved ${lossy === 0 && checked.some(({ port }) => port.samples.loss?.exact === false) ? "was seen to lose" : "lost"} packets`;
  return {
    level: heavy ? "heavy" : slight ? "slight" : "none",
    bytes: heavy ? lostBytes : bytes,
    lost,
    lostBytes,
    text: `${loss}${ecnShare > 0 ? `; ${percent(ecnShare)} of the bytes were ECN-marked` : ""}.`,
    evidence: {
      bursts: owned.length,
      burstBytes: bytes,
      lossyBursts: checked.length === 0 ? null : lossy,
      lostPackets: sumMeasured(checked.map(({ burst }) => burst.lostPackets ?? null)),
      retransmitBytes,
      ecnBytes,
    },
  };
}

/** Any path loses a frame or two now and then. That makes a large burst lossy, but it accuses nobody. */
export function hadLoss({ burst }: Owned): boolean {
  return lostBytesIn(burst) > Math.min(2 * FULL_FRAME_BYTES, burst.bytes * 0.005);
}

export function graded({ level }: Harm): Pick<Finding, "severity" | "strength"> {
  return { severity: level === "heavy" ? "critical" : "warning", strength: level === "none" ? "overlap" : "confirmed" };
}

/** A bucket on a slow link holds so few packets that it cannot show many flows, so the bar comes down to match. */
export function hasFanIn({ port, burst }: Owned, thresholds: Thresholds): boolean {
  const visible = Math.max(8, (0.6 * port.lineBytes) / FULL_FRAME_BYTES);
  return (burst.maxFlows ?? 0) >= Math.min(thresholds.incastFlows, visible);
}
