import { type AppendOptions, ConflictError, type Stored, type Stream } from "../../transport/store.ts";
import type { Network } from "./network.ts";
import type { Process } from "./process.ts";
import type { VirtualTime } from "./time.ts";

const TIMEOUT_MS = 2000;
const REOPEN_MS = 250;
const FOLLOW_BATCH = 16;

/** A JetStream stream, as the servers hold it. */
export class VirtualStream {
  /** All that was ever stored, expired or not, for the checkers. Sequence n is at index n - 1. */
  readonly archive: (Stored & { atMs: number })[] = [];
  /** Every append that reached the servers, repeats included: core subscribers see those too. */
  readonly offered: Uint8Array[] = [];
  /** False while it has no leader. */
  available = true;
  /** A full stream stores nothing more, and can still be read. */
  full = false;
  maxAgeMs = Number.POSITIVE_INFINITY;
  /** Runs after each message is stored, and before anyone hears of it. */
  onStored: (stored: Stored) => void = () => {};
  #first = 1;
  readonly #ids = new Map<string, number>();
  readonly #followers = new Set<() => void>();
  readonly #time: VirtualTime;
  readonly #network: Network;

  constructor(time: VirtualTime, network: Network) {
    this.#time = time;
    this.#network = network;
  }

  store(subject: string, data: Uint8Array, { id, afterSeq, note }: AppendOptions = {}): number {
    this.offered.push(data);
    const repeated = id === undefined ? undefined : this.#ids.get(id);
    if (repeated) return repeated;
    if (afterSeq !== undefined && afterSeq !== this.archive.length) throw new ConflictError("wrong last sequence");
    if (this.full) throw new Error("insufficient resources");
    const stored = { seq: this.archive.length + 1, subject, data, note, atMs: this.#time.nowMs };
    this.archive.push(stored);
    if (id !== undefined) this.#ids.set(id, stored.seq);
    this.onStored(stored);
    for (const pump of this.#followers) pump();
    return stored.seq;
  }

  /** The stream as `process` reaches it. A call that times out may have been carried out, or may yet be. */
  client(process: Process): Stream {
    const call = <T>(operation: () => T): Promise<T> =>
      new Promise((resolve, reject) => {
        const cancel = process.clock.after(TIMEOUT_MS, () => reject(new Error("timeout")));
        const answer = (settle: () => void): void =>
          void this.#network.deliver(process, () => {
            cancel();
            settle();
          });
        this.#network.carry(process, () => {
          try {
            if (!this.available) throw new Error("The stream has no leader");
            const result = operation();
            answer(() => resolve(result));
          } catch (error) {
            answer(() => reject(error));
          }
        });
      });
    return {
      append: (subject, data, options) => call(() => this.store(subject, data, options)),
      get: (seq) => call(() => (seq >= this.#oldest() && this.archive[seq - 1]) || null),
      bounds: () => call(() => ({ first: this.#oldest(), last: this.archive.length })),
      trim: (seq) =>
        call(() => {
          this.#first = Math.min(Math.max(this.#first, seq), this.archive.length + 1);
        }),
      follow: (fromSeq, handle) => this.#follow(process, fromSeq, handle),
    };
  }

  #oldest(): number {
    const oldestMs = this.#time.nowMs - this.maxAgeMs;
    while ((this.archive[this.#first - 1]?.atMs ?? oldestMs) < oldestMs) this.#first++;
    return this.#first;
  }

  #follow(process: Process, fromSeq: number, handle: Parameters<Stream["follow"]>[1]): () => void {
    let next = fromSeq;
    let busy = false;
    const again = (): void => {
      busy = false;
      pump();
    };
    const pump = (): void => {
      if (busy || !process.alive || !this.#followers.has(pump)) return;
      next = Math.max(next, this.#oldest());
      const batch = this.archive.slice(next - 1, next - 1 + FOLLOW_BATCH);
      if (batch.length === 0) return;
      busy = true;
      const take = async (): Promise<void> => {
        for (const stored of batch) if (this.#followers.has(pump)) await handle(stored);
        next += batch.length;
      };
      const retry = (): void => void process.clock.after(REOPEN_MS, again);
      if (!this.available || !this.#network.deliver(process, () => void take().then(again, retry))) retry();
    };
    this.#followers.add(pump);
    pump();
    return () => this.#followers.delete(pump);
  }
}
