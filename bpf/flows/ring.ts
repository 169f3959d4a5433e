import { addon } from "../addon.ts";
import type { State } from "./state.ts";

/** The reader's end of a `struct ring` and its array. */
export class Ring {
  readonly #state: State;
  readonly #name: string;
  readonly #map: number;
  readonly #entries: number;
  readonly #words: number;
  #tail = 0;

  /** An entry is `words` 32-bit words, of which the first is written last and is never 0. */
  constructor(state: State, name: string, map: number, entries: number, words: number) {
    this.#state = state;
    this.#name = name;
    this.#map = map;
    this.#entries = entries;
    this.#words = words;
  }

  /** A count that changes whenever an entry finds no room. */
  get refused(): number {
    return this.#state.get(`${this.#name}.refused`);
  }

  /** Hands over each entry that is whole, in order, and frees it. */
  drain(visit: (words: Uint32Array, at: number) => void): void {
    const head = this.#state.get(`${this.#name}.head`);
    while (this.#tail !== head) {
      const first = this.#tail % this.#entries;
      const words = new Uint32Array(Math.min((head - this.#tail) >>> 0, this.#entries - first) * this.#words);
      addon().readMemory(this.#map, words, first * this.#words * 4);
      let at = 0;
      for (; at < words.length && words[at] !== 0; at += this.#words) visit(words, at);
      addon().writeMemory(this.#map, new Uint32Array(at), first * this.#words * 4);
      this.#tail = (this.#tail + at / this.#words) >>> 0;
      this.#state.set(`${this.#name}.tail`, this.#tail);
      if (at < words.length) return;
    }
  }
}
