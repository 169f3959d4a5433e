// The kernel side of an agent. One set of programs is loaded once, and is attached for as long as a window is armed,
// a recording runs or the ledger counts. They note what they count under accounts that last for one epoch, so this keeps
// epochs turning.
import { statSync } from "node:fs";
import {
  attachCgroup,
  attachPort,
  CGROUP_EGRESS,
  CGROUP_INGRESS,
  CGROUP_SOCKET_CREATE,
  type Detach,
  hasTcx,
} from "./attach.ts";
import { removeStaleFilters } from "./clsact.ts";
import { attachFailure } from "./failures.ts";
import { constant } from "./flows/layout.ts";
import { FlowPrograms } from "./flows/programs.ts";
import { postJanitor } from "./janitor.ts";
import { findLink, type Link, requireLink } from "./links.ts";
import { TapHooks } from "./taps.ts";
import {
  type Devices,
  KernelError,
  type KernelWindow,
  type LedgerReading,
  type RecordedReading,
  type RemoteSite,
  type Sampler,
  type SamplerOptions,
  type Tap,
  type TapState,
  type WindowReading,
} from "./types.ts";

const EPOCH_MS = 200;
/** Maps cannot grow, so there is room for ports that join a bond later. */
const SPARE_PORTS = 3;
/** The second set of programs is kept this long after its window, in case another follows. */
const TWIN_KEPT_MS = 60_000;

/** Loads the programs, and attaches nothing. */
export function openSampler(options: SamplerOptions): Sampler {
  return new KernelSampler(options);
}

class KernelSampler implements Sampler {
  readonly #cgroupRoot: string | null;
  readonly #programs: FlowPrograms;
  readonly #capacity: number;
  readonly #hasTcx: boolean;
  /** What is attached now, by a name for it. */
  readonly #attached = new Map<string, Detach>();
  readonly #tapHooks: TapHooks | undefined;
  #taps: Tap[] = [];
  #devices: Devices;
  /** By number. A link keeps its number for as long as it is attached. */
  #links: (Link | undefined)[] = [];
  /** A recording has no timer: each of its drains starts an epoch. */
  #window: { links: Link[]; endless: boolean; timer?: NodeJS.Timeout } | undefined;
  #keepsLedger = false;
  #sites: RemoteSite[] = [];
  /** The programs have one grid, so a window beside a recording needs its own. */
  #twin: { sampler: KernelSampler; armed: boolean; expiry?: NodeJS.Timeout } | undefined;

