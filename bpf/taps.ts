// Keeps the program for virtual machines on their taps. A tap that refuses it costs its guest's name, and nothing else.
import { isDeepStrictEqual } from "node:util";
import { attachPort, type Detach } from "./attach.ts";
import { constant } from "./flows/layout.ts";
import { TapTable } from "./flows/taps.ts";
import { findLink } from "./links.ts";
import type { BpfObject } from "./object.ts";
import { KernelError, type Tap, type TapState } from "./types.ts";

/**
 * Attaching and detaching each hold this thread and the kernel's network lock for tens of milliseconds. So taps are taken
 * one at a time, between the agent's other work, and make no window late.
 */
const ATTACH_EVERY_MS = 1;
const DETACH_EVERY_MS = 50;
const RETRY_MS = 60_000;

export class TapHooks {
  readonly #program: number;
  readonly #table: TapTable;
  #taps: Tap[] = [];
  /** These three are by ifindex. A tap that is attached and not in the table waits to be let go, and its program idles. */
  readonly #inTable = new Map<number, Tap>();
  readonly #attached = new Map<number, Detach>();
  #refusals = new Map<number, { error: KernelError; retryAtMs: number }>();
  #timer: NodeJS.Timeout | undefined;

  constructor(object: BpfObject) {
    this.#program = object.program("rackscope_tap");
    this.#table = new TapTable(object.map("taps"));
  }

  /** These are all the taps there are. They are followed only while `on`. */
  set(taps: Tap[], on: boolean): void {
    this.#taps = taps;
    const present = new Set(taps.map(({ ifindex }) => ifindex));
    this.#refusals = new Map([...this.#refusals].filter(([ifindex]) => present.has(ifindex)));
    const wanted = new Map(taps.slice(0, on ? constant("MAX_TAPS") : 0).map((tap) => [tap.ifindex, tap]));
    for (const ifindex of this.#inTable.keys()) {
      if (wanted.has(ifindex)) continue;
      this.#inTable.delete(ifindex);
      this.#table.delete(ifindex);
    }
    for (const [ifindex, tap] of wanted) {
      if (isDeepStrictEqual(this.#inTable.get(ifindex), tap)) continue;
      this.#table.write(tap);
      this.#inTable.set(ifindex, tap);
    }
    this.#schedule();
  }

  states(): TapState[] {
    const addresses = this.#inTable.size > 0 ? this.#table.addresses() : undefined;
    const most = constant("MAX_TAPS");
    return this.#taps.map((tap, at) => ({
      ...tap,
      isFollowed: this.#inTable.has(tap.ifindex) && this.#attached.has(tap.ifindex),
      refusal: at < most ? (this.#refusals.get(tap.ifindex)?.error ?? null) : tooMany(most),
      addresses: addresses?.get(tap.ifindex) ?? [],
    }));
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const ifindex of this.#attached.keys()) this.#detach(ifindex);
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    const nowMs = performance.now();
    const due = [...this.#inTable.values()].find(
      ({ ifindex }) => !this.#attached.has(ifindex) && (this.#refusals.get(ifindex)?.retryAtMs ?? 0) <= nowMs,
    );
    const idle = [...this.#attached.keys()].find((ifindex) => !this.#inTable.has(ifindex));
    if (due) this.#after(ATTACH_EVERY_MS, () => this.#attach(due));
    else if (idle !== undefined) this.#after(DETACH_EVERY_MS, () => this.#detach(idle));
  }

  #after(delayMs: number, step: () => void): void {
    this.#timer = setTimeout(() => {
      step();
      this.#schedule();
    }, delayMs).unref();
  }

  #attach(tap: Tap): void {
    const { name, ifindex } = tap;
    try {
      this.#attached.set(ifindex, attachPort(tap, { ingress: this.#program, egress: this.#program }));
      this.#refusals.delete(ifindex);
    } catch (error) {
      // A guest that has just stopped is no trouble.
      if (findLink(name)?.ifindex !== ifindex) this.#attached.set(ifindex, () => {});
      else this.#refusals.set(ifindex, { error: error as KernelError, retryAtMs: performance.now() + RETRY_MS });
    }
  }

  #detach(ifindex: number): void {
    const detach = this.#attached.get(ifindex);
    this.#attached.delete(ifindex);
    try {
      detach?.();
    } catch {
      // The filter that stays does nothing, and goes when the tap is next followed.
    }
  }
}

function tooMany(most: number): KernelError {
  return new KernelError("attach-failed", `Only ${most} taps are followed.`, "Run fewer guests on this host.");
}
