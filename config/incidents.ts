// The `incidents` section of rackscope.yaml, as people type it.
import type { z } from "zod";
import { UsageError } from "../base/errors.ts";
import { field } from "../base/field.ts";
import { durationUs, section } from "./fields.ts";

const SECOND_US = 1_000_000;
const MAX_URL_LENGTH = 2048;

/** The error does not repeat the URL, which often holds a secret. */
function parseWebhook(typed: string): string {
  const url = typed.length <= MAX_URL_LENGTH && /^https?:\/\/\S+$/i.test(typed) ? URL.parse(typed) : null;
  if (url) return url.href;
  throw new UsageError("This is not a web address.", "Give one that starts with https:// or http://, with no spaces.");
}

export const IncidentsConfig = section({
  /** An incident closes when it has not been repeated for this long. */
  closeAfter: durationUs
    .refine((us) => us >= SECOND_US && us <= 6 * 3600 * SECOND_US, "Give 1s to 6h.")
    .default(900 * SECOND_US),
  webhook: field(parseWebhook).optional(),
});
export type IncidentsConfig = z.infer<typeof IncidentsConfig>;
