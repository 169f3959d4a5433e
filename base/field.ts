import { z } from "zod";
import { UsageError } from "./errors.ts";

/** A scalar read by `parse`, whose UsageError becomes the complaint. */
export function field<T>(parse: (text: string) => T): z.ZodType<T, unknown> {
  return z.unknown().transform((value, context) => {
    let message = value === undefined ? "This is missing. Add it." : "Give a single value here, not a list or a map.";
    try {
      if (value !== undefined && typeof value !== "object") return parse(String(value).trim());
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      message = `${error.message} ${error.remedy}`;
    }
    context.addIssue({ code: "custom", message });
    return z.NEVER;
  });
}
