import { randomBytes } from "node:crypto";
import type { PortPrograms } from "../attach.ts";
import { type Link, listIfbs } from "../links.ts";
import { BpfObject } from "../object.ts";
import { PrefixTable } from "../prefix-table.ts";
import type { KernelWindow, LedgerReading, RecordedReading, RemoteSite, WindowReading } from "../types.ts";
import { Accounts } from "./accounts.ts";
import { constant, offsetOf, sizeOf } from "./layout.ts";
import { LedgerReader } from "./ledger-reader.ts";
import { Ring } from "./ring.ts";
import { State } from "./state.ts";
import { type Extent, type WindowParts, WindowReader } from "./window-reader.ts";

const PORT_PROGRAMS = ["rackscope_in", "rackscope_out"];
const OWNER_PROGRAMS = ["rackscope_recv", "rackscope_send", "rackscope_open", "rackscope_tap"];
/** A flow holds 16 bits of an epoch, and 0 there means none. */
const [FIRST_EPOCH, LAST_EPOCH] = [2, 0xffff];

/** The agent may stall for six seconds and miss nothing. Under two laps must fit the reciprocal's 64 bits. */
const RING = { intervalUs: 1000, slots: 8192, buckets: 7168 };

const LEAD_TICKS = 20;

export interface Shape {
  /** The most that a window may have. */
  ports: number;
  /** Null where sockets are not attributed. */
  rootCgroupId: bigint | null;
}

/** flows.bpf.c, loaded, with its readers. It attaches nothing. */
export class FlowPrograms {
  readonly object: BpfObject;
  readonly #state: State;
  readonly #parts: WindowParts;
  readonly #ledger: LedgerReader;
  readonly #sites: PrefixTable;
  /** By number. A site keeps its number while it is configured, so a change never misplaces a packet. */
  readonly #siteNames: string[] = [""];
  #configured: string[] = [];
  #generation = 0n;
  #epoch = FIRST_EPOCH;
  #seeds = 0;
  #reader: WindowReader | undefined;

