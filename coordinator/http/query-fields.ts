// A query string's values, read as the command line reads the same things.
import { z } from "zod";
import { field } from "../../events/config-fields.ts";
import { parseCount, parsePastUs } from "../../events/units.ts";

export const pastUs = z.string().pipe(field(parsePastUs)).describe("A time in RFC 3339, or how long ago, such as 1h");

export const flag = z.stringbool();

export function countUpTo(max: number): z.ZodType<number, string> {
  const inRange = (count: number): boolean => count >= 1 && count <= max;
  return z
    .string()
    .pipe(field(parseCount).refine(inRange, `Give 1 to ${max}.`))
    .describe(`From 1 to ${max}`);
}
