import { addon, type Bytes } from "../addon.ts";
import type { PortPrograms } from "../attach.ts";
import type { Link } from "../links.ts";
import { BpfObject } from "../object.ts";
import { PrefixTable } from "../prefix-table.ts";
import type { PrefixRule } from "../types.ts";
import { BankedCounters } from "./counters.ts";
import { decodeOwner, OWNER_BYTES, SITES, SLOTS, STATE } from "./layout.ts";
import type { LedgerReading, RemoteSite } from "./types.ts";

const PORT_PROGRAMS = ["ledger_in", "ledger_out", "ledger_ip_in", "ledger_ip_out"];
const SOCKET_PROGRAMS = ["ledger_create", "ledger_recv", "ledger_send"];

/** ledger.bpf.c, loaded. It attaches nothing. */
export class LedgerPrograms {
  readonly object: BpfObject;
  readonly #sites: PrefixTable;
  readonly #peers: PrefixTable;
  readonly #totals: BankedCounters;
  readonly #tallies: BankedCounters;
  /** By number. A site keeps its number while it is configured, so a change never misplaces a packet. */
  readonly #siteNames: string[] = [""];
  #configured: string[] = [];
  #epoch = 1;
  /** How many slots of each bank are sites' overflows. */
  readonly #overflows: number[] = [1, 1];
  /** Read before a change of sites, and handed over with the next drain. */
  #unreported: LedgerReading = { owners: [], ports: [] };

  /** `rootCgroupId` is null where sockets are not attributed. */
  constructor(rootCgroupId: bigint | null) {
    const programs = [...PORT_PROGRAMS, ...(rootCgroupId === null ? [] : SOCKET_PROGRAMS)];
    this.object = new BpfObject("ledger", { programs });
    this.#sites = new PrefixTable(this.object.map("sites"));
    this.#peers = new PrefixTable(this.object.map("peers"));
    this.#totals = new BankedCounters(this.object.map("port_totals"), SITES, 4);
    this.#tallies = new BankedCounters(this.object.map("tallies"), SLOTS, 2);
    this.#write(STATE.rootCgroupId, BigUint64Array.of(rootCgroupId ?? 0n));
  }

  portFor(link: Link): PortPrograms {
    const stem = link.headerBytes > 0 ? "ledger" : "ledger_ip";
    return { ingress: this.object.program(`${stem}_in`), egress: this.object.program(`${stem}_out`) };
  }

  /** Sockets' packets are sized as `link` would carry them. */
  setRoutes(peers: PrefixRule[], link: Pick<Link, "headerBytes" | "mtuBytes">): void {
    const entries = peers.map(({ prefix, matches }) => ({ prefix, value: Number(matches) }));
    this.#write(STATE.link, Uint32Array.of(link.headerBytes, link.mtuBytes));
    this.#write(STATE.peersGeneration, BigUint64Array.of(this.#peers.write(entries)));
  }

  setSites(sites: RemoteSite[]): void {
    const names = sites.flatMap(({ name }) => name ?? []);
    if (names.length >= SITES / 2) throw new RangeError(`${names.length} remote sites are too many`);
    const added = names.filter((name) => !this.#siteNames.includes(name));
    if (added.length > 0) {
      // Both banks are read before a dropped site's number is reused.
      this.#advance();
      this.#advance();
      const kept = new Set([...this.#configured, ...names]);
      for (const name of added) {
        const free = this.#siteNames.findIndex((old, site) => site > 0 && !kept.has(old));
        this.#siteNames[free < 0 ? this.#siteNames.length : free] = name;
      }
      // The new sites have their overflow slots before any packet matches them.
      this.#advance();
    }
    this.#configured = names;
    const entries = sites.flatMap(({ name, prefixes }) => {
      const value = name === null ? 0 : this.#siteNames.indexOf(name);
      return prefixes.map((prefix) => ({ prefix, value }));
    });
    this.#write(STATE.sitesGeneration, BigUint64Array.of(this.#sites.write(entries)));
  }

  drain(): LedgerReading {
    this.#advance();
    const reading = this.#unreported;
    this.#unreported = { owners: [], ports: [] };
    return reading;
  }

  #advance(): void {
    const closing = this.#epoch & 1;
    const opening = 1 - closing;
    // A program that was running at the last advance may have added to that bank after it was read.
    this.#read(opening);
    this.#overflows[opening] = this.#siteNames.length;
    this.#write(STATE.nextSlot + 4 * opening, Uint32Array.of(this.#siteNames.length));
    this.#epoch = (this.#epoch + 1) >>> 0;
    this.#write(STATE.epoch, Uint32Array.of(this.#epoch));
    this.#read(closing);
  }

  #read(bank: number): void {
    const { owners, ports } = this.#unreported;
    const nameOf = (site: number): string => this.#siteNames[site] ?? "";
    for (const [site, gains] of this.#totals.take(bank, this.#siteNames.length)) {
      const [ingressBytes = 0, ingressPackets = 0, egressBytes = 0, egressPackets = 0] = gains;
      ports.push({ site: nameOf(site), ingressBytes, ingressPackets, egressBytes, egressPackets });
    }

    const nextSlot = new Uint32Array(1);
    addon().readMemory(this.object.map(".bss"), nextSlot, STATE.nextSlot + 4 * bank);
    const slots = Math.min(nextSlot[0] ?? 0, SLOTS);
    // Counts before records: a slot's record is whole before anything is added to it.
    const gained = this.#tallies.take(bank, slots);
    if (gained.size === 0) return;
    const records = Buffer.allocUnsafe(slots * OWNER_BYTES);
    addon().readMemory(this.object.map("owners"), records, bank * SLOTS * OWNER_BYTES);
    for (const [slot, [ingressBytes = 0, egressBytes = 0]] of gained) {
      const { site, owner } =
        slot < (this.#overflows[bank] ?? 0)
          ? { site: slot, owner: { kind: "overflow" } as const }
          : decodeOwner(records.subarray(slot * OWNER_BYTES));
      owners.push({ owner, site: nameOf(site), ingressBytes, egressBytes });
    }
  }

  #write(offsetBytes: number, value: Bytes): void {
    addon().writeMemory(this.object.map(".bss"), value, offsetBytes);
  }
}
