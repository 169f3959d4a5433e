// The window sampler of a real host: the kernel's programs, the clock, the routes and the tasks' names.
import { setTimeout as delay } from "node:timers/promises";
import { RackscopeError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { formatDuration } from "../base/units.ts";
import { openSampler, readClocks } from "../bpf/index.ts";
import type { KernelClocks, PrefixRule } from "../bpf/types.ts";
import type { Port, SampleSet } from "../events/samples/sample-set.ts";
import { lengthUs, type Window } from "../events/samples/window.ts";
import { type ClockOptions, watchClock } from "./clock/monitor.ts";
import { windowReading } from "./clock/reading.ts";
import type { WindowSampler } from "./deps.ts";
import { resolveCgroupRoot } from "./host/cgroup-root.ts";
import { devicesOver, type PortOptions, presentNames, resolvePorts } from "./host/interfaces.ts";
import { type NicState, nicChange, readNic } from "./host/nic.ts";
import { localAddresses, peerRules, readRoutes } from "./host/routes.ts";
import { portSamples, taskSamples } from "./samples.ts";
import { TaskNamer } from "./tasks/namer.ts";

export interface HostSamplerOptions extends PortOptions, ClockOptions {
  host: string;
  cgroupRoot?: string;
  podLogDir?: string;
  /** Added to every reading of UTC, where several lab hosts share one kernel's clock. */
  clockShiftUs: number;
  /** The peers in another site, or null while this host knows of no sites. */
  crossSite?: () => PrefixRule[] | null;
}

export interface HostSampler extends WindowSampler {
  /** Both are null without cgroup v2. */
  cgroupRoot: string | null;
  namer: TaskNamer | null;
  /** The peers that are reached through a sampled port, by the routes as they are now. */
  peers(): PrefixRule[];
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
  let kernel = openSampler({ interfaces: attached, cgroupRoot });
  const namer = cgroupRoot ? new TaskNamer(cgroupRoot, options.podLogDir) : null;
  // The first reading is the slow one, and must not fall to the first window.
  readRoutes();
  const clock = await watchClock(options, () => shifted(readClocks(), options.clockShiftUs), log);

  /** Links change speed, and bonds their members. */
  function refreshPorts(): void {
    const current = resolvePorts(options, ports);
    // A port that is gone stays listed, so that it fails alone and by name.
    const present = presentNames(current);
    if (present.join("/") !== attached.join("/")) {
      const replacement = openSampler({ interfaces: present, cgroupRoot });
      kernel.close();
      [kernel, attached] = [replacement, present];
      log.info({ ports: current, present }, "the sampled ports changed");
    }
    ports = current;
  }

  function peers(): PrefixRule[] {
    return peerRules(readRoutes(), devicesOver(namesOf(ports)), localAddresses());
  }

  async function sample(captureId: string, window: Window, signal: AbortSignal): Promise<SampleSet> {
    refreshPorts();
    const rules = { peers: peers(), crossSite: options.crossSite?.() ?? null };
    const start = clock.now();
    // A slow clock has a positive offset, and reads less than UTC when the window starts.
    const localStartNs = BigInt(window.startUs - (start.reading.offsetUs ?? 0)) * 1000n;
    const startNs = start.clocks.monotonicNs + localStartNs - start.clocks.realtimeNs;
    const disarm = (): void => kernel.disarm();
    let nics = readNics(ports);
    kernel.arm({ startNs, intervalUs: window.intervalUs, buckets: window.buckets, ...rules });
    signal.addEventListener("abort", disarm);
    try {
      const leadNs = startNs - process.hrtime.bigint();
      if (leadNs <= 0n) throw late(-leadNs);
      // By then the rack's other hosts have armed, and the window has not begun.
      await until(startNs - leadNs / 2n, signal);
      clock.refresh();
      namer?.refresh();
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
    const { ports: readings, owners } = kernel.collect();
    const sampled = nics.map(([port, before]) => {
      const reading = readings.find((candidate) => candidate.interface === port.interface);
      return portSamples(port, reading, nicChange(before, readNic(port.interface)), rules.crossSite !== null);
    });
    const reading = windowReading(start, clock.now());
    const tasks = owners && namer && taskSamples(owners, namer.name(owners.map(({ owner }) => owner)));
    return { ...window, captureId, host, rack, origin: "measured", clock: reading, ports: sampled, tasks };
  }

  return {
    ports: () => ports,
    clock: () => clock.now().reading,
    sample,
    cgroupRoot,
    namer,
    peers,
    close() {
      clock.stop();
      namer?.close();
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
