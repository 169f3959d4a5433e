// A query string's values, read as the command line reads the same things.
import { z } from "zod";
import { field } from "../../base/field.ts";
import { parsePastUs } from "../../base/units.ts";
import { count } from "../../config/fields.ts";

/** The string in front is what the OpenAPI document shows. */
export function fromText<T>(reader: z.ZodType<T, unknown>, description: string): z.ZodType<T, string> {
  return z
    .string()
    .pipe(reader as z.ZodType<T, string>)
    .describe(description);
}

export const pastUs = fromText(field(parsePastUs), "A time in RFC 3339, or how long ago, such as 1h");

export const flag = z.stringbool();

export function countUpTo(max: number): z.ZodType<number, string> {
  return fromText(
    count.refine((n) => n >= 1 && n <= max, `Give 1 to ${max}.`),
    `From 1 to ${max}`,
  );
}
