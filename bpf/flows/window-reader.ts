// Reads one window: the journal and the signs as it goes, since accounts are soon reused, and the ports at its end.
import { addon } from "../addon.ts";
import type { Link } from "../links.ts";
import type { BpfObject } from "../object.ts";
import { clearPerCpu, readPerCpu } from "../per-cpu.ts";
import type { Sign, WindowReading } from "../types.ts";
import type { Accounts } from "./accounts.ts";
import { Exchanges } from "./exchanges.ts";
import { constant, offsetOf, sizeOf } from "./layout.ts";
import { readPort } from "./read-ports.ts";
import type { Ring } from "./ring.ts";

const MAX_SIGNS = 200_000;
const TICK_US = 1.024;

export interface WindowParts {
  object: BpfObject;
  accounts: Accounts;
  journal: Ring;
  signs: Ring;
}

export class WindowReader {
  readonly #parts: WindowParts;
  readonly #ports: (Link | undefined)[];
  readonly #buckets: number;
  readonly #exchanges: Exchanges;
  readonly #signs: Sign[] = [];
  readonly #refusedBefore: { journal: number; signs: number };

  /** Clears the last window. `ports` are by their numbers. */
  constructor(parts: WindowParts, ports: (Link | undefined)[], buckets: number) {
    const { object, journal, signs } = parts;
    this.#parts = parts;
    this.#ports = ports;
    this.#buckets = buckets;
    this.#exchanges = new Exchanges(
      ports.map((link) => link?.name),
      buckets,
    );
    this.#refusedBefore = { journal: journal.refused, signs: signs.refused };
    for (const ring of [journal, signs]) ring.drain(() => {});
    for (const name of ["buckets", "spilled"]) addon().clearMemory(object.map(name));
    clearPerCpu({ map: object.map("port_cells"), entries: constant("MAX_PORTS"), words: sizeOf("port_cell") / 4 });
  }

  /** Takes all that refers to a bank, before its accounts are freed. */
  retire(bank: number): void {
    this.#readJournal();
    this.#readSigns();
    const { object, accounts } = this.#parts;
    const from = bank * accounts.slots;
    const words = sizeOf("account_cells") / 4;
    const cells = { map: object.map("account_cells"), entries: from + accounts.used(bank), words };
    const [bucketAt, ingressAt, egressAt] = ["ingress.bucket", "ingress.bytes", "egress.bytes"].map(
      (field) => offsetOf("account_cells", field) / 4,
    ) as [number, number, number];
    const take = (account: number, values: Uint32Array, at: number): void => {
      const [ingress = 0, egress = 0] = [values[at + ingressAt], values[at + egressAt]];
      const exchange = ingress + egress > 0 && this.#exchanges.of(accounts.get(account));
      if (!exchange) return;
      if (ingress > 0) this.#exchanges.addIngress(exchange, values[at + bucketAt] as number, ingress);
      exchange.egressBytes += egress;
    };
    readPerCpu(cells, take, from);
    clearPerCpu(cells, from);
  }

  /** Call once both banks are retired. */
  finish(): Omit<WindowReading, "knowsSites" | "readUs"> {
    const { object, journal, signs } = this.#parts;
    const ports = this.#ports.flatMap((link, port) => (link ? readPort(object, link, port, this.#buckets) : []));
    const journalWhole = journal.refused === this.#refusedBefore.journal;
    if (!journalWhole && ports[0]) {
      const spilled = new BigInt64Array(this.#buckets);
      addon().readMemory(object.map("spilled"), spilled, 0);
      const overflow = this.#exchanges.overflow(ports[0].interface);
      for (const [bucket, bytes] of spilled.entries()) this.#exchanges.addIngress(overflow, bucket, Number(bytes));
    }
    const signsWhole = journalWhole && signs.refused === this.#refusedBefore.signs && this.#signs.length < MAX_SIGNS;
    return { ports, exchanges: this.#exchanges.list(), signs: this.#signs, signsWhole };
  }

  #readJournal(): void {
    const { accounts, journal } = this.#parts;
    const [accountShift, kindShift] = [constant("ENTRY_ACCOUNT_SHIFT"), constant("ENTRY_KIND_SHIFT")];
    const [ingress, moved, egress, resent, numbered] = ["INGRESS", "MOVED", "EGRESS", "RESENT", "NUMBERED"].map(
      (kind) => constant(`ENTRY_${kind}`),
    );
    journal.drain((words, at) => {
      const [head, value] = [words[at] as number, words[at + 1] as number];
      const kind = head >>> kindShift;
      const exchange = this.#exchanges.of(accounts.get((head % 2 ** kindShift) >>> accountShift));
      if (!exchange) return;
      if (kind === ingress || kind === moved) {
        this.#exchanges.addIngress(exchange, head % 2 ** accountShift, kind === moved ? -value : value);
      } else if (kind === egress) exchange.egressBytes += value;
      else if (kind === resent) exchange.resentBytes += value;
      else if (kind === numbered) exchange.numberedFlows++;
      else exchange.unsure = true;
    });
  }

  #readSigns(): void {
    const { accounts, signs } = this.#parts;
    signs.drain((words, at) => {
      const field = (name: string): number => words[at + offsetOf("sign", name) / 4] as number;
      const exchange = this.#signs.length < MAX_SIGNS && this.#exchanges.of(accounts.get(field("account")));
      if (!exchange) return;
      this.#signs.push({
        flow: field("flow"),
        exchange,
        atUs: (field("at") | 0) * TICK_US,
        previousUs: (field("previous_at") | 0) * TICK_US,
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
