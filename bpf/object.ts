import { closeSync } from "node:fs";
import { addon, type Bytes, prebuilt } from "./addon.ts";
import { loadFailure } from "./failures.ts";

export interface LoadOptions {
  /** Only these are verified and loaded. */
  programs: string[];
  /** For the maps whose size differs from the source's. */
  entries?: Record<string, number>;
  /** All of the object's `const volatile` variables. */
  constants?: Bytes;
}

/** A loaded NAME.bpf.c. Its programs and maps are file descriptors. */
export class BpfObject {
  readonly #programs: Map<string, number>;
  readonly #maps: Map<string, number>;

  constructor(name: string, { programs, entries = {}, constants = new Uint8Array() }: LoadOptions) {
    const { load } = addon();
    const path = prebuilt(`${name}.bpf.o`);
    try {
      const loaded = load(path, Object.fromEntries(programs.map((program) => [program, true])), entries, constants);
      this.#programs = new Map(Object.entries(loaded.programs));
      // libbpf puts part of the file's name before .bss, .data and .rodata.
      this.#maps = new Map(Object.entries(loaded.maps).map(([map, fd]) => [map.replace(/^[^.]*\./, "."), fd]));
    } catch (error) {
      throw loadFailure(error);
    }
  }

  program(name: string): number {
    return descriptor(this.#programs, name);
  }

  /** Global variables that start as zero are the map `.bss`. */
  map(name: string): number {
    return descriptor(this.#maps, name);
  }

  /** Takes the maps out of this process's resident memory, until they are next read. */
  releaseMemory(): void {
    for (const map of this.#maps.values()) addon().releaseMemory(map);
  }

  close(): void {
    this.releaseMemory();
    for (const descriptors of [this.#programs, this.#maps]) {
      for (const fd of descriptors.values()) closeSync(fd);
      descriptors.clear();
    }
  }
}

function descriptor(descriptors: Map<string, number>, name: string): number {
  const fd = descriptors.get(name);
  if (fd === undefined) throw new Error(`${name} is not loaded`);
  return fd;
}
