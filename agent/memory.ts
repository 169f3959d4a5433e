// What an agent needs against its cgroup's memory limit. Past the limit the kernel would kill it in the middle of a
// window, again at each restart, with nothing to say why. So it refuses beforehand.
import { RackscopeError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { formatBytes } from "../base/units.ts";
import { programsBytes } from "../bpf/memory.ts";

/** Node with the agent in it, and what the spool and the recorder may hold. */
const PROCESS_BYTES = 110_000_000;
/** A bucket of one port or task, as it is read, summed and packed. */
const PORT_CELL_BYTES = 200;
const TASK_CELL_BYTES = 16;
/** The most that a reader keeps for all peers together. */
const PEER_CELLS = { perBucket: 1000, most: 4_000_000, bytes: 16 };

export interface Load {
  ports: number;
  /** 0 for an agent at rest. */
  buckets: number;
  /** This host's, by default. */
  cpus?: number;
}

/** An estimate for the busiest window of that size. */
export function neededBytes({ ports, buckets, cpus }: Load): number {
  const peerBytes = Math.min(buckets * PEER_CELLS.perBucket, PEER_CELLS.most) * PEER_CELLS.bytes;
  const windowBytes = buckets * (ports * PORT_CELL_BYTES + LIMITS.tasksPerSampleSet * TASK_CELL_BYTES) + peerBytes;
  return PROCESS_BYTES + programsBytes(ports, cpus) + windowBytes;
}

/** Null where there is none. */
export function memoryLimit(): number | null {
  const bytes = process.constrainedMemory();
  return bytes > 0 && bytes < Number.MAX_SAFE_INTEGER ? bytes : null;
}

export function checkMemory(load: Load, limit: number | null = memoryLimit()): void {
  const needed = neededBytes(load);
  if (limit === null || needed <= limit) return;
  const what = load.buckets > 0 ? `A window of ${load.buckets} buckets` : "The agent";
  throw new RackscopeError(
    "memory-limit",
    `${what} may need ${formatBytes(needed)} on this host, and the agent's memory limit is ${formatBytes(limit)}.`,
    `Raise MemoryMax in its unit, or its container's limit${load.buckets > 0 ? ", or ask for fewer buckets" : ""}.`,
  );
}
