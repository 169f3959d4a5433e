import { shape } from "./link.ts";
import { asker } from "./process.ts";
import type { BufferSettings, PortCounters, PortFaults } from "./programs/shared-buffer.ts";
import type { Rack } from "./rack.ts";
import { nodeProgram } from "./system.ts";

/** At 200 Mbit/s, one queue alone may hold 8 ms of traffic, and each of five 2.7 ms. */
export const DEFAULT_BUFFER = { bufferBytes: 400_000, alpha: 1, ecnBytes: 60_000 };

/** So deep that only the shared buffer ever drops. */
export const PORT_QUEUE_BYTES = 16_000_000;

export interface BufferOptions extends Partial<typeof DEFAULT_BUFFER> {
  /** For each host, in the rack's order. */
  faults?: PortFaults[];
}

export interface SharedBuffer {
  /** For each host, in the rack's order, since the start. */
  counters(): Promise<PortCounters[]>;
  /** Makes way for another. */
  remove(): Promise<void>;
}

/** Gives a rack's switch one buffer for all its ports, so that a burst on one takes room from the others. */
export async function shareBuffer(rack: Rack, { faults = [], ...options }: BufferOptions = {}): Promise<SharedBuffer> {
  const { linkBitsPerSecond } = rack;
  for (const { port } of rack.hosts) shape(port, { bitsPerSecond: linkBitsPerSecond, queueBytes: PORT_QUEUE_BYTES });
  const ports = rack.hosts.map(({ port }, index) => ({ name: port.name, ...faults[index] }));
  const settings: BufferSettings = { ...DEFAULT_BUFFER, ...options, linkBitsPerSecond, ports };
  const command = [...nodeProgram("lab/programs/shared-buffer"), JSON.stringify(settings)];
  const holder = rack.switch.spawn(command, { ipc: true });
  const ask = asker(holder);
  const counters = (): Promise<PortCounters[]> => ask("counters");
  await counters();
  const remove = async (): Promise<void> => {
    await holder.stop();
    for (const { name } of ports) rack.switch.tc(`qdisc del dev ${name} clsact`);
  };
  return { counters, remove };
}

export function totalDrops(counters: PortCounters[]): number {
  return counters.reduce((total, port) => total + port.droppedPackets, 0);
}
