// The window sampler of a real host: the kernel's programs, the clock, the addresses and the tasks' names.
import { setTimeout as delay } from "node:timers/promises";
import { RackscopeError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { formatDuration } from "../base/units.ts";
import { openSampler, readClocks } from "../bpf/index.ts";
import type { KernelClocks, Sampler } from "../bpf/types.ts";
import type { Port, SampleSet } from "../events/samples/sample-set.ts";
import { lengthUs, type Window } from "../events/samples/window.ts";
import { type ClockOptions, watchClock } from "./clock/monitor.ts";
import { type Moment, windowReading } from "./clock/reading.ts";
import type { WindowSampler } from "./deps.ts";
import { watchAddresses } from "./host/addresses.ts";
import { resolveCgroupRoot } from "./host/cgroup-root.ts";
import { type PortOptions, presentNames, resolvePorts, tunnelsBeside } from "./host/interfaces.ts";
import { type NicState, nicChange, readNic } from "./host/nic.ts";
import { checkMemory } from "./memory.ts";
import { nfsShares } from "./nfs/exchanges.ts";
import { type Follower, NfsWatch } from "./nfs/watch.ts";
import { findHolders } from "./rdma/holders.ts";
import { demandOf, RdmaWatch } from "./rdma/watch.ts";
import { sampleSetOf } from "./samples.ts";
import { Guests } from "./tasks/guests.ts";
import { TaskNamer } from "./tasks/namer.ts";

export interface HostSamplerOptions extends PortOptions, ClockOptions {
  host: string;
  cgroupRoot?: string;
  podLogDir?: string;
  /** False to leave the RDMA ports' counters unread. */
  rdma?: boolean;
  /** False to leave virtual machines' taps alone. */
  taps?: boolean;
  /** Added to every reading of UTC, where several lab hosts share one kernel's clock. */
  clockShiftUs: number;
}

export interface HostSampler extends WindowSampler {
  /** Both are null without cgroup v2. */
  cgroupRoot: string | null;
  namer: TaskNamer | null;
  /** The ledger and the recorder count with the same programs. */
  kernel: Sampler;
  rdma: RdmaWatch;
  /** Absent without cgroup v2, where no traffic is known to be the kernel's. */
  nfs?: NfsWatch;
  /** The clocks, with what is known of their error. It never waits. */
  moment(): Moment;
  /** Looks at the ports again, and gives the names of those that exist. */
  refreshPorts(): string[];
  close(): void;
}

/** A packet that was stamped in the last bucket may still be in a program. */
const SETTLE_NS = 2_000_000n;
const BEFORE_START_NS = 10_000_000n;

/** Throws, with the cause and the remedy, where this host cannot sample. */
export async function openHostSampler(options: HostSamplerOptions, log: Logger): Promise<HostSampler> {
  const { host, rack } = options;
  let ports = resolvePorts(options);
  const cgroupRoot = resolveCgroupRoot(options.cgroupRoot);
  if (!cgroupRoot) log.warn({ remedy: "Run rackscope doctor." }, "cgroup v2 is not mounted, so tasks are not named");
  let attached = namesOf(ports);
  checkMemory({ ports: ports.length, buckets: 0 });
  const kernel = openSampler({ interfaces: attached, cgroupRoot });
  const namer = cgroupRoot ? new TaskNamer(cgroupRoot, options.podLogDir) : null;
  const nfs = cgroupRoot ? new NfsWatch(log) : undefined;
  const guests = cgroupRoot && options.taps !== false ? new Guests(kernel, cgroupRoot, log) : null;
  await guests?.refresh();
  const addresses = watchAddresses(cgroupRoot, () => guests?.addresses() ?? []);
  const clock = await watchClock(options, () => shifted(readClocks(), options.clockShiftUs), log);
  const rdma = await RdmaWatch.open({
    log,
    off: options.rdma === false,
    interfaces: () => attached,
    findHolders: () => findHolders(cgroupRoot && namer ? { cgroupRoot, namer } : null),
  });

  /** Links change speed, and bonds their members. */
  function refreshPorts(): string[] {
    ports = resolvePorts(options, ports);
    // A port that is gone stays listed, so that it fails alone and by name.
    const present = presentNames(ports);
    if (present.join("/") !== attached.join("/")) log.info({ ports, present }, "the sampled ports changed");
    attached = present;
    kernel.setDevices({ interfaces: present, tunnels: tunnelsBeside(present) });
    rdma.refresh();
    void guests?.refresh();
    return present;
  }

  async function sample(captureId: string, window: Window, signal: AbortSignal): Promise<SampleSet> {
    refreshPorts();
    const release = rdma.demand(demandOf(window));
    const follower = nfs?.follow({ grainUs: window.intervalUs, keepUs: Number.POSITIVE_INFINITY });
    return sampleWindow(captureId, window, signal, follower).finally(() => {
      release();
      follower?.close();
    });
  }

  async function sampleWindow(
    captureId: string,
    window: Window,
    signal: AbortSignal,
    follower?: Follower,
  ): Promise<SampleSet> {
    checkMemory({ ports: ports.length, buckets: window.buckets });
    const start = clock.now();
    // A slow clock has a positive offset, and reads less than UTC when the window starts.
    const localStartNs = BigInt(window.startUs - (start.reading.offsetUs ?? 0)) * 1000n;
    const startNs = start.clocks.monotonicNs + localStartNs - start.clocks.realtimeNs;
    const disarm = (): void => kernel.disarm();
    let nics = readNics(ports);
    kernel.arm({ startNs, intervalUs: window.intervalUs, buckets: window.buckets });
    signal.addEventListener("abort", disarm);
    try {
      const leadNs = startNs - process.hrtime.bigint();
      if (leadNs <= 0n) throw late(-leadNs);
      // By then the rack's other hosts have armed, and the window has not begun.
      await until(startNs - leadNs / 2n, signal);
      clock.refresh();
      namer?.refresh();
      addresses();
      await until(startNs - BEFORE_START_NS, signal);
      // After a stall the earlier reading stays, so that no drop in the window is left out.
      if (process.hrtime.bigint() < startNs) nics = readNics(ports);
      await until(startNs + BigInt(lengthUs(window)) * 1000n + SETTLE_NS, signal);
    } catch (error) {
      if (!signal.aborted) disarm();
      throw error;
    } finally {
      signal.removeEventListener("abort", disarm);
    }
    // The guests' addresses are forgotten with the window.
    const own = addresses();
    const reading = kernel.collect();
    const sampled = nics.map(([port, before]) => ({ ...port, ...nicChange(before, readNic(port.interface)) }));
    const head = { ...window, captureId, host, rack, clock: windowReading(start, clock.now()), addresses: own };
    const servers = nfsShares([{ ...reading, at: 0, startNs }], follower?.requests() ?? [], window);
    const closed = rdma.readUpTo(startNs + BigInt(lengthUs(window)) * 1000n);
    const set = sampleSetOf(
      { ...head, origin: "measured" },
      sampled,
      { ...reading, nfs: { servers, at: 0 } },
      namer && ((owners) => namer.name(owners)),
    );
    await closed;
    return { ...set, ...rdma.cut(startNs, lengthUs(window)) };
  }

  return {
    ports: () => ports,
    clock: () => clock.now().reading,
    moment: () => clock.now(),
    sample,
    cgroupRoot,
    namer,
    kernel,
    rdma,
    nfs,
    refreshPorts,
    addresses,
    close() {
      clock.stop();
      rdma.close();
      nfs?.close();
      namer?.close();
      guests?.close();
      kernel.close();
    },
  };
}

function namesOf(ports: Port[]): string[] {
  return ports.map((port) => port.interface);
}

function readNics(ports: Port[]): [Port, NicState][] {
  return ports.map((port) => [port, readNic(port.interface)]);
}

function shifted(clocks: KernelClocks, shiftUs: number): KernelClocks {
  return { ...clocks, realtimeNs: clocks.realtimeNs + BigInt(shiftUs) * 1000n };
}

/** A timer may fire a little early. */
async function until(monotonicNs: bigint, signal: AbortSignal): Promise<void> {
  while (process.hrtime.bigint() < monotonicNs) {
    await delay(Math.max(1, Number(monotonicNs - process.hrtime.bigint()) / 1e6), undefined, { signal });
  }
  signal.throwIfAborted();
}

function late(byNs: bigint): RackscopeError {
  return new RackscopeError(
    "late",
    `The sampler was ready ${formatDuration(Number(byNs) / 1000)} after the window's start.`,
    "The host may be overloaded: try again, or give --at a later time.",
  );
}
