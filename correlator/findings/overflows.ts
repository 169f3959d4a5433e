// A host never sees the switch's queue. It sees what came out of it and what was lost, and those give what was sent to it.
import type { SwitchBuffer } from "../../events/reports/analysis-settings.ts";
import { sumSparse } from "../../events/samples/sparse.ts";
import { groupBy, peak, sum, sumBy } from "../arrays.ts";
import { FULL_FRAME_BYTES, lostBytesOf } from "../loss.ts";
import type { Rack, RackPort } from "../rack.ts";
import { bufferOf, queueShare } from "./buffer-share.ts";
import type { Owned } from "./owners.ts";

/** Two initial windows. A longer flow is held back by TCP, so its burst may be far larger than the queue that it passed. */
const SHORT_FLOW_BYTES = 20 * FULL_FRAME_BYTES;
/** Long flows that go on for this many queues are a transfer, which would fill any queue. */
const MAX_QUEUES = 4;
/** A burst that leaves more of its configured queue empty lost its packets somewhere else. */
const MIN_FILL = 0.5;
/** Of what passed a queue of unknown size. The rest got in while it drained. */
const HELD_SHARE = 0.8;
const MIN_EXACT_SHARE = 0.9;

/** One time that a port's queue ran over. */
export interface Overflow {
  port: RackPort;
  start: number;
  end: number;
  /** What was sent to the port, not counting repairs, and how much of that its queue had room for. */
  offeredBytes: number;
  heldBytes: number;
  lostPackets: number;
  /** The switch's ports that were in a burst, this one included. */
  queues: number;
  buffer: SwitchBuffer | undefined;
}

/** The overflows that these bursts belong to, leaving out those that cannot be measured. */
export function overflowsOf(rack: Rack, bursts: Owned[]): Overflow[] {
  return [...groupBy(bursts, ({ port }) => port)].flatMap(([port, own]) => {
    const lostBytes = lostBytesOf(port.samples);
    if (!port.lost || !lostBytes) return [];
    return spellsOf(rack, port)
      .filter(({ start, end }) => own.some((burst) => burst.start >= start && burst.start < end))
      .flatMap((spell) => measure(rack, port, spell, sum(lostBytes, spell.start, spell.end)) ?? []);
  });
}

interface Spell {
  start: number;
  end: number;
}

/** A burst, with the shorter ones close behind it: its repairs take a round trip, which may leave a gap. */
function spellsOf({ repairBuckets }: Rack, { runs }: RackPort): Spell[] {
  const spells: (Spell & { length: number })[] = [];
  for (const { start, end } of runs) {
    const last = spells.at(-1);
    const follows = last && start - last.end <= repairBuckets && end - last.start <= 2 * last.length + repairBuckets;
    if (follows && end - start <= last.length) last.end = end;
    else spells.push({ start, end, length: end - start });
  }
  return spells;
}

function measure(rack: Rack, port: RackPort, { start, end }: Spell, countedBytes: number): Overflow | undefined {
  const { flows, ingressRetransmitBytes } = port.samples.series;
  const isCut = start === 0 || end === port.ingress.length;
  if (countedBytes === 0 || isCut || !port.lost || !countsAllLoss(port, start, end)) return undefined;
  const arrivedBytes = sum(port.ingress, start, end);
  const resentBytes = ingressRetransmitBytes ? sum(ingressRetransmitBytes, start, end) : 0;
  const lostBytes = Math.max(countedBytes, resentBytes);
  // The repair of a flow's last packets looks like a first copy. So where any repair came in time, all may have.
  const firstCopies =
    resentBytes === 0 ? arrivedBytes : Math.max(arrivedBytes - lostBytes, (arrivedBytes - resentBytes) / 2);

  const counts = port.clockErrorUs === null ? undefined : rack.measured.get(port.samples.switch);
  const queues = counts ? peak(counts, start, end) : 1;
  const buffer = bufferOf(rack, port.samples.switch);
  const roomBytes = buffer ? queueShare(buffer, queues) : HELD_SHARE * firstCopies;
  const [heldBytes, offeredBytes] = [Math.min(firstCopies, roomBytes), firstCopies + lostBytes];
  if (offeredBytes < MIN_FILL * roomBytes) return undefined;
  const isShort = arrivedBytes <= SHORT_FLOW_BYTES * (flows ? peak(flows, start, end) : 0);
  if (heldBytes <= 0 || !(isShort || (buffer && firstCopies <= MAX_QUEUES * heldBytes))) return undefined;
  const lostPackets = sum(port.lost, start, end);
  return { port, start, end, offeredBytes, heldBytes, lostPackets, queues, buffer };
}

/** Holes in the sequence miss each flow's last packets, and an overflow loses mostly those. */
function countsAllLoss({ samples, conversations, ingress }: RackPort, start: number, end: number): boolean {
  const evidence = samples.loss?.evidence ?? [];
  if (!evidence.includes("ip-id")) return false;
  if (evidence.length === 1) return true;
  const exactBytes = sumBy(conversations, (one) => (one.lossExact ? sumSparse(one.ingress, start, end) : 0));
  return exactBytes >= MIN_EXACT_SHARE * sum(ingress, start, end);
}
