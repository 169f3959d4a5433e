// Runs in a switch's namespace. It attaches shared-buffer.bpf.c to the ports, and answers each message with the counters.
import { addon } from "../../../bpf/addon.ts";
import { requireLink } from "../../../bpf/links.ts";
import { BpfObject } from "../../../bpf/object.ts";

export interface PortFaults {
  /** The share of packets that are lost before the switch. */
  lostShare?: number;
  /** The share of packets that the host's interface cannot read, and counts as dropped. */
  garbledShare?: number;
}

export interface BufferSettings {
  bufferBytes: number;
  alpha: number;
  /** A packet that finds more than this in its queue is marked, if it allows ECN. */
  ecnBytes: number;
  linkBitsPerSecond: number;
  ports: ({ name: string } & PortFaults)[];
}

export interface PortCounters {
  droppedPackets: number;
  /** Wire bytes. */
  markedBytes: number;
}

const MAX_PORTS = 16;
const EGRESS = 2;

const settings: BufferSettings = JSON.parse(process.argv[2] ?? "");
if (settings.ports.length > MAX_PORTS) throw new Error(`A shared buffer serves at most ${MAX_PORTS} ports.`);
const ports = settings.ports.map((port) => ({ ...port, ifindex: requireLink(port.name).ifindex }));

const words = [settings.bufferBytes, settings.alpha * 1e6, settings.ecnBytes, settings.linkBitsPerSecond / 8];
for (let index = 0; index < MAX_PORTS; index++) {
  const { ifindex = 0, lostShare = 0, garbledShare = 0 } = ports[index] ?? {};
  words.push(ifindex, lostShare * 1e6, garbledShare * 1e6);
}
const constants = BigUint64Array.from(words, (word) => BigInt(Math.round(word)));
const object = new BpfObject("shared-buffer", { programs: ["admit"], constants });
for (const { ifindex } of ports) {
  addon().createClsact(ifindex);
  addon().addFilter({ ifindex, point: EGRESS, handle: 1, priority: 1 }, object.program("admit"));
}

function readCounters(): PortCounters[] {
  const row = new BigUint64Array(2 * MAX_PORTS);
  addon().readMemory(object.map(".bss"), row, 0);
  return ports.map((_, index) => ({ droppedPackets: Number(row[2 * index]), markedBytes: Number(row[2 * index + 1]) }));
}

process.on("message", () => process.send?.(readCounters()));
