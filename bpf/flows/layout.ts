// The kernel's structs and constants, as the build read them from the programs' BTF. None is copied by hand.
import { readFileSync } from "node:fs";
import { prebuilt } from "../addon.ts";

interface Layout {
  structs: Record<string, { bytes: number; fields: Record<string, number> }>;
  constants: Record<string, number>;
}

let layout: Layout | undefined;

function loaded(): Layout {
  layout ??= JSON.parse(readFileSync(prebuilt("flows.layout.json"), "utf8")) as Layout;
  return layout;
}

function known<T>(table: Record<string, T>, name: string): T {
  const found = table[name];
  if (found === undefined) throw new Error(`The kernel programs have no ${name}`);
  return found;
}

export function constant(name: string): number {
  return known(loaded().constants, name);
}

export function sizeOf(struct: string): number {
  return known(loaded().structs, struct).bytes;
}

/** In bytes. A nested field is `outer.inner`. */
export function offsetOf(struct: string, field: string): number {
  return known(known(loaded().structs, struct).fields, field);
}

/** In the order of their offsets. */
export function fieldsOf(struct: string): string[] {
  return Object.keys(known(loaded().structs, struct).fields);
}
