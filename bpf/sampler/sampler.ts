import { statSync } from "node:fs";
import { attachAll, attachCgroup, attachPort, CGROUP_EGRESS, CGROUP_INGRESS, type Detach, hasTcx } from "../attach.ts";
import { removeStaleFilters } from "../clsact.ts";
import { attachFailure } from "../failures.ts";
import { type Link, requireLink } from "../links.ts";
import { KernelError, type KernelWindow, type Sampler, type SamplerOptions, type WindowReading } from "../types.ts";
import { DEFAULT_BUCKETS, MAX_BUCKETS, MAX_PORTS } from "./layout.ts";
import { SamplerPrograms } from "./programs.ts";

/** Loads the programs, and attaches nothing. */
export function openSampler(options: SamplerOptions): Sampler {
  return new KernelSampler(options);
}

class KernelSampler implements Sampler {
  readonly #options: SamplerOptions;
  #programs: SamplerPrograms;
  #armed: { links: Link[]; buckets: number; detach: Detach } | undefined;

  constructor(options: SamplerOptions) {
    const { interfaces, cgroupRoot } = options;
    if (interfaces.length < 1 || interfaces.length > MAX_PORTS || new Set(interfaces).size < interfaces.length) {
      const message = `Cannot sample these interfaces: ${JSON.stringify(interfaces)}.`;
      throw new KernelError("no-interface", message, `Name from 1 to ${MAX_PORTS} interfaces, each once.`);
    }
    const links = interfaces.map(requireLink);
    this.#options = options;
    this.#programs = new SamplerPrograms({
      ports: links.length,
      buckets: DEFAULT_BUCKETS,
      attributes: cgroupRoot !== null,
    });
    try {
      if (!hasTcx(this.#programs.port.ingress)) links.forEach(removeStaleFilters);
    } catch (error) {
      this.close();
      throw attachFailure(interfaces.join(", "), error, "Allow this process to use netlink and Unix sockets.");
    }
  }

  arm(window: KernelWindow): void {
    if (!(window.buckets >= 1 && window.buckets <= MAX_BUCKETS && window.intervalUs >= 1)) {
      throw new RangeError(`No window has ${window.buckets} buckets of ${window.intervalUs} us`);
    }
    this.disarm();
    const { interfaces, cgroupRoot } = this.#options;
    // An interface can be made anew between windows, with another index.
    const links = interfaces.map(requireLink);
    const programs = this.#sizedFor(window.buckets);
    programs.prepare(window, links, cgroupRoot === null ? 0n : cgroupIdOf(cgroupRoot));

    const steps = links.map((link) => () => attachPort(link, programs.port));
    if (cgroupRoot !== null) {
      steps.push(() => attachCgroup(cgroupRoot, programs.socket.ingress, CGROUP_INGRESS));
      steps.push(() => attachCgroup(cgroupRoot, programs.socket.egress, CGROUP_EGRESS));
    }
    this.#armed = { links, buckets: window.buckets, detach: attachAll(steps) };
  }

  collect(): WindowReading {
    const armed = this.#armed;
    if (!armed) throw new Error("No window is armed");
    this.disarm();
    return this.#programs.read(armed.links, armed.buckets);
  }

  disarm(): void {
    const armed = this.#armed;
    this.#armed = undefined;
    armed?.detach();
  }

  close(): void {
    this.disarm();
    this.#programs.object.close();
  }

  /** Maps cannot be resized, so a long window loads the programs again, and so does the next usual one. */
  #sizedFor(windowBuckets: number): SamplerPrograms {
    const buckets = Math.max(windowBuckets, DEFAULT_BUCKETS);
    const old = this.#programs;
    if (old.shape.buckets !== buckets) {
      this.#programs = new SamplerPrograms({ ...old.shape, buckets });
      old.object.close();
    }
    return this.#programs;
  }
}

/** A cgroup's id is its folder's inode number. Attaching explains a folder that cannot be read. */
function cgroupIdOf(folder: string): bigint {
  try {
    return statSync(folder, { bigint: true }).ino;
  } catch {
    return 0n;
  }
}
