// NFS requests that have ended, as their followers hold them.
import type { NfsOrigin } from "../../bpf/nfs/tracer.ts";
import type { Owner } from "../../bpf/types.ts";
import type { Claim } from "./share.ts";

/** For each follower. Past half of it, requests are merged over longer times. */
export const MAX_REQUESTS = 100_000;
const COARSER = 32;

/** Who caused some reads or writes. */
export interface Cause extends Pick<NfsOrigin, "uid" | "process"> {
  mount: string;
}

/** One or more requests of one cause, from about the same time. Times are on CLOCK_MONOTONIC. */
export interface NfsRequests extends Omit<Claim<Cause>, "first" | "last"> {
  server: string;
  fromUs: number;
  toUs: number;
}

export interface Wants {
  /** Requests that start together and end together, to within this, may be merged. */
  grainUs: number;
  keepUs: number;
}

export function isNfs(owner: Owner | null): boolean {
  return owner?.kind === "kernel" && owner.service === "nfs";
}

/** What one follower has been given. */
export class RequestQueue {
  held: NfsRequests[] = [];
  readonly #wants: Wants;
  /** The last of each origin, and the grains that it started and ended in. */
  readonly #newest = new Map<object, { merged: NfsRequests; first: number; last: number }>();

  constructor(wants: Wants) {
    this.#wants = wants;
  }

  /** What finds no room is left out, and so its bytes stay the kernel's. */
  add(origin: object, request: NfsRequests): void {
    const grainUs = this.#wants.grainUs * (this.held.length < MAX_REQUESTS / 2 ? 1 : COARSER);
    const [first, last] = [Math.floor(request.fromUs / grainUs), Math.floor(request.toUs / grainUs)];
    const newest = this.#newest.get(origin);
    if (newest?.first === first && newest.last === last) {
      const { merged } = newest;
      merged.fromUs = Math.min(merged.fromUs, request.fromUs);
      merged.toUs = Math.max(merged.toUs, request.toUs);
      merged.requests += request.requests;
      merged.sentBytes += request.sentBytes;
      merged.receivedBytes += request.receivedBytes;
    } else if (this.held.length < MAX_REQUESTS) {
      this.held.push(request);
      this.#newest.set(origin, { merged: request, first, last });
    }
  }

  trim(nowUs: number): void {
    this.#newest.clear();
    const kept = this.held.findIndex(({ toUs }) => toUs >= nowUs - this.#wants.keepUs);
    if (kept !== 0) this.held = kept < 0 ? [] : this.held.slice(kept);
  }
}

export function monotonicUs(): number {
  return Number(process.hrtime.bigint() / 1000n);
}
