// Reads what the programs count: the journal, the signs and the CPUs' cells as it goes, since accounts are soon reused,
// and the ports' buckets at the end. A window is one span of ticks. A recording is cut into one span after another.
import { addon } from "../addon.ts";
import type { Link } from "../links.ts";
import type { BpfObject } from "../object.ts";
import { clearPerCpu, readPerCpu } from "../per-cpu.ts";
import type { CountName, RecordedReading, Sign } from "../types.ts";
import type { Accounts } from "./accounts.ts";
import { Exchanges } from "./exchanges.ts";
import { constant, offsetOf, sizeOf } from "./layout.ts";
import { type HeldCell, takePort, takeSlots } from "./read-ports.ts";
import type { Ring } from "./ring.ts";

const MAX_SIGNS = 200_000;
const UNIT_US = 1.024;
/** A flow's last packet, on another CPU, may have been stamped this many units after the one that follows it. */
const OVERTAKING = 1_000_000;
const COUNTED: Record<string, CountName> = {
  ENTRY_INGRESS: "ingress",
  ENTRY_MOVED: "ingress",
  ENTRY_EGRESS: "egress",
  ENTRY_RESENT: "resent",
  ENTRY_RESENT_PACKETS: "resentPackets",
};

export interface WindowParts {
  object: BpfObject;
  accounts: Accounts;
  journal: Ring;
  signs: Ring;
}

export interface Extent {
  /** The time of tick 0. */
  originNs: bigint;
  /** It goes in the first bucket. */
  firstTick: number;
  intervalUs: number;
  /** Ticks go round a ring of this many buckets, which is a power of two. */
  slots: number;
  /** No span is longer. */
  buckets: number;
}

interface Span {
  tick: number;
  startNs: bigint;
  knowsSites: boolean;
  exchanges: Exchanges;
  cells: HeldCell[];
  signs: Sign[];
  refusedBefore: { journal: number; signs: number };
}

export class WindowReader {
  readonly extent: Extent;
  /** Oldest first. */
  readonly spans: Span[] = [];
  readonly #parts: WindowParts;
  readonly #ports: (Link | undefined)[];

  /** Clears the last window. `ports` are by their numbers. */
  constructor(parts: WindowParts, ports: (Link | undefined)[], extent: Extent) {
    const { object, journal, signs } = parts;
    this.#parts = parts;
    this.#ports = ports;
    this.extent = extent;
    for (const ring of [journal, signs]) ring.drain(() => {});
    for (const name of ["buckets", "spilled"]) addon().clearMemory(object.map(name));
    clearPerCpu({ map: object.map("port_cells"), entries: 2 * constant("MAX_PORTS"), words: sizeOf("port_cell") / 4 });
  }

  /** Starts a span, which ends the one before. */
  cut(tick: number, knowsSites: boolean): void {
    const { originNs, intervalUs, buckets } = this.extent;
    const names = this.#ports.map((link) => link?.name);
    const refusedBefore = { journal: this.#parts.journal.refused, signs: this.#parts.signs.refused };
    const startNs = originNs + BigInt(tick * intervalUs) * 1000n;
    const exchanges = new Exchanges(names, buckets);
    this.spans.push({ tick, startNs, knowsSites, exchanges, cells: [], signs: [], refusedBefore });
  }

  /** Takes all that refers to a bank, before its accounts are freed. */
  retire(bank: number): void {
    this.#readJournal();
    this.#readSigns();
    this.#readAccountCells(bank);
    this.#readPortCells(bank);
  }

  /** Takes the oldest span. Every bank that counted for it must have been retired. */
  take(endTick: number): RecordedReading {
    const { object, journal, signs: ring } = this.#parts;
    const { tick, startNs, knowsSites, exchanges, cells, signs, refusedBefore } = this.spans.shift() as Span;
    const slots = {
      first: (tick - this.extent.firstTick) % this.extent.slots,
      count: endTick - tick,
      slots: this.extent.slots,
    };
    const ports = this.#ports.flatMap((link, port) =>
      link ? takePort(object.map("buckets"), link, port, slots, cells) : [],
    );
    const journalWhole = journal.refused === refusedBefore.journal;
    if (!journalWhole && ports[0]) {
      const spilled = new BigInt64Array(takeSlots(object.map("spilled"), 0, 2, slots).buffer);
      const { ingress } = exchanges.overflow(ports[0].interface);
      for (const [bucket, bytes] of spilled.entries()) exchanges.add(ingress, bucket, Number(bytes));
    }
    const signsWhole = journalWhole && ring.refused === refusedBefore.signs && signs.length < MAX_SIGNS;
    return { tick, buckets: slots.count, startNs, ports, exchanges: exchanges.list(), signs, signsWhole, knowsSites };
  }

