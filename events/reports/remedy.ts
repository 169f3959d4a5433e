import { z } from "zod";

/** What would have been enough to stop a finding's loss. Any one of its parts is enough alone. */
export const Remedy = z.object({
  /** It comes from a model of the queue, and was not tried. */
  estimate: z.literal(true),
  message: z.string(),
  assumptions: z.array(z.string()),
  /** For each of the finding's ports. */
  moreQueueBytes: z.number().positive(),
  /** The share of an incast's senders that may answer together. The counts are of addresses, and null where unknown. */
  senders: z.object({ share: z.number().positive(), atOnce: z.int().nullable(), of: z.int().nullable() }).optional(),
  /** How many of the workload's hosts to move off this switch. Absent where one left alone would still overflow. */
  hosts: z.object({ move: z.int().positive(), of: z.int().positive() }).optional(),
});
export type Remedy = z.infer<typeof Remedy>;
