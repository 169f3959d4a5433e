import { addon } from "../addon.ts";
import type { PortPrograms } from "../attach.ts";
import type { Link } from "../links.ts";
import { BpfObject } from "../object.ts";
import { clearPerCpu } from "../per-cpu.ts";
import { PrefixTable } from "../prefix-table.ts";
import type { KernelWindow, PrefixRule, WindowReading } from "../types.ts";
import { BUCKET, encodeWindow, SLOTS, TALLY } from "./layout.ts";
import { readOwners } from "./read-owners.ts";
import { readPorts } from "./read-ports.ts";

export interface Shape {
  ports: number;
  buckets: number;
  attributes: boolean;
}

/** sampler.bpf.c, loaded, with maps of one shape. It attaches nothing. */
export class SamplerPrograms {
  readonly shape: Shape;
  readonly object: BpfObject;
  readonly #peers: PrefixTable;
  readonly #crossSite: PrefixTable;

  constructor(shape: Shape) {
    this.shape = shape;
    this.object = new BpfObject("sampler", {
      programs: ["rackscope_in", "rackscope_out", ...(shape.attributes ? ["rackscope_recv", "rackscope_send"] : [])],
      entries: { buckets: shape.buckets * shape.ports, owner_buckets: shape.attributes ? shape.buckets : 1 },
      constants: Uint32Array.of(shape.ports),
    });
    this.#peers = new PrefixTable(this.object.map("peers"));
    this.#crossSite = new PrefixTable(this.object.map("cross_site"));
  }

  get port(): PortPrograms {
    return { ingress: this.object.program("rackscope_in"), egress: this.object.program("rackscope_out") };
  }

  get socket(): PortPrograms {
    return { ingress: this.object.program("rackscope_recv"), egress: this.object.program("rackscope_send") };
  }

  /** Clears the last window and sets the next. The programs must be detached. */
  prepare(window: KernelWindow, links: Link[], rootCgroupId: bigint): void {
    const { object } = this;
    const entriesOf = (rules: PrefixRule[]) => rules.map(({ prefix, matches }) => ({ prefix, value: Number(matches) }));
    const peersGeneration = this.#peers.write(entriesOf(window.peers));
    const crossSiteGeneration = window.crossSite ? this.#crossSite.write(entriesOf(window.crossSite)) : 0n;
    clearPerCpu({ map: object.map("buckets"), entries: window.buckets * links.length, words: BUCKET.words });
    clearPerCpu({ map: object.map("tallies"), entries: SLOTS, words: TALLY.words });
    for (const name of ["sequences", "owner_index", "owner_buckets"]) addon().clearMemory(object.map(name));
    const state = { links, peersGeneration, crossSiteGeneration, rootCgroupId };
    addon().writeMemory(object.map(".bss"), encodeWindow(window, state), 0);
  }

  read(links: Link[], buckets: number): WindowReading {
    return {
      ports: readPorts(this.object, links, buckets),
      owners: this.shape.attributes ? readOwners(this.object, buckets) : null,
    };
  }
}