  #tickOf(slot: number): number {
    const { tick } = this.spans[0] as Span;
    return tick + ((slot + this.extent.firstTick - tick) & (this.extent.slots - 1));
  }

  #spanAt(tick: number): Span {
    let at = this.spans.length - 1;
    while (at > 0 && (this.spans[at] as Span).tick > tick) at--;
    return this.spans[at] as Span;
  }

  #add(account: number, what: CountName, slot: number, amount: number): void {
    const tick = this.#tickOf(slot);
    const span = this.#spanAt(tick);
    const exchange = span.exchanges.of(this.#parts.accounts.get(account));
    if (exchange) span.exchanges.add(exchange[what], tick - span.tick, amount);
  }

  #readAccountCells(bank: number): void {
    const { object, accounts } = this.#parts;
    const from = bank * accounts.slots;
    const words = sizeOf("account_cells") / 4;
    const cells = { map: object.map("account_cells"), entries: from + accounts.used(bank), words };
    const ways = (["ingress", "egress"] as const).map((way) => ({
      way,
      bucketAt: offsetOf("account_cells", `${way}.bucket`) / 4,
      bytesAt: offsetOf("account_cells", `${way}.bytes`) / 4,
    }));
    const take = (account: number, values: Uint32Array, at: number): void => {
      for (const { way, bucketAt, bytesAt } of ways) {
        const bytes = values[at + bytesAt];
        if (bytes) this.#add(account, way, values[at + bucketAt] as number, bytes);
      }
    };
    readPerCpu(cells, take, from);
    clearPerCpu(cells, from);
  }

  #readPortCells(bank: number): void {
    const from = bank * constant("MAX_PORTS");
    const entries = from + this.#ports.findLastIndex(Boolean) + 1;
    const cells = { map: this.#parts.object.map("port_cells"), entries, words: sizeOf("port_cell") / 4 };
    const bucketAt = offsetOf("port_cell", "bucket") / 4;
    const take = (entry: number, values: Uint32Array, at: number): void => {
      const counts = values.slice(at, at + bucketAt);
      const tick = this.#tickOf(values[at + bucketAt] as number);
      const span = this.#spanAt(tick);
      if (counts.some(Boolean)) span.cells.push({ port: entry - from, bucket: tick - span.tick, counts });
    };
    readPerCpu(cells, take, from);
    clearPerCpu(cells, from);
  }

  #readJournal(): void {
    const { accounts, journal } = this.#parts;
    const [accountShift, kindShift] = [constant("ENTRY_ACCOUNT_SHIFT"), constant("ENTRY_KIND_SHIFT")];
    const [moved, numbered] = [constant("ENTRY_MOVED"), constant("ENTRY_NUMBERED")];
    const counts: CountName[] = [];
    for (const [kind, name] of Object.entries(COUNTED)) counts[constant(kind)] = name;
    const [accountMask, slotMask] = [2 ** (kindShift - accountShift) - 1, 2 ** accountShift - 1];
    journal.drain((words, at) => {
      const [head, value] = [words[at] as number, words[at + 1] as number];
      const [kind, account, slot] = [head >>> kindShift, (head >>> accountShift) & accountMask, head & slotMask];
      const name = counts[kind];
      if (name) this.#add(account, name, slot, kind === moved ? -value : value);
      else {
        // It has no time of its own, and is wanted before the signs that it bears on are judged.
        const exchange = this.spans[0]?.exchanges.of(accounts.get(account));
        if (exchange && kind === numbered) exchange.numberedFlows++;
        else if (exchange) exchange.unsure = true;
      }
    });
  }

  #readSigns(): void {
    const { accounts, signs } = this.#parts;
    const nowNs = process.hrtime.bigint();
    const [now, nowUs] = [Number(BigInt.asUintN(32, nowNs >> 10n)), Number(nowNs - this.extent.originNs) / 1000];
    signs.drain((words, at) => {
      const field = (name: string): number => words[at + offsetOf("sign", name) / 4] as number;
      const atUs = nowUs - ((now - field("at")) | 0) * UNIT_US;
      const span = this.#spanAt(atUs / this.extent.intervalUs);
      const exchange = span.signs.length < MAX_SIGNS && span.exchanges.of(accounts.get(field("account")));
      if (!exchange) return;
      span.signs.push({
        flow: field("flow"),
        exchange,
        atUs,
        previousUs: atUs - (((field("at") - field("previous_at") + OVERTAKING) >>> 0) - OVERTAKING) * UNIT_US,
        sequence: field("sequence"),
        ahead: (field("sequence") - field("highest")) | 0,
        payloadBytes: field("payload_bytes"),
        segments: field("segments"),
        id: field("has_id") ? { value: field("id"), gap: field("id_gap") | 0 } : null,
        timestamp: field("timestamp"),
        hops: field("hops"),
        arrived: field("arrived"),
      });
    });
  }
}
