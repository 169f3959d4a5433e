// Hosts' summaries, folded by rack into slots of time. A slot's message always has its running totals.
import { OTHER } from "../../base/task-names.ts";
import { entry } from "../../correlator/arrays.ts";
import type { Summary, Tally } from "../../events/agent/recorder.ts";
import { type RackSlot, RECORDED_LIMITS, type SlotMessage } from "../../events/reports/recorded.ts";

/** More than are stored, which leaves room for a newcomer to prove itself. */
const WORKLOADS_IN_HAND = 4 * RECORDED_LIMITS.workloadsPerRack;
/** Only clocks that are wrong open more than a few. */
const MAX_OPEN_SLOTS = 16;
const IDLE_MS = 120_000;

type RackTotals = Omit<RackSlot, "hosts" | "workloads"> & { part: number; workloads: Map<string, Tally> };

interface Slot {
  /** Never used again, by this leader or another, so no total overwrites one that it does not include. */
  id: string;
  racks: Map<string, RackTotals>;
  /** The parts that have changed since they were last taken. */
  changed: Set<number>;
  heardMs: number;
}

export interface Part {
  key: string;
  message: SlotMessage;
}

export class Slots {
  readonly #open = new Map<number, Slot>();
  readonly #lengthUs: number;
  readonly #newId: () => string;

  constructor(lengthUs: number, newId: () => string) {
    this.#lengthUs = lengthUs;
    this.#newId = newId;
  }

  /** A period belongs to the slot in which it starts. */
  add(summary: Summary, nowMs: number): void {
    const { rack, startUs: fromUs, periodUs } = summary;
    const startUs = fromUs - (fromUs % this.#lengthUs);
    if (!this.#open.has(startUs) && this.#open.size >= MAX_OPEN_SLOTS) this.#forgetLeast();
    const slot = entry(this.#open, startUs, () => ({
      id: this.#newId(),
      racks: new Map(),
      changed: new Set<number>(),
      heardMs: 0,
    }));
    const totals = entry<string, RackTotals>(slot.racks, rack, () => ({
      rack,
      part: Math.floor(slot.racks.size / RECORDED_LIMITS.racksPerMessage),
      ...noTally(),
      coveredUs: 0,
      fromUs,
      toUs: 0,
      lossExact: true,
      workloads: new Map(),
    }));
    addTally(totals, summary);
    totals.coveredUs += summary.coveredUs;
    totals.fromUs = Math.min(totals.fromUs, fromUs);
    totals.toUs = Math.max(totals.toUs, fromUs + periodUs);
    totals.lossExact &&= summary.lossExact;
    for (const one of summary.workloads) addTally(entry(totals.workloads, one.workload, noTally), one);
    if (totals.workloads.size > WORKLOADS_IN_HAND) totals.workloads = foremost(totals.workloads, WORKLOADS_IN_HAND / 2);
    slot.changed.add(totals.part);
    slot.heardMs = nowMs;
  }

  /** The parts that have changed. Slots that have fallen quiet are forgotten. */
  take(nowMs: number, hostsIn: (rack: string) => number): Part[] {
    return [...this.#open].flatMap(([startUs, slot]) => {
      if (nowMs - slot.heardMs > IDLE_MS) this.#open.delete(startUs);
      const all = [...slot.racks.values()];
      const parts = Array.from(slot.changed, (part): Part => {
        const { racksPerMessage, workloadsPerRack } = RECORDED_LIMITS;
        const racks = all.slice(part * racksPerMessage, (part + 1) * racksPerMessage).map(({ part: _, ...totals }) => ({
          ...totals,
          hosts: hostsIn(totals.rack),
          workloads: Array.from(foremost(totals.workloads, workloadsPerRack), ([workload, tally]) => ({
            workload,
            ...tally,
          })),
        }));
        return { key: `${slot.id}-${part}`, message: { version: 1, startUs, racks } };
      });
      slot.changed.clear();
      return parts;
    });
  }

  /** The one with the fewest racks, so that a few wrong clocks cannot push out the fleet's own slot. */
  #forgetLeast(): void {
    const [least] = [...this.#open].sort(([, a], [, b]) => a.racks.size - b.racks.size || a.heardMs - b.heardMs);
    if (least) this.#open.delete(least[0]);
  }
}

export function noTally(): Tally {
  return { bursts: 0, lossyBursts: 0, lostPackets: 0 };
}

export function addTally(sum: Tally, { bursts, lossyBursts, lostPackets }: Tally): void {
  sum.bursts += bursts;
  sum.lossyBursts += lossyBursts;
  sum.lostPackets += lostPackets;
}

/** Those that lost and burst the most, and `other` for the rest. */
function foremost(workloads: Map<string, Tally>, most: number): Map<string, Tally> {
  const ranked = [...workloads].sort(
    ([nameA, a], [nameB, b]) =>
      Number(nameA === OTHER) - Number(nameB === OTHER) || b.lostPackets - a.lostPackets || b.bursts - a.bursts,
  );
  const rest = ranked.splice(most);
  const other = noTally();
  for (const [, tally] of rest) addTally(other, tally);
  return new Map(rest.length > 0 ? [...ranked, [OTHER, other]] : ranked);
}
