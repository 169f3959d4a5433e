// What a mirror or a cache says of whose behalf it worked on. It is plain JSON both ways, so any NATS client will do.
import { z } from "zod";
import { RackscopeError } from "../../base/errors.ts";
import { field } from "../../base/field.ts";
import { parseIp } from "../../base/ip.ts";
import { Name } from "../../base/names.ts";
import { parseTimeUs } from "../../base/units.ts";

export const MAX_TELEMETRY_BYTES = 256 * 1024;
const MAX_RECORDS = 1000;
const MAX_TRANSFER_US = 86_400_000_000;

/** A log often has a counter for an id, and a uid for a user. */
const NameOrNumber = z.union([Name, z.int().transform(String)]);

const Transfer = z
  .object({
    /** Unique for the service on its host. A repeat counts once. */
    id: NameOrNumber,
    user: NameOrNumber,
    /** By default the service's own. */
    task: Name.nullish(),
    direction: z.enum(["sent", "received"]),
    /** The other end: its address, or its site. */
    peer: z
      .string()
      .refine((address) => parseIp(address) !== undefined, "must be an IP address")
      .optional(),
    remoteSite: Name.optional(),
    bytes: z.int().nonnegative(),
    start: field(parseTimeUs),
    end: field(parseTimeUs),
  })
  .refine(({ peer, remoteSite }) => !peer !== !remoteSite, 'needs either "peer" or "remoteSite"')
  .refine(({ start, end }) => end >= start && end - start <= MAX_TRANSFER_US, "must end within a day after it starts");

export const Telemetry = z.object({
  /** As its agent names it. */
  host: Name,
  /** The service's task or program, as `rackscope wan` shows it. */
  service: Name,
  records: z.array(Transfer).max(MAX_RECORDS),
});
export type Telemetry = z.input<typeof Telemetry>;

export const TelemetryReceipt = z.object({
  accepted: z.int(),
  duplicates: z.int(),
  /** The peer is in no site, or the service's records of that time are already rolled up. */
  ignored: z.int(),
});
export type TelemetryReceipt = z.infer<typeof TelemetryReceipt>;

export function checkTelemetrySize({ length }: Uint8Array): void {
  if (length <= MAX_TELEMETRY_BYTES) return;
  throw new RackscopeError("malformed", "The telemetry is over 256 KiB.", "Send fewer records at a time.");
}
