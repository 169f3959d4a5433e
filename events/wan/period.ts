// An agent publishes each period on `SUBJECTS.ledger(host)`, over core NATS, and again until `confirm-period` comes.
// Any order and any number of repeats are safe.

import { z } from "zod";
import { encodeJson } from "../../base/json.ts";
import { Name, OTHER, Text, TimeUs } from "../../base/names.ts";
import { VersionField, versionedReader } from "../versions.ts";
import { MAX_SITES } from "./sites.ts";

export const LEDGER_LIMITS = {
  rows: 4096,
  candidates: 64,
  periodBytes: 512 * 1024,
} as const;

/** The grain of old periods, and of the time within which telemetry splits a service's bytes. */
export const ROLLUP_US = 300_000_000;

/** A record that ends further ahead has a wrong clock behind it. */
export const MAX_AHEAD_US = 300_000_000;

/** As the host sees it. */
export const Direction = z.enum(["ingress", "egress"]);
export type Direction = z.infer<typeof Direction>;

const Amount = z.int().nonnegative();

/** Wire bytes of one owner's sockets. What did not fit a table has `other` as its user, program and task. */
export const LedgerRow = z.object({
  user: Text,
  program: Text,
  task: Text,
  remoteSite: Name,
  /** The far end's address, or `other` for those that did not fit a table. Absent where the agent does not know it. */
  peer: z.string().min(1).max(45).optional(),
  /** The source of the NFS mount whose reads and writes these were: `files:/home`. */
  mount: Text.optional(),
  direction: Direction,
  bytes: Amount,
});
export type LedgerRow = z.infer<typeof LedgerRow>;

/** What crossed the host's ports, all together. The coordinator shows what the rows leave of it as `unattributed`. */
export const PortTotal = z.object({
  remoteSite: Name,
  direction: Direction,
  bytes: Amount,
  /** As on the wire: a GSO or GRO packet counts once per segment. */
  packets: Amount,
});
export type PortTotal = z.infer<typeof PortTotal>;

/**
 * All that a host counted from `startUs` to `endUs`; an idle period is sent too. Periods end on multiples of the
 * period's length, but for the last before a stop. While counting goes on, each starts exactly where the one before
 * ended, and time that no period covers is shown as a gap. A host's periods overlap only if its clock
 * is set back by over five minutes.
 */
export const LedgerPeriod = z
  .object({
    version: z.literal(1),
    host: Name,
    rack: Name,
    /** The host's own. A host that is in no site sends no periods. */
    site: Name,
    startUs: TimeUs,
    endUs: TimeUs,
    /** The host's clock has gone back over this time, so the bytes are new even where the time is not. */
    recounted: z.boolean().optional(),
    rows: z.array(LedgerRow).max(LEDGER_LIMITS.rows),
    ports: z.array(PortTotal).max(2 * MAX_SITES),
    /** Where a row's task is `kernel:nfs` or the like: the host's tasks of that time, one of which caused it. */
    candidates: z.array(z.object({ task: Text, user: Text })).max(LEDGER_LIMITS.candidates),
  })
  .refine(({ startUs, endUs }) => endUs > startUs, "must end after it starts");
export type LedgerPeriod = z.infer<typeof LedgerPeriod>;

/** All that crossed the host's ports. With its host and start, it tells a repeat from a period of the same time. */
export function bytesOf({ ports }: Pick<LedgerPeriod, "ports">): number {
  return ports.reduce((sum, { bytes }) => sum + bytes, 0);
}

export const readPeriod = versionedReader("The ledger period", VersionField, [LedgerPeriod]);

/**
 * The bytes to spool and publish. Until it fits the limits, the smallest rows lose their peers, and only then their
 * owners, to `other`: a scan of many addresses must not hide whose bytes they were.
 */
export function encodePeriod(period: LedgerPeriod): Uint8Array {
  const withoutPeer = (row: LedgerRow): LedgerRow => (row.peer === undefined ? row : { ...row, peer: OTHER });
  const withoutOwner = (row: LedgerRow): LedgerRow => ({
    ...row,
    ...{ user: OTHER, program: OTHER, task: OTHER },
    mount: row.mount && OTHER,
  });
  let { rows } = period;
  // Owners are worth smaller steps.
  for (const [blur, step] of [
    [withoutPeer, 0.5],
    [withoutOwner, 0.875],
  ] as const) {
    const largestFirst = rows.toSorted((a, b) => b.bytes - a.bytes);
    for (let keep = largestFirst.length; ; keep = Math.floor(keep * step)) {
      rows = [...largestFirst.slice(0, keep), ...mergeRows(largestFirst.slice(keep).map(blur))];
      const data = rows.length <= LEDGER_LIMITS.rows && encodeJson({ ...period, rows });
      if (data && data.length <= LEDGER_LIMITS.periodBytes) return data;
      if (keep === 0) break;
    }
  }
  return encodeJson({ ...period, rows });
}

/** Adds up those that differ only in their bytes. */
export function mergeRows(rows: LedgerRow[]): LedgerRow[] {
  const sums = new Map<string, LedgerRow>();
  for (const row of rows) {
    const key = JSON.stringify([row.user, row.program, row.task, row.remoteSite, row.peer, row.mount, row.direction]);
    sums.set(key, { ...row, bytes: row.bytes + (sums.get(key)?.bytes ?? 0) });
  }
  return [...sums.values()];
}
