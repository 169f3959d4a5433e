// What the two streams hold, as gzipped JSON: batches of what came in, and the roll-ups that replace old batches.

import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { encodeJson } from "../../base/json.ts";
import { TimeUs, UNATTRIBUTED } from "../../base/names.ts";
import { UNKNOWN_MOUNT } from "../../base/task-names.ts";
import { VersionField, versionedReader } from "../../events/versions.ts";
import { LedgerPeriod, MAX_AHEAD_US, ROLLUP_US } from "../../events/wan/period.ts";
import { NO_MOUNT, UNKNOWN_PEER } from "../../events/wan/usage.ts";
import { type Cell, TABLE_NAMES, type TableRows } from "./tables.ts";

const MAX_UNPACKED_BYTES = 256 * 1024 * 1024;

const Span = z.object({ startUs: TimeUs, endUs: TimeUs });

const Claim = Span.extend({
  /** Unique over all services. */
  id: z.string(),
  host: z.string(),
  service: z.string(),
  remoteSite: z.string(),
  egress: z.boolean(),
  user: z.string(),
  task: z.string().nullable(),
  bytes: z.number(),
});
export type Claim = z.infer<typeof Claim>;

const LinkReading = Span.extend({
  link: z.string(),
  inBytes: z.number(),
  outBytes: z.number(),
  bitsPerSecond: z.number().nullable(),
  /** The tracker's Baseline after it, as JSON. */
  baseline: z.string(),
});

/** `peerHosts` has the host of each peer that had an agent then. */
const Period = z.intersection(LedgerPeriod, z.object({ peerHosts: z.record(z.string(), z.string()).optional() }));
export type Period = z.infer<typeof Period>;

const Entries = z.object({ periods: z.array(Period), claims: z.array(Claim), readings: z.array(LinkReading) });
export type Entries = z.infer<typeof Entries>;

/** The entries that were not stored, and why. */
export type Skipped = Map<object, "duplicate" | "too-old">;

const BatchHead = z.object({
  version: z.literal(1),
  /** Rises from batch to batch, and so ties each to its roll-up. It is the time, unless a clock was once ahead. */
  atUs: TimeUs,
  /** The time by the writer's clock. */
  clockUs: TimeUs.optional(),
  /** No period or reading that is stored, here or before, ends later. */
  horizonUs: TimeUs.optional(),
});
type BatchHead = z.infer<typeof BatchHead>;

const Batch = BatchHead.extend(Entries.shape);

const Cells = z.array(z.custom<Cell[]>(Array.isArray));

/** The rows of `tables` keep their first shape, which any release can read. Later columns lie beside them. */
const Rollup = z.object({
  version: z.literal(1),
  tables: z.partialRecord(z.enum(TABLE_NAMES), Cells),
  /** `peer` and `peer_host` for each row of `usage`. */
  peers: Cells.optional(),
  /** And its `mount`. */
  mounts: z.array(z.string()).optional(),
});

export function packBatch(
  entries: Entries,
  atUs: number,
  more: Pick<BatchHead, "clockUs" | "horizonUs"> = {},
): Uint8Array {
  return gzipSync(encodeJson({ version: 1, atUs, ...more, ...entries } satisfies z.infer<typeof Batch>));
}

export function packRollup({ usage = [], ...rest }: TableRows): Uint8Array {
  const tables = { ...rest, usage: usage.map((row) => row.slice(0, -3)) };
  const peers = usage.map((row) => row.slice(-3, -1));
  const mounts = usage.map((row) => `${row.at(-1)}`);
  return gzipSync(encodeJson({ version: 1, tables, peers, mounts } satisfies z.infer<typeof Rollup>));
}

function readerOf<T>(what: string, ...readers: z.ZodType<T>[]): (data: Uint8Array) => T {
  const read = versionedReader(what, VersionField, readers);
  return (data) => read(gunzipSync(data, { maxOutputLength: MAX_UNPACKED_BYTES }));
}

export const readBatch = readerOf("A batch of the ledger", Batch);
const readRollup = readerOf("A roll-up of the ledger", Rollup);
export const batchHead = readerOf("A batch of the ledger", BatchHead);

export function rollupHead(data: Uint8Array): { atUs: number } {
  return { atUs: Number(readRollup(data).tables.batches?.[0]?.[0] ?? 0) };
}

