// A loss shows only with the flow's next packet, which after a flow's last one is a timeout later. This finds the bucket
// in which it happened: in the burst that fits that delay, or else at the time that the delay alone suggests.
import { TIMEOUT_US } from "./flow.ts";
import type { Loss } from "./judge.ts";

/** A timeout runs over by the round trip, its variance and the timer's slack. */
const LONGEST_TIMEOUT_US = 280_000;
const USUAL_TIMEOUT_US = 205_000;
/** Each timeout of one packet is twice as long as the one before. */
const BACKOFFS = [1, 2, 4];
/** Within this long, a sender that has more to send probes or sends it. */
const PROBE_US = 50_000;

export interface PortTimes {
  /** Undefined where the bucket is not known. */
  ingressAt(bucket: number): number | undefined;
  intervalUs: number;
  linkBitsPerSecond: number;
}

export interface DatedLoss extends Pick<Loss, "exchange" | "sign" | "packets"> {
  /** It may lie outside the window. */
  bucket: number;
}

/** A bucket with more is in a burst. */
export function burstBytesOf({ linkBitsPerSecond, intervalUs }: Omit<PortTimes, "ingressAt">): number {
  return (linkBitsPerSecond * intervalUs) / 16e6;
}

/** A burst came so shortly before `readUs` that a last packet which it lost would not have been sent again yet. */
export function mayHideLoss(port: PortTimes, readUs: number): boolean {
  const [first, last] = [readUs - LONGEST_TIMEOUT_US, readUs].map((us) => Math.floor(us / port.intervalUs)) as [
    number,
    number,
  ];
  for (let bucket = Math.max(0, first); bucket <= last; bucket++) {
    if ((port.ingressAt(bucket) ?? 0) > burstBytesOf(port)) return true;
  }
  return false;
}

/** `ports` are by their interfaces. */
export function dateLosses(losses: Loss[], ports: ReadonlyMap<string, PortTimes>): DatedLoss[] {
  return losses.flatMap((loss) => {
    const { exchange, sign } = loss;
    const port = ports.get(exchange.interface);
    return port ? dateLoss(loss, port).map(([bucket, packets]) => ({ exchange, sign, bucket, packets })) : [];
  });
}

export function dateLoss({ sign, packets, timedOut }: Loss, port: PortTimes): [bucket: number, packets: number][] {
  const burstBytes = burstBytesOf(port);
  const bucketOf = (timeUs: number): number => Math.floor(timeUs / port.intervalUs);
  const lastBusy = (fromUs: number, toUs: number): number | undefined => {
    const first = Math.max(0, bucketOf(Math.max(fromUs, sign.previousUs)));
    for (let bucket = bucketOf(toUs); bucket >= first; bucket--) {
      if ((port.ingressAt(bucket) ?? 0) > burstBytes) return bucket;
    }
    return undefined;
  };
  if (!timedOut) return [[lastBusy(sign.atUs - PROBE_US, sign.atUs) ?? bucketOf(sign.atUs), packets]];

  // Several lost packets are either one flight, or one packet and its retransmits, a timeout apart.
  const dated: [number, number][] = [];
  for (let left = packets, laterUs = sign.atUs; left > 0; left--) {
    const bucket = BACKOFFS.slice(0, left)
      .map((times) => lastBusy(laterUs - times * LONGEST_TIMEOUT_US, laterUs - times * TIMEOUT_US))
      .find((found) => found !== undefined);
    if (bucket === undefined) {
      return [...dated, [dated.at(-1)?.[0] ?? bucketOf(Math.max(sign.previousUs, laterUs - USUAL_TIMEOUT_US)), left]];
    }
    dated.push([bucket, 1]);
    laterUs = (bucket + 1) * port.intervalUs;
  }
  return dated;
}
