// The host's RDMA ports, for windows and for the recorder alike. While either wants them, a thread reads their counters
// (worker.ts), and the last seconds are kept here to be cut from. A host with no RDMA device starts no thread or timer.
import { join } from "node:path";
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads";
import { messageOf } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import type { Logger } from "../../base/logger.ts";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { entry } from "../../correlator/arrays.ts";
import type { RdmaSamples, Spans } from "../../events/samples/rdma.ts";
import type { RdmaCounter } from "../../events/samples/rdma-counters.ts";
import { RDMA_LIMITS } from "../../events/samples/rdma-counters.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { listFolder } from "../host/files.ts";
import { devicesOver } from "../host/interfaces.ts";
import { type RdmaDevice, SYS_RDMA } from "./devices.ts";
import type { Holders } from "./holders.ts";
import type { Pace } from "./poller.ts";
import { cutSpans, mergeCandidates, withinSpanLimit } from "./spans.ts";
import type { News, Order } from "./worker.ts";

export interface Demand extends Pace {
  /** The least time between two listings of the queue pairs. */
  listMs: number;
  /** How far back it may cut. */
  keepUs: number;
}

export const RECORDING: Demand = { stepUs: 10_000, share: 0.05, listMs: 2000, keepUs: 20_000_000 };

export function demandOf({ intervalUs, buckets }: { intervalUs: number; buckets: number }): Demand {
  return { stepUs: Math.max(1000, intervalUs), share: 0.5, listMs: 250, keepUs: intervalUs * buckets + 10_000_000 };
}

/** Listing queue pairs takes at most this share of the time. */
const LISTING_SHARE = 0.05;
/** Firmware that hangs delays a sample set, or an agent's start, by no more than this. */
const PATIENCE_MS = { close: 250, start: 5000 };
const OVERLAPS = { software: "all", infiniband: "some", ethernet: "none" } as const;

export interface RdmaDeps {
  log: Logger;
  /** The sampled interfaces. */
  interfaces(): string[];
  findHolders(): Promise<Holders>;
  /** Lists the devices, and reads nothing. */
  off?: boolean;
  root?: string;
}

export class RdmaWatch {
  private thread: { worker: Worker; port: MessagePort } | undefined;
  private readonly demands = new Set<Demand>();
  /** One that has gone stays for as long as its readings do. */
  private readonly devices = new Map<string, RdmaDevice & { goneUs?: number }>();
  /** Their times are on CLOCK_MONOTONIC. */
  private readonly readings = new Map<string, Map<RdmaCounter, Spans>>();
  private listings: { atUs: number; holders: Holders }[] = [];
  private lister: NodeJS.Timeout | "busy" | undefined;
  /** Whether it has ever had a device, and whether the thread has described them. */
  private found = false;
  private answered = false;
  private trimUs = 0;
  private readonly waiting = new Set<(news: News) => void>();
  private readonly deps: RdmaDeps;
  private readonly root: string;

  private constructor(deps: RdmaDeps) {
    this.deps = deps;
    this.root = deps.root ?? SYS_RDMA;
  }

  static async open(deps: RdmaDeps): Promise<RdmaWatch> {
    const watch = new RdmaWatch(deps);
    watch.refresh();
    await watch.until(({ devices }) => devices !== undefined, PATIENCE_MS.start);
    return watch;
  }

  /** Starts the thread once there is a device, as when its driver loads after the agent. */
  refresh(): void {
    if (this.thread || listFolder(this.root).length === 0) return;
    this.found = true;
    if (this.deps.off) return;
    const { port1: port, port2 } = new MessageChannel();
    const worker = new Worker(join(PACKAGE_ROOT, "dist/agent/rdma/worker.js"), {
      workerData: { root: this.root, port: port2 },
      transferList: [port2],
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    });
    worker.on("error", (error) => {
      this.deps.log.warn({ error: messageOf(error) }, "cannot read the RDMA counters");
      this.thread = undefined;
    });
    port.on("message", (news: News) => this.hear(news));
    worker.unref();
    port.unref();
    this.thread = { worker, port };
    this.paceChanged();
  }

  /** Reads at least as finely as that, until the function that it returns is called. */
  demand(wanted: Demand): () => void {
    const own = { ...wanted };
    this.demands.add(own);
    this.paceChanged();
    return () => {
      if (this.demands.delete(own)) this.paceChanged();
    };
  }

  /** Resolves once each counter has been read at or after `timeNs`, as far as its cache allows. */
  async readUpTo(timeNs: bigint): Promise<void> {
    const closeUs = Number(timeNs / 1000n);
    this.order({ closeUs });
    await this.until(({ closedUs = 0 }) => closedUs >= closeUs, PATIENCE_MS.close);
  }

