// What the coordinator keeps in a header beside each report event. With it the report stream alone can rebuild the
// read model and make the whole report again, however much of the log has expired.

import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { ReportScope } from "../../events/correlation.ts";
import { ReportDigest } from "../../events/fleet.ts";
import { decodeJson, encodeJson } from "../../events/json.ts";
import { SampleRef } from "../../events/log.ts";

export const ReportNote = z.object({
  scope: ReportScope,
  samples: z.array(SampleRef),
  digest: ReportDigest,
  /** The capture's first entry in the log, and this revision's. */
  logSeqs: z.tuple([z.int(), z.int()]),
});
export type ReportNote = z.infer<typeof ReportNote>;

export function encodeNote(note: ReportNote): string {
  return gzipSync(encodeJson(note)).toString("base64");
}

export function decodeNote(text: string | undefined): ReportNote {
  return decodeJson(ReportNote, gunzipSync(Buffer.from(text ?? "", "base64"), { maxOutputLength: 16 * 1024 * 1024 }));
}
