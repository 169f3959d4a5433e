// Reads one TCP flow's signs: which holes opened in its sequence and what filled them, and which IDs never came.
import type { Sign } from "../../bpf/types.ts";

/** Linux waits 200 ms for an acknowledgement before it sends a last packet again. */
export const TIMEOUT_US = 195_000;
/** It probes sooner where several packets are in flight, and its `rto_min` may be lowered, down to one tick. */
const SHORTEST_TIMEOUT_US = 1000;
/** A flow can have this many more packets in flight than have arrived: its first window, and their retransmits. */
const FIRST_FLIGHT = 20;
/** With no timestamps to tell, a segment that comes this late is taken for a retransmit. */
const LATE_US = 3000;
const HOLES_KEPT = 512;
const GAPS_SEARCHED = 512;
/** As MAX_ID_GAP in the kernel programs. */
const MAX_ID_GAP = 8192;

/** Sequence numbers that were skipped. */
export interface Hole {
  sign: Sign;
  /** How much of it came later: sent again, or as an original that was overtaken. */
  resentBytes: number;
  overtakenBytes: number;
  /** Sent again only after a later hole was filled. Senders repair in order, so their first retransmit was lost too. */
  passedOverBytes: number;
  segmentBytes: number;
  /** How long its last original took to come. */
  lateUs: number;
}

/** IDs that were skipped. */
export interface Gap {
  sign: Sign;
  /** Less those that came later. */
  packets: number;
  /**
   * `hole`: the sequence skipped too. `repair`: it came among retransmits. `timeout`: it followed a silence, as the
   * retransmit of a last packet does. `pause`: the same, but shorter than the usual timeout. `acknowledgement`: it
   * carries no data. `bare`: nothing else speaks for a loss.
   */
  kind: "hole" | "repair" | "timeout" | "pause" | "acknowledgement" | "bare";
  hole: Hole | undefined;
}

export interface FlowStory {
  signs: Sign[];
  holes: Hole[];
  gaps: Gap[];
  /** Its IDs repeat or jump, so only its holes can be believed. */
  wild: boolean;
  /** The longest that one of its packets took to come after it had been overtaken. */
  lateUs: number;
}

export function byFlow(signs: Sign[]): Iterable<[Sign, ...Sign[]]> {
  const flows = new Map<number, [Sign, ...Sign[]]>();
  for (const sign of signs) if (!flows.get(sign.flow)?.push(sign)) flows.set(sign.flow, [sign]);
  return flows.values();
}

export function readFlow(signs: Sign[]): FlowStory {
  const holes: Hole[] = [];
  const gaps: Gap[] = [];
  const late: { sign: Sign; gapsBefore: number }[] = [];
  let wild = false;
  let furthestRepair: Sign | undefined;
  for (const sign of signs) {
    const recent = holes.slice(-HOLES_KEPT);
    const hole = sign.payloadBytes > 0 && sign.ahead > 0 ? openHole(sign) : undefined;
    if (hole) holes.push(hole);
    const gap = sign.id?.gap ?? 0;
    if (isWild(sign)) wild = true;
    else if (gap > 0) gaps.push({ sign, packets: gap, hole, kind: hole ? "hole" : kindOf(sign, recent) });
    else if (gap < 0) late.push({ sign, gapsBefore: gaps.length });
    if (sign.ahead >= 0) continue;
    const further = !furthestRepair || ((sign.sequence - furthestRepair.sequence) | 0) > 0;
    const passedOver = !further && ((sign.timestamp - (furthestRepair?.timestamp ?? 0)) | 0) > 0;
    const repaired = recent.filter((open) => fill(open, sign, passedOver));
    if (further && repaired.length > 0) furthestRepair = sign;
  }
  let lateUs = holes.reduce((most, hole) => Math.max(most, hole.lateUs), 0);
  // Two CPUs may leave their signs in either order, so the gap may be the one just after.
  for (const { sign, gapsBefore } of late) {
    const holds = ({ sign: { id } }: Gap): boolean => {
      const back = ((id?.value ?? 0) - (sign.id?.value ?? 0)) & 0xffff;
      return back > 0 && back <= (id?.gap ?? 0);
    };
    const gap = gaps.slice(Math.max(0, gapsBefore - GAPS_SEARCHED), gapsBefore + 1).findLast(holds);
    if (!gap) continue;
    gap.packets = Math.max(0, gap.packets - sign.segments);
    lateUs = Math.max(lateUs, sign.atUs - gap.sign.atUs);
  }
  return { signs, holes, gaps, wild, lateUs };
}

/** Its ID repeats the last one, or belongs to no count. */
export function isWild({ id, segments }: Sign): boolean {
  return id !== null && (Math.abs(id.gap) >= MAX_ID_GAP || id.gap === -segments);
}

/** A hole that nothing has filled may yet be, or its packets may have come by a port that is not sampled. */
export function wasFilled(hole: Hole): boolean {
  return hole.resentBytes + hole.overtakenBytes > 0;
}

/** A lower bound: a flow's last packets leave no hole, and not every lost retransmit shows. */
export function packetsLostIn({ sign, resentBytes, overtakenBytes, passedOverBytes, segmentBytes }: Hole): number {
  const excess = Math.max(0, resentBytes - sign.ahead);
  // With no timestamps, a slow original and its needless retransmit both look resent. Together they overfill the hole.
  const originals = Math.min(resentBytes, sign.ahead - overtakenBytes) - (sign.timestamp ? 0 : excess);
  const retransmits = overtakenBytes + excess > 0 ? 0 : passedOverBytes;
  return Math.ceil(Math.max(0, originals + retransmits) / segmentBytes);
}

function openHole(sign: Sign): Hole {
  const segmentBytes = Math.ceil(sign.payloadBytes / sign.segments);
  return { sign, resentBytes: 0, overtakenBytes: 0, passedOverBytes: 0, segmentBytes, lateUs: 0 };
}

function kindOf(sign: Sign, holes: Hole[]): Gap["kind"] {
  if (sign.payloadBytes === 0) return "acknowledgement";
  const silenceUs = (sign.id?.gap ?? 0) <= sign.arrived + FIRST_FLIGHT ? sign.atUs - sign.previousUs : 0;
  if (silenceUs >= TIMEOUT_US) return "timeout";
  const repairing = holes.some((hole) => hole.resentBytes + hole.overtakenBytes < hole.sign.ahead);
  if (sign.ahead < 0 || repairing) return "repair";
  return silenceUs >= SHORTEST_TIMEOUT_US ? "pause" : "bare";
}

/** Says whether the packet was a retransmit into this hole. */
function fill(hole: Hole, sign: Sign, passedOver: boolean): boolean {
  const from = (sign.sequence - hole.sign.sequence) | 0;
  const bytes = Math.min(from + sign.payloadBytes, 0) - Math.max(from, -hole.sign.ahead);
  if (bytes <= 0) return false;
  // An original was stamped no later than the packet that overtook it.
  const stamped = sign.timestamp && hole.sign.timestamp;
  const resent = stamped ? ((sign.timestamp - hole.sign.timestamp) | 0) > 0 : sign.atUs - hole.sign.atUs >= LATE_US;
  hole[resent ? "resentBytes" : "overtakenBytes"] += bytes;
  hole.segmentBytes = Math.max(hole.segmentBytes, Math.ceil(sign.payloadBytes / sign.segments));
  if (!resent) hole.lateUs = sign.atUs - hole.sign.atUs;
  if (resent && passedOver) hole.passedOverBytes += bytes;
  return resent;
}
