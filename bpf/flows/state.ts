import { addon, type Bytes } from "../addon.ts";
import { FLOWS, type Layout } from "./layout.ts";

/** `struct state`, field by field. It is the programs' only global variable, so it starts their `.bss`. */
export class State {
  readonly #map: number;
  readonly #layout: Layout;

  constructor(map: number, layout: Layout = FLOWS) {
    this.#map = map;
    this.#layout = layout;
  }

  /** A number is 32 bits wide and a bigint 64. `index` counts such values into an array. */
  set(field: string, value: number | boolean | bigint, index = 0): void {
    const bytes = typeof value === "bigint" ? BigUint64Array.of(value) : Uint32Array.of(Number(value));
    this.write(field, bytes, index * bytes.byteLength);
  }

  write(field: string, bytes: Bytes, skipBytes = 0): void {
    addon().writeMemory(this.#map, bytes, this.#layout.offsetOf("state", field) + skipBytes);
  }

  get(field: string, index = 0): number {
    const word = new Uint32Array(1);
    addon().readMemory(this.#map, word, this.#layout.offsetOf("state", field) + 4 * index);
    return word[0] as number;
  }
}
