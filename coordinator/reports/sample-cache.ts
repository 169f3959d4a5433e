import type { Stream } from "../../transport/store.ts";

const MAX_BYTES = 128 * 1024 * 1024;
const FETCHES_AT_ONCE = 16;

/** The newest sample sets, so that a report seldom has to fetch again what the leader has just been sent. */
export class SampleCache {
  readonly #stream: Stream;
  readonly #sets = new Map<number, Uint8Array>();
  #bytes = 0;

  constructor(stream: Stream) {
    this.#stream = stream;
  }

  keep(seq: number, data: Uint8Array): void {
    this.#bytes += data.length - (this.#sets.get(seq)?.length ?? 0);
    // A copy, because the view would keep the connection's whole read buffer alive.
    this.#sets.set(seq, new Uint8Array(data));
    for (const [oldest, { length }] of this.#sets) {
      if (this.#bytes <= MAX_BYTES) break;
      this.#sets.delete(oldest);
      this.#bytes -= length;
    }
  }

  /** Null for each that has expired. */
  async fetch(seqs: number[]): Promise<(Uint8Array | null)[]> {
    const one = async (seq: number): Promise<Uint8Array | null> =>
      this.#sets.get(seq) ?? (await this.#stream.get(seq))?.data ?? null;
    const sets: (Uint8Array | null)[] = [];
    for (let from = 0; from < seqs.length; from += FETCHES_AT_ONCE) {
      sets.push(...(await Promise.all(seqs.slice(from, from + FETCHES_AT_ONCE).map(one))));
    }
    return sets;
  }
}
