// What the coordinator keeps in a header beside each report event. With it the report stream alone can rebuild the
// read model and make the whole report again, however much of the log has expired.

import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { decodeJson, encodeJson } from "../../base/json.ts";
import { SampleRef } from "../../events/log/log.ts";
import { ReportScope } from "../../events/reports/correlation.ts";
import { ReportDigest } from "../../events/reports/fleet.ts";

/** JetStream refuses a message with over 64 KiB of headers. */
const MAX_NOTE_BYTES = 60_000;

export const ReportNote = z.object({
  scope: ReportScope,
  samples: z.array(SampleRef),
  digest: ReportDigest,
  /** The capture's first entry in the log, and this revision's. */
  logSeqs: z.tuple([z.int(), z.int()]),
  /** The hosts did not fit, so the event is all that there is of this report. */
  hostsLeftOut: z.literal(true).optional(),
});
export type ReportNote = z.infer<typeof ReportNote>;

export function encodeNote(note: ReportNote): string {
  const encode = (value: ReportNote): string => gzipSync(encodeJson(value)).toString("base64");
  const whole = encode(note);
  if (whole.length <= MAX_NOTE_BYTES) return whole;
  return encode({
    ...note,
    scope: { ...note.scope, absent: [], peers: [], switchCounts: undefined },
    samples: [],
    hostsLeftOut: true,
  });
}

export function decodeNote(text: string | undefined): ReportNote {
  return decodeJson(ReportNote, gunzipSync(Buffer.from(text ?? "", "base64"), { maxOutputLength: 16 * 1024 * 1024 }));
}
