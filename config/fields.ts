// Fields of rackscope.yaml as people type them. Every scalar arrives as text, so that a rack named 007 stays 007.

import { z } from "zod";
import { UsageError } from "../base/errors.ts";
import { field } from "../base/field.ts";
import { expandHostlist } from "../base/hostlist.ts";
import { Name, nearest } from "../base/names.ts";
import { parseBitsPerSecond, parseBytes, parseCount, parseDurationUs, parseShare } from "../base/units.ts";

/** `late-data`, `late_data` and `LateData` all mean `lateData`. */
export function plainKey(key: string): string {
  return key.toLowerCase().replace(/[-_\s]/g, "");
}

/** A map with known keys. An unknown one is an error that names the nearest. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>, unknown> {
  const keys = Object.keys(shape);
  const respell = (value: unknown, context: z.RefinementCtx): unknown => {
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    const known: Record<string, unknown> = {};
    for (const [typed, entry] of Object.entries(value)) {
      const key = keys.find((candidate) => plainKey(candidate) === plainKey(typed));
      if (key !== undefined && !(key in known)) known[key] = entry;
      else {
        const message = key ? `"${key}" is given twice. Keep one.` : `Unknown key "${typed}". ${suggest(typed, keys)}`;
        context.addIssue({ code: "custom", path: [typed], message });
      }
    }
    return known;
  };
  return z.preprocess(respell, z.object(shape, `Give a map here, with the keys ${keys.join(", ")}.`));
}

/** A map whose keys are the user's own names. */
export function named<T>(value: z.ZodType<T, unknown>): z.ZodType<Map<string, T>, unknown> {
  return z
    .record(Name, value, "Give a map here: a name, a colon and its settings on each line.")
    .transform((record) => new Map(Object.entries(record).map(([key, entry]) => [key.trim().normalize(), entry])));
}

/** A list, where one item alone needs no brackets. */
export function listOf<T>(item: z.ZodType<T, unknown>, max: number): z.ZodType<T[], unknown> {
  const list = z.array(item).max(max, `At most ${max} are allowed here.`);
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), list);
}

export function oneOf<const T extends string>(choices: readonly T[]): z.ZodType<T, unknown> {
  return field((text) => {
    const choice = choices.find((candidate) => plainKey(candidate) === plainKey(text));
    if (choice === undefined) throw new UsageError(`"${text}" is not a choice.`, suggest(text, choices));
    return choice;
  });
}

function suggest(typed: string, choices: readonly string[]): string {
  const guess = nearest(typed, choices);
  return guess ? `Did you mean "${guess}"?` : `Choose from ${choices.join(", ")}.`;
}

function parseDecimal(text: string): number {
  if (!/^\+?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?$/i.test(text)) {
    throw new UsageError(`"${text}" is not a number.`, "Give one such as 2 or 0.5.");
  }
  return Number(text);
}

export const durationUs = field(parseDurationUs);
export const bitsPerSecond = field(parseBitsPerSecond);
export const bytes = field(parseBytes);
export const count = field(parseCount);
export const decimal = field(parseDecimal);
export const share = field(parseShare);
export const text = field((value) => value);

export const name = field((value) => {
  if (!Name.safeParse(value).success) throw new UsageError(`"${value}" is not a name.`, "Give 1 to 253 characters.");
  return value.normalize();
});

export const rackPatterns = listOf(
  field((pattern) => {
    expandHostlist(pattern);
    return pattern.normalize();
  }),
  256,
);
