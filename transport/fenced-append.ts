// How a leader writes. Each append names the sequence that it follows, so a deposed leader can store nothing, and a
// retry nothing twice.
import { type Clock, sleep } from "../base/clock.ts";
import { ConflictError, type Stream } from "./store.ts";

const RETRY_MS = 200;
const WARN_EVERY_ATTEMPTS = 25;

export interface Fence {
  afterSeq: number;
  clock: Clock;
  stopped(): boolean;
  /** Hears of the first failure, and of a few after it. */
  warn(error: unknown): void;
}

/**
 * Tries until `data` is stored as message `afterSeq + 1`, or rejects with ConflictError once another is or the writer
 * has stopped. After a timeout, only reading back tells which.
 */
export async function fencedAppend(stream: Stream, subject: string, data: Uint8Array, fence: Fence): Promise<void> {
  const { afterSeq } = fence;
  let refused = false;
  for (let attempt = 0; !fence.stopped(); attempt++) {
    try {
      if (!refused) await stream.append(subject, data, { afterSeq });
      else if (Buffer.compare(data, (await stream.get(afterSeq + 1))?.data ?? new Uint8Array()) !== 0) break;
      return;
    } catch (error) {
      if (error instanceof ConflictError) refused = true;
      else {
        if (attempt % WARN_EVERY_ATTEMPTS === 0) fence.warn(error);
        await sleep(fence.clock, RETRY_MS);
      }
    }
  }
  throw new ConflictError("Another coordinator wrote to the stream");
}
