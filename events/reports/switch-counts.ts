// What a switch counted on a host's port, over a span that holds a capture's window.
import { z } from "zod";
import { Name, Text, TimeUs } from "../../base/names.ts";

/** Of one switch, and of one capture. */
export const MAX_SWITCH_PORTS = 512;

/** Null where the switch has no such counter. "Out" is the switch's direction: towards the host. */
const count = z.number().nonnegative().nullable();
const Counts = z.object({ outDiscards: count, outErrors: count, inDiscards: count, inErrors: count, outBytes: count });
export type Counts = z.infer<typeof Counts>;
export const COUNT_NAMES = Counts.keyof().options;

/** The counts begin at some time between `fromUs` and the window's start, and end between its end and `toUs`. */
const SpanCounts = Counts.extend({ fromUs: TimeUs, toUs: TimeUs });
export type SpanCounts = z.infer<typeof SpanCounts>;

/** As it is logged. It has either `counts` or a `reason`. */
export const PortCounts = z.object({
  host: Name,
  interface: Name,
  port: Name.nullable(),
  counts: SpanCounts.optional(),
  reason: Text.optional(),
});
export type PortCounts = z.infer<typeof PortCounts>;

export const SwitchCounters = Counts.extend({
  /** The counts are of some span between these, which holds the window. RFC 3339 UTC. */
  from: z.string(),
  to: z.string(),
  /** The part of `outBytes` that the host received in the window. */
  windowShare: z.number().nullable(),
});
export type SwitchCounters = z.infer<typeof SwitchCounters>;

/** As a report gives it. With no `counts`, it is `pending`, and a later revision will have them, or `reason` says why. */
export const SwitchSide = z.object({
  /** The switch's name for its end of the link. */
  port: Name.nullable(),
  counts: SwitchCounters.nullable(),
  pending: z.literal(true).optional(),
  reason: Text.optional(),
});
export type SwitchSide = z.infer<typeof SwitchSide>;