  /** What was read of that time on CLOCK_MONOTONIC, as a field of a sample set. It never waits. */
  cut(startNs: bigint, lengthUs: number): Pick<SampleSet, "rdma"> {
    if (!this.found) return {};
    this.drain();
    const fromUs = Number(startNs / 1000n);
    const toUs = fromUs + lengthUs;
    const first = this.listings.findLastIndex(({ atUs }) => atUs <= fromUs);
    // Queue pairs are listed by port, and only the thread knows the ports.
    const listings = this.listings
      .slice(Math.max(0, first))
      .filter(({ atUs }, at) => this.answered && (at === 0 || atUs < toUs));
    const over = this.deps.interfaces().map((name) => ({ name, devices: devicesOver([name]) }));
    const present = [...this.devices.values()].filter(({ goneUs = toUs }) => goneUs > fromUs);
    const rdma = (this.answered ? present : this.unread()).slice(0, RDMA_LIMITS.ports).map((device): RdmaSamples => {
      const { name, links, kind, linkBitsPerSecond } = device;
      const interfaces = over.filter(({ devices }) => links.some((link) => devices.has(link))).map((one) => one.name);
      const counters = Array.from(this.readings.get(name) ?? [], ([key, all]) => [key, cutSpans(all, fromUs, toUs)]);
      return {
        device: name.slice(0, LIMITS.nameLength),
        linkBitsPerSecond,
        interfaces,
        overlap: interfaces.length > 0 ? OVERLAPS[kind] : "none",
        ...mergeCandidates(listings.toReversed().map(({ holders }) => holders(name))),
        counters: Object.fromEntries(counters),
      };
    });
    return rdma.length > 0 ? { rdma: withinSpanLimit(rdma) } : {};
  }

  close(): void {
    this.demands.clear();
    this.paceChanged();
    this.thread?.port.close();
    void this.thread?.worker.terminate();
  }

  /** Devices that the thread has said nothing of must not pass for none. */
  private unread(): RdmaDevice[] {
    const blank = { folder: "", driver: "", kind: "ethernet" as const, links: [], linkBitsPerSecond: null };
    return listFolder(this.root).map((name) => ({ name, ...blank }));
  }

  private paceChanged(): void {
    if (!this.thread) return;
    const [finest] = [...this.demands].sort((a, b) => a.stepUs - b.stepUs || b.share - a.share);
    this.order({ pace: finest ? { stepUs: finest.stepUs, share: finest.share } : null });
    if (this.lister !== "busy") clearTimeout(this.lister);
    if (finest) {
      if (this.lister !== "busy") void this.list();
      return;
    }
    this.readings.clear();
    this.listings = [];
  }

  private async list(): Promise<void> {
    this.lister = "busy";
    const startMs = performance.now();
    try {
      const holders = await this.deps.findHolders();
      if (this.demands.size > 0) this.listings.push({ atUs: nowUs(), holders });
    } catch (error) {
      this.deps.log.debug({ error: messageOf(error) }, "cannot list the RDMA queue pairs");
    }
    const restMs = Math.min(...Array.from(this.demands, ({ listMs }) => listMs));
    const dueMs = Math.max(restMs, (performance.now() - startMs) / LISTING_SHARE);
    this.lister = this.demands.size > 0 ? setTimeout(() => void this.list(), dueMs).unref() : undefined;
  }

  private order(order: Order): void {
    this.thread?.port.postMessage(order);
  }

  private drain(): void {
    const port = this.thread?.port;
    for (let next = port && receiveMessageOnPort(port); port && next; next = receiveMessageOnPort(port))
      this.hear(next.message as News);
  }

  private until(isAnswer: (news: News) => boolean, patienceMs: number): Promise<void> {
    return new Promise((resolve) => {
      if (!this.thread) return resolve();
      const end = (): void => {
        clearTimeout(timer);
        this.waiting.delete(listen);
        resolve();
      };
      const listen = (news: News): unknown => isAnswer(news) && end();
      const timer = setTimeout(end, patienceMs);
      this.waiting.add(listen);
    });
  }

  private hear(news: News): void {
    if (news.devices) {
      this.answered = true;
      for (const device of this.devices.values()) device.goneUs ??= nowUs();
      for (const device of news.devices) this.devices.set(device.name, device);
    }
    for (const [device, counter, atUs, amount] of this.demands.size > 0 ? (news.growths ?? []) : []) {
      const counters = entry(this.readings, device, () => new Map<RdmaCounter, Spans>());
      const { edgesUs, values } = entry(counters, counter, (): Spans => ({ edgesUs: [], values: [] }));
      if (atUs <= (edgesUs.at(-1) ?? Number.NEGATIVE_INFINITY)) continue;
      if (edgesUs.push(atUs) > 1) values.push(amount);
    }
    if (nowUs() >= this.trimUs) this.trim();
    for (const listen of this.waiting) listen(news);
  }

  private trim(): void {
    this.trimUs = nowUs() + 2_000_000;
    const oldestUs = nowUs() - Math.max(0, ...Array.from(this.demands, ({ keepUs }) => keepUs));
    const stale = (timesUs: number[]): number =>
      Math.max(
        0,
        timesUs.findLastIndex((atUs) => atUs <= oldestUs),
      );
    for (const { edgesUs, values } of [...this.readings.values()].flatMap((counters) => [...counters.values()]))
      values.splice(0, edgesUs.splice(0, stale(edgesUs)).length);
    this.listings.splice(0, stale(this.listings.map(({ atUs }) => atUs)));
    for (const [name, { goneUs = Number.POSITIVE_INFINITY }] of this.devices)
      if (goneUs <= oldestUs && this.devices.delete(name)) this.readings.delete(name);
  }
}

function nowUs(): number {
  return Number(process.hrtime.bigint() / 1000n);
}
