// The kernel's structs and constants, as the build read them from the programs' BTF. None is copied by hand.
import { readFileSync } from "node:fs";
import { prebuilt } from "../addon.ts";

interface Built {
  structs: Record<string, { bytes: number; fields: Record<string, number> }>;
  constants: Record<string, number>;
}

export interface Layout {
  constant(name: string): number;
  sizeOf(struct: string): number;
  /** In bytes. A nested field is `outer.inner`. */
  offsetOf(struct: string, field: string): number;
  /** In the order of their offsets. */
  fieldsOf(struct: string): string[];
}

/** Of NAME.bpf.c. Its file is read at the first question. */
export function layoutOf(name: string): Layout {
  let built: Built | undefined;
  const loaded = (): Built => {
    built ??= JSON.parse(readFileSync(prebuilt(`${name}.layout.json`), "utf8")) as Built;
    return built;
  };
  return {
    constant: (constant) => known(loaded().constants, constant),
    sizeOf: (struct) => known(loaded().structs, struct).bytes,
    offsetOf: (struct, field) => known(known(loaded().structs, struct).fields, field),
    fieldsOf: (struct) => Object.keys(known(loaded().structs, struct).fields),
  };
}

export const FLOWS = layoutOf("flows");
export const { constant, sizeOf, offsetOf, fieldsOf } = FLOWS;

function known<T>(table: Record<string, T>, name: string): T {
  const found = table[name];
  if (found === undefined) throw new Error(`The kernel programs have no ${name}`);
  return found;
}