export function rollupRows(data: Uint8Array): TableRows {
  const { tables, peers, mounts } = readRollup(data);
  const atUs = Number(tables.batches?.[0]?.[0] ?? 0);
  const ended = (rows: Cell[][] = [], endUs = 0): Cell[][] =>
    rows.map((row) => (endsTooLate(Number(row[1]), atUs) ? row.with(1, Math.max(Number(row[0]) + 1, endUs)) : row));
  const noPeer = (row: Cell[]): Cell[] => [row[8] === UNATTRIBUTED ? UNATTRIBUTED : UNKNOWN_PEER, null];
  return {
    ...tables,
    batches: [[atUs, atUs]],
    usage: ended(tables.usage).map((row, at) => [
      ...row,
      ...(peers?.[at] ?? noPeer(row)),
      mounts?.[at] ?? mountOf(`${row[8]}`),
    ]),
    candidates: ended(tables.candidates),
    coverage: ended(tables.coverage, atUs),
  };
}

/** For a row that names none. */
function mountOf(task: string): string {
  if (task === UNATTRIBUTED) return UNATTRIBUTED;
  return task.startsWith("kernel:") ? UNKNOWN_MOUNT : NO_MOUNT;
}

/** Release 0.1 stored periods that end at any time. Their bytes count at their start, and the rest is a gap. */
function endsTooLate(endUs: number, storedUs: number): boolean {
  return endUs > storedUs + MAX_AHEAD_US + ROLLUP_US;
}

export function batchRows(data: Uint8Array): TableRows {
  const { atUs, clockUs = atUs, periods: stored, claims, readings } = readBatch(data);
  const periods = stored.map((one) => (endsTooLate(one.endUs, atUs) ? { ...one, endUs: one.startUs + 1 } : one));
  return {
    batches: [[atUs, clockUs]],
    usage: periods.flatMap(usageRows),
    coverage: periods.map(({ startUs, endUs, host, site }) => [startUs, endUs, host, site]),
    candidates: periods.flatMap(({ startUs, endUs, host, site, candidates }) =>
      candidates.map(({ task, user }) => [startUs, endUs, host, site, task, user, endUs - startUs]),
    ),
    claims: claims.map((c) => [c.startUs, c.endUs, c.host, c.service, c.remoteSite, c.egress, c.user, c.task, c.bytes]),
    claim_ids: claims.map(({ id }) => [id]),
    readings: readings.map((r) => [r.startUs, r.endUs, r.link, r.inBytes, r.outBytes, r.bitsPerSecond]),
    baselines: readings.map(({ endUs, link, baseline }) => [endUs, link, baseline]),
  };
}

/** The rest keeps its sign, so that a packet that the two hooks put in different periods cancels out. */
function usageRows({ startUs, endUs, host, site, rows, ports, peerHosts }: Period): Cell[][] {
  const rests = new Map<string, { remoteSite: string; direction: string; bytes: number; packets: number }>();
  for (const part of [...ports, ...rows.map((row) => ({ ...row, bytes: -row.bytes, packets: 0 }))]) {
    const key = `${part.direction} ${part.remoteSite}`;
    const { bytes = 0, packets = 0 } = rests.get(key) ?? {};
    rests.set(key, { ...part, bytes: bytes + part.bytes, packets: packets + part.packets });
  }
  const nobody = {
    user: UNATTRIBUTED,
    program: UNATTRIBUTED,
    task: UNATTRIBUTED,
    peer: UNATTRIBUTED,
    mount: UNATTRIBUTED,
  };
  const hosts = new Map(Object.entries(peerHosts ?? {}));
  return [
    ...rows.map((row) => ({ ...row, packets: 0 })),
    ...[...rests.values()].map((rest) => ({ ...rest, ...nobody })),
  ].map(
    ({ remoteSite, direction, user, program, task, bytes, packets, peer = UNKNOWN_PEER, mount = mountOf(task) }) => {
      const far = [peer, hosts.get(peer) ?? null];
      return [
        startUs,
        endUs,
        host,
        site,
        remoteSite,
        direction === "egress",
        user,
        program,
        task,
        bytes,
        packets,
        ...far,
        mount,
      ];
    },
  );
}