  constructor({ ports, rootCgroupId }: Shape) {
    const object = new BpfObject("flows", {
      programs: [...PORT_PROGRAMS, ...(rootCgroupId === null ? [] : OWNER_PROGRAMS)],
      entries: { buckets: ports * constant("MAX_BUCKETS") },
    });
    const state = new State(object.map(".bss"));
    const accounts = new Accounts(state, object.map("accounts"));
    const journal = new Ring(state, "journal", object.map("journal"), constant("JOURNAL_ENTRIES"), 2);
    const signs = new Ring(state, "signs", object.map("signs"), constant("SIGNS"), sizeOf("sign") / 4);
    this.object = object;
    this.#state = state;
    this.#parts = { object, accounts, journal, signs };
    this.#ledger = new LedgerReader(object, accounts);
    this.#sites = new PrefixTable(object.map("sites"));
    state.set("root_cgroup_id", rootCgroupId ?? 0n);
    state.set("epoch", this.#epoch);
    for (const bank of [0, 1]) accounts.free(bank);
    this.#forgetFlows();
    object.releaseMemory();
  }

  get port(): PortPrograms {
    return { ingress: this.object.program("rackscope_in"), egress: this.object.program("rackscope_out") };
  }

  /** By their numbers: ports below MAX_PORTS, and tunnels from there on. */
  setLinks(links: (Link | undefined)[]): void {
    const bytes = Buffer.alloc(constant("MAX_LINKS") * sizeOf("link"));
    for (const [number, link] of links.entries()) {
      if (!link) continue;
      const at = (field: string): number => number * sizeOf("link") + offsetOf("link", field);
      bytes.writeUInt32LE(link.ifindex, at("ifindex"));
      bytes.writeUInt16LE(link.headerBytes, at("header_bytes"));
      bytes.writeUInt16LE(Math.min(link.mtuBytes, 0xffff), at("mtu_bytes"));
    }
    this.#state.write("links", bytes);
    this.#state.set("has_tunnels", links.slice(constant("MAX_PORTS")).some(Boolean));
    const ifbs = new Uint32Array(constant("MAX_IFBS"));
    ifbs.set(listIfbs().slice(0, ifbs.length));
    this.#state.write("ifbs", ifbs);
  }

  setSites(sites: RemoteSite[]): void {
    const names = sites.flatMap(({ name }) => name ?? []);
    if (names.length >= constant("SITES") / 2) throw new RangeError(`${names.length} remote sites are too many`);
    const added = names.filter((name) => !this.#siteNames.includes(name));
    // Both banks are read before a dropped site's number is reused.
    if (added.length > 0) this.#retireBoth();
    const kept = new Set([...this.#configured, ...names]);
    for (const name of added) {
      const free = this.#siteNames.findIndex((old, site) => site > 0 && !kept.has(old));
      this.#siteNames[free < 0 ? this.#siteNames.length : free] = name;
    }
    this.#configured = names;
    const entries = sites.flatMap(({ name, prefixes }) => {
      const value = name === null ? 0 : this.#siteNames.indexOf(name);
      return prefixes.map((prefix) => ({ prefix, value }));
    });
    const generation = sites.length > 0 ? this.#sites.write(entries) : 0n;
    if (generation === this.#generation) return;
    this.#generation = generation;
    this.#state.set("sites_generation", generation);
    if (generation === 0n) for (const span of this.#reader?.spans ?? []) span.knowsSites = false;
    // Each remembers its site.
    this.#forgetFlows();
  }

  keepLedger(on: boolean): void {
    this.#state.set("keeps_ledger", on);
    this.#retireBoth();
    this.#ledger.take();
  }

  expectRelays(on: boolean): void {
    this.#state.set("expects_relays", on);
  }

  /** `ports` are by their numbers. */
  arm({ startNs, intervalUs, buckets }: KernelWindow, ports: (Link | undefined)[]): void {
    this.#start({ originNs: startNs, firstTick: 0, intervalUs, buckets, slots: constant("NO_BUCKET") + 1 }, ports);
  }

  collect(): WindowReading {
    const reader = this.#armed();
    const readUs = Number(process.hrtime.bigint() - reader.extent.originNs) / 1000;
    this.disarm();
    return { ...reader.take(reader.extent.buckets), readUs };
  }

  /** It starts a little ahead, so that no bucket lacks its start. */
  record(originNs: bigint, ports: (Link | undefined)[]): void {
    this.#start({ originNs, firstTick: tickNow(originNs) + LEAD_TICKS, ...RING }, ports);
  }

  drainRecording(shiftNs: bigint, ports: (Link | undefined)[]): RecordedReading[] {
    const reader = this.#armed();
    const { extent, spans } = reader;
    const horizon = (spans[0]?.tick ?? 0) + extent.buckets;
    const readings: RecordedReading[] = [];
    if (tickNow(extent.originNs) >= horizon - LEAD_TICKS) {
      const end = Math.min(horizon, tickNow(extent.originNs));
      this.disarm();
      while (spans.length > 0) readings.push(reader.take(spans[1]?.tick ?? end));
      this.record(extent.originNs, ports);
      return readings;
    }
    extent.originNs += shiftNs;
    this.#placeWindow(reader);
    // Whatever came before this tick was counted in the bank that closes now, which the next advance retires.
    const tick = tickNow(extent.originNs);
    const closed = spans.length - 1;
    if (tick > (spans.at(-1)?.tick ?? 0)) reader.cut(tick, this.#generation !== 0n);
    this.advance();
    while (readings.length < closed) readings.push(reader.take(spans[1]?.tick ?? 0));
    this.#placeWindow(reader);
    // The process was stopped in this very call, for so long that the programs reached the end.
    if (tickNow(extent.originNs) >= horizon) this.record(extent.originNs, ports);
    return readings;
  }

  disarm(): void {
    if (!this.#reader) return;
    this.#state.set("armed", false);
    this.#retireBoth();
    this.#reader = undefined;
  }

  drain(): LedgerReading {
    this.advance();
    return this.#ledger.take();
  }

  /** Starts the next epoch, and so frees the accounts of the one before last. */
  advance(): void {
    const closing = this.#epoch & 1;
    const opening = 1 - closing;
    // A program that was running at the last advance may have added to that bank after it was read.
    this.#ledger.read(opening, this.#siteNames);
    this.#reader?.retire(opening);
    this.#parts.accounts.free(opening);
    if (this.#epoch === LAST_EPOCH) this.#forgetFlows();
    this.#epoch = this.#epoch === LAST_EPOCH ? FIRST_EPOCH : this.#epoch + 1;
    this.#state.set("epoch", this.#epoch);
    this.#ledger.read(closing, this.#siteNames);
  }

  #armed(): WindowReader {
    if (!this.#reader) throw new Error("No window is armed");
    return this.#reader;
  }

  #start(extent: Extent, ports: (Link | undefined)[]): void {
    this.disarm();
    this.#reader = new WindowReader(this.#parts, ports, extent);
    this.#reader.cut(extent.firstTick, this.#generation !== 0n);
    const intervalNs = BigInt(extent.intervalUs) * 1000n;
    this.#state.set("reciprocal", ((1n << BigInt(constant("RECIPROCAL_SHIFT"))) + intervalNs - 1n) / intervalNs);
    this.#state.set("bucket_mask", extent.slots - 1);
    this.#placeWindow(this.#reader);
    // Nobody has followed their sequences since the last window.
    this.#forgetFlows();
    this.#state.set("armed", true);
  }

  /** The start moves on by whole laps, which changes no bucket's place. The end keeps what is unread from being lapped. */
  #placeWindow({ extent: { originNs, firstTick, intervalUs, slots, buckets }, spans }: WindowReader): void {
    const tick = spans[0]?.tick ?? 0;
    const timeOf = (at: number): bigint => originNs + BigInt(at * intervalUs) * 1000n;
    this.#state.set("start_ns", timeOf(tick - ((tick - firstTick) % slots)));
    this.#state.set("end_ns", timeOf(tick + buckets));
  }

  #retireBoth(): void {
    this.advance();
    this.advance();
  }

  /** The seed's low byte differs from the last few, so that a forgotten flow is the first to give up its place. */
  #forgetFlows(): void {
    const seed = randomBytes(8).fill(++this.#seeds & 255, 0, 1);
    this.#state.write("seed", seed);
  }
}

function tickNow(originNs: bigint): number {
  return Number((process.hrtime.bigint() - originNs) / 1_000_000n);
}
