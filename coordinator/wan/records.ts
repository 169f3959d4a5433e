// What the two streams hold, as gzipped JSON: batches of what came in, and the roll-ups that replace old batches.
import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { decodeJson, encodeJson } from "../../base/json.ts";
import { TimeUs, UNATTRIBUTED } from "../../base/names.ts";
import { LedgerPeriod } from "../../events/wan/period.ts";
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
  /** The CounterSample at its end, as JSON. */
  baseline: z.string(),
});

const Entries = z.object({ periods: z.array(LedgerPeriod), claims: z.array(Claim), readings: z.array(LinkReading) });
export type Entries = z.infer<typeof Entries>;

const Batch = Entries.extend({ version: z.literal(1), atUs: TimeUs });

const Rollup = z.object({
  version: z.literal(1),
  tables: z.partialRecord(z.enum(TABLE_NAMES), z.array(z.custom<Cell[]>(Array.isArray))),
});

export function packBatch(entries: Entries, atUs: number): Uint8Array {
  return gzipSync(encodeJson({ version: 1, atUs, ...entries } satisfies z.infer<typeof Batch>));
}

export function packRollup(tables: TableRows): Uint8Array {
  return gzipSync(encodeJson({ version: 1, tables } satisfies z.infer<typeof Rollup>));
}

function unpack<T>(schema: z.ZodType<T>, data: Uint8Array): T {
  return decodeJson(schema, gunzipSync(data, { maxOutputLength: MAX_UNPACKED_BYTES }));
}

export function rollupRows(data: Uint8Array): TableRows {
  return unpack(Rollup, data).tables;
}

export function batchRows(data: Uint8Array): TableRows {
  const { atUs, periods, claims, readings } = unpack(Batch, data);
  return {
    batches: [[atUs]],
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
function usageRows({ startUs, endUs, host, site, rows, ports }: LedgerPeriod): Cell[][] {
  const rests = new Map<string, { remoteSite: string; direction: string; bytes: number; packets: number }>();
  for (const part of [...ports, ...rows.map((row) => ({ ...row, bytes: -row.bytes, packets: 0 }))]) {
    const key = `${part.direction} ${part.remoteSite}`;
    const { bytes = 0, packets = 0 } = rests.get(key) ?? {};
    rests.set(key, { ...part, bytes: bytes + part.bytes, packets: packets + part.packets });
  }
  const nobody = { user: UNATTRIBUTED, program: UNATTRIBUTED, task: UNATTRIBUTED };
  return [
    ...rows.map((row) => ({ ...row, packets: 0 })),
    ...[...rests.values()].map((rest) => ({ ...rest, ...nobody })),
  ].map(({ remoteSite, direction, user, program, task, bytes, packets }) => {
    return [startUs, endUs, host, site, remoteSite, direction === "egress", user, program, task, bytes, packets];
  });
}
