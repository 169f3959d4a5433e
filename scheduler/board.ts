// What a scheduler needs to know, kept from report events alone. Each event carries its rack's whole advice, so the board
// keeps the newest for each rack. follower.ts feeds it, and extender.ts and slurm.ts turn it into scores and hostlists.
import { z } from "zod";
import { systemClock } from "../base/clock.ts";
import { decodeJson } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { compareNames } from "../base/names.ts";
import { parseTimeUs } from "../base/units.ts";
import type { Spread } from "../events/reports/advice.ts";
import { PublishedAdvice, ReportEvent } from "../events/reports/report-event.ts";

/** Nothing else is read, so that the rest of a report may change under a scheduler that is not upgraded. */
const AdviceEvent = z.object({ type: ReportEvent.shape.type, data: z.object({ advice: PublishedAdvice }) });

interface Entry {
  asOfUs: number;
  seq: number;
  nodes: string[];
  spread: (Spread & { expiresUs: number })[];
}

/** A rack that a workload should stay out of. */
export interface Avoidance extends Pick<Spread, "harm" | "reason" | "expiresAt"> {
  rack: string;
  nodes: string[];
}

/** Each rack's newest advice. The order in which events arrive, and how often, makes no difference. */
export class Board {
  readonly #racks = new Map<string, Entry>();
  readonly #maxAgeUs: number;
  #rackOfNode: Map<string, string> | undefined;

  /** Advice counts until it expires, or until its rack's newest capture is `maxAgeUs` old. */
  constructor(maxAgeUs: number = Number.POSITIVE_INFINITY) {
    this.#maxAgeUs = maxAgeUs;
  }

  /** `seq` is the event's place in the stream. Throws, and changes nothing, where it is not a report event. */
  take({ seq, data }: { seq: number; data: Uint8Array }, nowUs: number = systemClock.nowUs()): void {
    const { rack, asOf, nodes, spread } = decodeJson(AdviceEvent, data).data.advice;
    const asOfUs = parseTimeUs(asOf);
    const known = this.#racks.get(rack);
    if (known ? !isNewer({ asOfUs, seq }, known, nowUs) : this.#racks.size >= LIMITS.hostsPerFleet) return;
    const timed = spread.map((one) => ({ ...one, expiresUs: parseTimeUs(one.expiresAt) }));
    this.#racks.set(rack, { asOfUs, seq, nodes, spread: timed });
    this.#rackOfNode = undefined;
  }

  clear(): void {
    this.#racks.clear();
    this.#rackOfNode = undefined;
  }

  get rackCount(): number {
    return this.#racks.size;
  }

  get nodeCount(): number {
    return this.#placement().size;
  }

  /** Those with advice in force. */
  workloads(nowUs: number): string[] {
    return [...new Set(this.#inForce(nowUs).map(({ workload }) => workload))].sort(compareNames);
  }

  /** Most harmful first. */
  avoid(workload: string, nowUs: number): Avoidance[] {
    const worst = new Map<string, Avoidance>();
    for (const { harm, reason, expiresAt, avoidRacks } of this.#inForce(nowUs, workload)) {
      for (const rack of avoidRacks) {
        if (harm <= (worst.get(rack)?.harm ?? -1)) continue;
        const nodes = (this.#racks.get(rack)?.nodes ?? []).filter((node) => this.#placement().get(node) === rack);
        worst.set(rack, { rack, harm, reason, expiresAt, nodes });
      }
    }
    return [...worst.values()].sort((a, b) => b.harm - a.harm || compareNames(a.rack, b.rack));
  }

  #inForce(nowUs: number, workload?: string): Spread[] {
    return [...this.#racks.values()]
      .filter(({ asOfUs }) => nowUs - asOfUs <= this.#maxAgeUs)
      .flatMap(({ spread }) => spread)
      .filter((one) => one.expiresUs > nowUs && (workload === undefined || one.workload === workload));
  }

  /** A node that has moved is in the rack that reported it last. */
  #placement(): Map<string, string> {
    this.#rackOfNode ??= new Map(
      [...this.#racks]
        .sort(([, a], [, b]) => a.asOfUs - b.asOfUs || a.seq - b.seq)
        .flatMap(([rack, { nodes }]) => nodes.map((node) => [node, rack] as const)),
    );
    return this.#rackOfNode;
  }
}

/** A clock that was ahead has dated advice that lies in the future, so there only the stream's order can tell. */
function isNewer(one: Pick<Entry, "asOfUs" | "seq">, than: Entry, nowUs: number): boolean {
  const isDated = Math.max(one.asOfUs, than.asOfUs) <= nowUs + LIMITS.maxLeadUs;
  return ((isDated && one.asOfUs - than.asOfUs) || one.seq - than.seq) > 0;
}
