// Reads one record of Meta's Millisampler dataset (github.com/facebookresearch/Millisampler-data).
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import { messageOf, RackscopeError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { Name } from "../base/names.ts";
import type { PortSamples } from "../events/samples/sample-set.ts";
import type { SeriesName } from "../events/samples/series.ts";

const MAX_RECORD_BYTES = 32_000_000;
const SERIES_KEYS: [string, SeriesName][] = [
  ["ingressBytes", "ingressBytes"],
  ["egressBytes", "egressBytes"],
  ["inRxmitBytes", "ingressRetransmitBytes"],
  ["outRxmitBytes", "egressRetransmitBytes"],
  ["inCongestionExperiencedBytes", "ingressEcnBytes"],
  ["connections", "flows"],
];

export interface MetaRecord {
  rack: string;
  host: string;
  /** Only a label: a rack's series are already aligned, although their starts differ. */
  startUs: number | undefined;
  /** The tasks that were placed on the host. The record does not say which bytes are whose. */
  placedTasks: string[];
  /** Every array is as long as `ingressBytes`. Some records have none. */
  series: PortSamples["series"];
}

const label = z
  .union([z.string(), z.number()], "is missing")
  .transform((value) => String(value).trim().normalize())
  .pipe(Name);
const Head = z.looseObject({
  rack_id: label,
  server_hostname: label,
  // The dataset has only 1000, which is 1 ms both as hertz and as microseconds. Any other value would be ambiguous.
  sampling_freq: z.coerce.number().pipe(z.literal(1000, "must be 1000, for 1 ms")).nullish(),
  exp_timestamp: z.string().optional().catch(undefined),
  tw_tasks: z.array(label).max(LIMITS.tasksPerSampleSet).catch([]),
  burst_result: z
    .object({ ingress: z.record(z.string(), z.unknown()) })
    .optional()
    .catch(undefined),
});

/** Takes a record gzipped or not. Throws a RackscopeError that says what is wrong with it. */
export function readMetaRecord(bytes: Uint8Array): MetaRecord {
  const json = parseJson(textOf(unzipped(bytes)));
  if (!("rack_id" in json || "server_hostname" in json || "ingressBytes" in json)) throw unknownFormat();
  const parsed = Head.safeParse(json);
  if (!parsed.success)
    throw damaged(`damaged: ${parsed.error.issues[0]?.path[0]?.toString()} ${parsed.error.issues[0]?.message}`);
  const head = parsed.data;
  const ingress = countsOf("ingressBytes", head.ingressBytes);
  const series: MetaRecord["series"] = {};
  for (const [key, name] of ingress ? SERIES_KEYS : []) {
    const counts = name === "ingressBytes" ? ingress : countsOf(key, head[key]);
    // A series of another length cannot be lined up with the ingress, so it counts as not measured.
    if (counts && counts.length === ingress?.length) series[name] = counts;
  }
  const placedTasks = [...new Set(head.tw_tasks)];
  return { rack: head.rack_id, host: head.server_hostname, startUs: startOf(head), placedTasks, series };
}

function unzipped(bytes: Uint8Array): Uint8Array {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_RECORD_BYTES });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ERR_BUFFER_TOO_LARGE") throw unknownFormat();
    throw damaged(code === "Z_BUF_ERROR" ? "truncated: its gzip stream ends early" : `damaged: ${messageOf(error)}`);
  }
}

/** Windows tools save UTF-16. The decoder drops a byte-order mark. */
function textOf(bytes: Uint8Array): string {
  const [first, second] = bytes;
  const encoding = first === 0xff || second === 0 ? "utf-16le" : first === 0xfe || first === 0 ? "utf-16be" : "utf-8";
  return new TextDecoder(encoding).decode(bytes).trim();
}

function parseJson(text: string): object {
  if (text.startsWith("version https://git-lfs")) {
    throw new RackscopeError(
      "lfs-pointer",
      "This is a Git LFS pointer, not the record.",
      "Fetch it with git lfs pull.",
    );
  }
  if (!text.startsWith("{")) throw unknownFormat();
  try {
    // Python writes NaN for the mean of no bursts, although JSON has no such word.
    return JSON.parse(
      /NaN|Infinity/.test(text) ? text.replace(/(?<=[:,[]\s{0,64})(NaN|-?Infinity)(?=\s*[,\]}])/g, "null") : text,
    );
  } catch (error) {
    throw damaged(text.endsWith("}") ? `not valid JSON: ${messageOf(error)}` : "truncated: its JSON ends early");
  }
}

function countsOf(key: string, values: unknown): Uint32Array | undefined {
  if (values === undefined || values === null) return undefined;
  if (!Array.isArray(values)) throw damaged(`damaged: ${key} is not a list`);
  if (values.length > LIMITS.maxBuckets) throw damaged(`too long: ${key} has over ${LIMITS.maxBuckets} buckets`);
  const counts = new Uint32Array(values.length);
  for (let i = 0; i < values.length; i++) {
    const value: unknown = values[i];
    const count = typeof value === "string" && /^\s*\d+\s*$/.test(value) ? Number(value) : value;
    if (typeof count !== "number" || !(count >= 0 && count <= 0xffff_ffff)) {
      throw damaged(`damaged: ${key}[${i}] is ${JSON.stringify(value).slice(0, 40)}, not a count`);
    }
    counts[i] = Math.round(count);
  }
  return counts.length > 0 ? counts : undefined;
}

function startOf({ burst_result, exp_timestamp = "" }: z.infer<typeof Head>): number | undefined {
  const stated = Number(Object.keys(burst_result?.ingress ?? {})[0]);
  const experiment = Date.parse(exp_timestamp.replace(/^(.{10})_(\d\d)-(\d\d)-(\d\d)$/, "$1T$2:$3:$4Z")) * 1000;
  return [stated, experiment].find((timeUs) => Number.isSafeInteger(timeUs) && timeUs > 0);
}

function damaged(what: string): RackscopeError {
  return new RackscopeError("damaged-record", `The record is ${what}.`, "Download or copy it again.");
}

function unknownFormat(): RackscopeError {
  return new RackscopeError(
    "unknown-format",
    "This is neither a sample set nor one of Meta's records.",
    "Give files from rackscope sample --out, or records such as rackId_156_hostId_14248.txt.gz.",
  );
}