  constructor({ interfaces, cgroupRoot }: SamplerOptions) {
    const most = constant("MAX_PORTS");
    if (interfaces.length < 1 || interfaces.length > most || new Set(interfaces).size < interfaces.length) {
      const message = `Cannot sample these interfaces: ${JSON.stringify(interfaces)}.`;
      throw new KernelError("no-interface", message, `Name from 1 to ${most} interfaces, each once.`);
    }
    const links = interfaces.map(requireLink);
    this.#cgroupRoot = cgroupRoot;
    this.#devices = { interfaces };
    this.#capacity = Math.min(most, links.length + SPARE_PORTS);
    const rootCgroupId = cgroupRoot === null ? null : cgroupIdOf(cgroupRoot);
    this.#programs = new FlowPrograms({ ports: this.#capacity, rootCgroupId });
    this.#tapHooks = cgroupRoot === null ? undefined : new TapHooks(this.#programs.object);
    this.#hasTcx = hasTcx(this.#programs.port.ingress);
    try {
      if (!this.#hasTcx) links.forEach(removeStaleFilters);
    } catch (error) {
      this.close();
      throw attachFailure(interfaces.join(", "), error, "Allow this process to use netlink and Unix sockets.");
    }
  }

  setDevices(devices: Devices): void {
    this.#devices = devices;
    if (this.#keepsLedger || this.#records()) this.#reattach();
  }

  setTaps(taps: Tap[]): void {
    const firstOrLast = taps.length > 0 !== this.#taps.length > 0;
    this.#taps = taps;
    // The taps' janitor comes and goes with them.
    if (firstOrLast && (this.#keepsLedger || this.#records())) this.#reattach();
    else this.#followTaps();
    this.#twin?.sampler.setTaps(taps);
  }

  taps(): TapState[] {
    return this.#tapHooks?.states() ?? [];
  }

  isAttached(): boolean {
    return this.#window !== undefined || this.#keepsLedger;
  }

  setSites(sites: RemoteSite[]): void {
    this.#programs.setSites(sites);
    this.#sites = sites;
  }

  arm(window: KernelWindow): void {
    if (!(window.buckets >= 1 && window.buckets <= constant("MAX_BUCKETS") && window.intervalUs >= 1)) {
      throw new RangeError(`No window has ${window.buckets} buckets of ${window.intervalUs} us`);
    }
    this.disarm();
    if (this.#records()) {
      this.#armTwin(window);
      return;
    }
    this.#open(false, (ports) => this.#programs.arm(window, ports));
    if (this.#window) this.#window.timer = setInterval(() => this.#programs.advance(), EPOCH_MS).unref();
  }

  record(startNs: bigint): boolean {
    if (this.#window?.timer) return false;
    this.#open(true, (ports) => this.#programs.record(startNs, ports));
    return true;
  }

  stopRecording(): void {
    if (this.#records()) this.#end();
  }

  drainRecording(shiftNs: bigint): RecordedReading[] {
    return this.#programs.drainRecording(shiftNs, this.#windowPorts());
  }

  collect(): WindowReading {
    const order = this.#window?.links.map(({ name }) => name) ?? [];
    try {
      if (this.#twin?.armed) return this.#twin.sampler.collect();
      const reading = this.#programs.collect();
      reading.ports.sort((a, b) => order.indexOf(a.interface) - order.indexOf(b.interface));
      return reading;
    } finally {
      this.disarm();
    }
  }

  disarm(): void {
    if (!this.#records()) this.#end();
    if (!this.#twin?.armed) return;
    this.#twin.armed = false;
    this.#twin.expiry = setTimeout(() => this.#closeTwin(), TWIN_KEPT_MS).unref();
    this.#twin.sampler.disarm();
  }

  keepLedger(on: boolean): void {
    if (on === this.#keepsLedger) return;
    this.#keepsLedger = on;
    this.#programs.keepLedger(on);
    try {
      this.#reattach();
    } catch (error) {
      if (on) this.keepLedger(false);
      throw error;
    }
  }

  expectRelays(on: boolean): void {
    this.#programs.expectRelays(on);
  }

  drain(): LedgerReading {
    return this.#programs.drain();
  }

  close(): void {
    try {
      this.#keepsLedger = false;
      this.#closeTwin();
      this.#end();
      this.#detachAllBut(new Map());
    } finally {
      this.#tapHooks?.close();
      this.#programs.object.close();
    }
  }

  #records(): boolean {
    return this.#window?.endless ?? false;
  }

  #armTwin(window: KernelWindow): void {
    clearTimeout(this.#twin?.expiry);
    const sampler = this.#twin?.sampler ?? new KernelSampler({ ...this.#devices, cgroupRoot: this.#cgroupRoot });
    this.#twin = { sampler, armed: true };
    try {
      sampler.setDevices(this.#devices);
      sampler.setSites(this.#sites);
      sampler.setTaps(this.#taps);
      sampler.arm(window);
    } catch (error) {
      this.#closeTwin();
      throw error;
    }
  }

  #closeTwin(): void {
    const twin = this.#twin;
    this.#twin = undefined;
    clearTimeout(twin?.expiry);
    twin?.sampler.close();
  }

  #end(): void {
    if (!this.#window) return;
    clearInterval(this.#window.timer);
    this.#window = undefined;
    this.#programs.disarm();
    this.#programs.object.releaseMemory();
    this.#followTaps();
    this.#detachAllBut(this.#hooks(this.#keepsLedger ? this.#links : []));
  }

  #open(endless: boolean, start: (ports: (Link | undefined)[]) => void): void {
    this.#end();
    // An interface can be made anew between windows, with another index.
    this.#window = { links: this.#devices.interfaces.map(requireLink), endless };
    try {
      this.#reattach();
      start(this.#windowPorts());
    } catch (error) {
      this.#end();
      throw error;
    }
  }

  /** By their numbers. */
  #windowPorts(): (Link | undefined)[] {
    return this.#links.map((link) => this.#window?.links.find(({ ifindex }) => ifindex === link?.ifindex));
  }

  /** Brings what is attached into line with what the window and the ledger need. */
  #reattach(): void {
    const present = (names: string[] = []): Link[] => names.flatMap((name) => findLink(name) ?? []);
    const ports = [...(this.#window?.links ?? []), ...(this.#keepsLedger ? present(this.#devices.interfaces) : [])];
    const tunnels = ports.length > 0 ? present(this.#devices.tunnels) : [];
    const firstTunnel = constant("MAX_PORTS");
    const own = renumber(this.#links.slice(0, this.#capacity), ports, this.#capacity);
    if (!ports.every(({ ifindex }) => own.some((link) => link?.ifindex === ifindex))) {
      const message = `The host now has more ports than the ${this.#capacity} that there is room for.`;
      throw new KernelError("no-interface", message, "Restart the agent.");
    }
    const links = [
      ...Array.from({ length: firstTunnel }, (_, number) => own[number]),
      ...renumber(this.#links.slice(firstTunnel), tunnels, constant("MAX_LINKS") - firstTunnel),
    ];
    const wanted = this.#hooks(links);
    this.#detachAllBut(wanted);
    this.#links = links;
    this.#programs.setLinks(links);
    for (const [name, attach] of wanted) if (!this.#attached.has(name)) this.#attached.set(name, attach());
    this.#followTaps();
  }

  #followTaps(): void {
    // A tap that is sampled is a port, and leads to no guest.
    const taps = this.#taps.filter(({ name }) => !this.#devices.interfaces.includes(name));
    this.#tapHooks?.set(taps, this.isAttached());
  }

  #hooks(links: (Link | undefined)[]): Map<string, () => Detach> {
    const { object, port } = this.#programs;
    const hooks = new Map<string, () => Detach>();
    const folder = this.#cgroupRoot;
    if (folder !== null && (this.#window || this.#keepsLedger)) {
      const types = { rackscope_recv: CGROUP_INGRESS, rackscope_send: CGROUP_EGRESS };
      const all = this.#keepsLedger ? { rackscope_open: CGROUP_SOCKET_CREATE, ...types } : types;
      for (const [name, type] of Object.entries(all))
        hooks.set(name, () => attachCgroup(folder, object.program(name), type));
    }
    const lasting = this.#keepsLedger || this.#records();
    if (lasting && !this.#hasTcx && this.#taps.length > 0) hooks.set("janitor of taps", () => postJanitor());
    for (const link of links) {
      if (!link) continue;
      if (lasting && !this.#hasTcx) hooks.set(`janitor ${link.ifindex}`, () => postJanitor(link.name));
      hooks.set(`port ${link.ifindex}`, () => attachPort(link, port));
    }
    return hooks;
  }

  /** One that fails must not leave the others attached. */
  #detachAllBut(wanted: Map<string, unknown>): void {
    const [name, detach] = [...this.#attached].findLast(([name]) => !wanted.has(name)) ?? [];
    if (name === undefined) return;
    this.#attached.delete(name);
    try {
      detach?.();
    } finally {
      this.#detachAllBut(wanted);
    }
  }
}

/** Those that had a number keep it, and the others take free ones for as long as there are any. */
function renumber(before: (Link | undefined)[], wanted: Link[], count: number): (Link | undefined)[] {
  const after = Array.from({ length: count }, (_, at) => wanted.find(({ ifindex }) => ifindex === before[at]?.ifindex));
  for (const link of wanted) {
    const free = after.indexOf(undefined);
    if (free >= 0 && !after.some((other) => other?.ifindex === link.ifindex)) after[free] = link;
  }
  return after;
}

/** A cgroup's id is its folder's inode number. Attaching explains a folder that cannot be read. */
function cgroupIdOf(folder: string): bigint {
  try {
    return statSync(folder, { bigint: true }).ino;
  } catch {
    return 0n;
  }
}
