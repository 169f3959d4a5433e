import { z } from "zod";
import { Id, Name, Text } from "../../base/names.ts";

/** Why a capture was made. */
export const Cause = z.discriminatedUnion("kind", [
  /** `past` where it looked back: somebody chose the moment, knowing what had happened. `by` is who asked. */
  z.object({ kind: z.literal("request"), by: Text.optional(), past: z.literal(true).optional() }),
  z.object({ kind: z.literal("sweep"), sweepId: Id }),
  z.object({
    kind: z.literal("trigger"),
    /** `loss`, `contention` or `stall`. New kinds may appear. */
    trigger: z.string().max(64),
    /** The host that saw the first sign, and when: RFC 3339 UTC, to the microsecond. */
    host: Name,
    at: z.string(),
  }),
]);
export type Cause = z.infer<typeof Cause>;

/** Its moment was picked for what had happened in it, so it is no fair sample of the rack's time. */
export function isPicked(cause: Cause | undefined): boolean {
  return cause?.kind === "trigger" || (cause?.kind === "request" && cause.past === true);
}
