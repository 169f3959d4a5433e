// Format 1, little-endian: "RSCP", then four u32 (format, whole length, CRC-32 of all that follows, head length),
// the head as JSON, and one raw deflate stream of the arrays: each port's `series` in order, then each task's.
// An array is stored as four byte planes, low byte first, because the high planes are nearly constant.
import { crc32, deflateRawSync, inflateRawSync } from "node:zlib";
import { z } from "zod";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { OTHER } from "../../base/names.ts";
import { PortHead, SampleHead, type SampleSet, type TaskSamples } from "./sample-set.ts";
import { SERIES } from "./series.ts";

export const SAMPLE_SET_EXTENSION = ".rss";

const MAGIC = "RSCP";
const FORMAT = 1;
const CHECKED_FROM = 16;
const HEAD_FROM = 20;

const StoredHead = SampleHead.extend({
  ports: z
    .array(PortHead.extend({ series: z.array(z.enum(SERIES)).max(SERIES.length) }))
    .min(1)
    .max(LIMITS.portsPerHost),
});
type StoredHead = z.infer<typeof StoredHead>;

export function isSampleSet(bytes: Uint8Array): boolean {
  return view(bytes).toString("latin1", 0, MAGIC.length) === MAGIC;
}

/** Where the result would not fit a message, the smallest tasks fold into `other` until it does. */
export function encodeSampleSet(set: SampleSet): Uint8Array {
  let { tasks } = set;
  for (;;) {
    const bytes = encode({ ...set, tasks });
    if (bytes.length <= LIMITS.messageBytes) return bytes;
    if (tasks === null || tasks.length <= 1) {
      throw new RackscopeError("too-large", "The sample set is over 1 MB.", "Sample fewer buckets or fewer ports.");
    }
    tasks = foldTasks(tasks, Math.floor(tasks.length * 0.75), set.buckets);
  }
}

/** Checks the whole set, but unpacks only its head. */
export function readSampleHead(bytes: Uint8Array): SampleHead {
  return open(bytes).head;
}

export function decodeSampleSet(bytes: Uint8Array): SampleSet {
  const { head, body } = open(bytes);
  const arrays = head.ports.reduce((sum, port) => sum + port.series.length, head.tasks?.length ?? 0);
  const values = new Uint32Array(arrays * head.buckets);
  const planes = inflate(body, values.byteLength);
  let taken = 0;
  const next = (): Uint32Array => {
    const array = values.subarray(taken, taken + head.buckets);
    joinPlanes(planes, taken * 4, array);
    taken += head.buckets;
    return array;
  };
  const ports = head.ports.map((port) => ({
    ...port,
    series: Object.fromEntries(port.series.map((name) => [name, next()])),
  }));
  return { ...head, ports, tasks: head.tasks?.map((task) => ({ ...task, ingress: next() })) ?? null };
}

function encode(set: SampleSet): Uint8Array {
  const ports = set.ports.map((port) => ({ ...port, series: SERIES.filter((name) => port.series[name]) }));
  const head = Buffer.from(JSON.stringify(StoredHead.parse({ ...set, ports })));
  const arrays = [
    ...set.ports.flatMap((port) => SERIES.flatMap((name) => port.series[name] ?? [])),
    ...(set.tasks ?? []).map((task) => task.ingress),
  ];
  const planes = new Uint8Array(arrays.length * set.buckets * 4);
  for (const [index, array] of arrays.entries()) {
    if (array.length !== set.buckets) throw new RangeError(`An array has ${array.length} of ${set.buckets} buckets`);
    splitPlanes(array, planes, index * set.buckets * 4);
  }
  const bytes = Buffer.concat([Buffer.alloc(HEAD_FROM), head, deflateRawSync(planes)]);
  bytes.write(MAGIC, 0, "latin1");
  bytes.writeUInt32LE(FORMAT, 4);
  bytes.writeUInt32LE(bytes.length, 8);
  bytes.writeUInt32LE(head.length, CHECKED_FROM);
  bytes.writeUInt32LE(crc32(bytes.subarray(CHECKED_FROM)), 12);
  return bytes;
}

function open(bytes: Uint8Array): { head: StoredHead; body: Uint8Array } {
  const buffer = view(bytes);
  if (!MAGIC.startsWith(buffer.toString("latin1", 0, MAGIC.length))) {
    throw new RackscopeError("not-a-sample-set", "This is not a sample set.", "Make one with rackscope sample --out.");
  }
  if (buffer.length < HEAD_FROM) throw damaged(`truncated, with only ${buffer.length} bytes`);
  const format = buffer.readUInt32LE(4);
  if (format !== FORMAT) {
    throw new RackscopeError(
      "newer-format",
      `The sample set is in format ${format}, and this rackscope reads format ${FORMAT}.`,
      "Upgrade rackscope.",
    );
  }
  const length = buffer.readUInt32LE(8);
  if (buffer.length < length) throw damaged(`truncated, with ${buffer.length} of its ${length} bytes`);
  if (buffer.length > length || crc32(buffer.subarray(CHECKED_FROM)) !== buffer.readUInt32LE(12))
    throw damaged("damaged: its checksum is wrong");
  const bodyFrom = HEAD_FROM + buffer.readUInt32LE(CHECKED_FROM);
  try {
    const head = StoredHead.parse(JSON.parse(buffer.toString("utf8", HEAD_FROM, bodyFrom)));
    return { head, body: buffer.subarray(bodyFrom) };
  } catch (error) {
    throw damaged(`damaged: ${error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error)}`);
  }
}

function inflate(body: Uint8Array, length: number): Uint8Array {
  let planes: Uint8Array;
  try {
    planes = inflateRawSync(body, { maxOutputLength: length + 1, chunkSize: Math.max(length + 1, 64) });
  } catch (error) {
    throw damaged(`damaged: ${messageOf(error)}`);
  }
  if (planes.length !== length) throw damaged("damaged: its arrays do not match its head");
  return planes;
}

function splitPlanes(array: Uint32Array, planes: Uint8Array, from: number): void {
  const n = array.length;
  for (let i = 0; i < n; i++) {
    const value = array[i] ?? 0;
    planes[from + i] = value;
    planes[from + n + i] = value >>> 8;
    planes[from + 2 * n + i] = value >>> 16;
    planes[from + 3 * n + i] = value >>> 24;
  }
}

function joinPlanes(planes: Uint8Array, from: number, array: Uint32Array): void {
  const n = array.length;
  for (let i = 0, at = from; i < n; i++, at++) {
    array[i] =
      (planes[at] ?? 0) |
      ((planes[at + n] ?? 0) << 8) |
      ((planes[at + 2 * n] ?? 0) << 16) |
      ((planes[at + 3 * n] ?? 0) << 24);
  }
}

/** At most `count` tasks: the largest, and `other` for the rest. */
function foldTasks(tasks: TaskSamples[], count: number, buckets: number): TaskSamples[] {
  const size = (task: TaskSamples): number =>
    task.task === OTHER ? -1 : task.ingress.reduce((sum, bytes) => sum + bytes, task.egressBytes);
  const ranked = tasks.map((task) => ({ task, size: size(task) })).sort((a, b) => b.size - a.size);
  const other = { task: OTHER, workload: OTHER, user: null, egressBytes: 0, ingress: new Uint32Array(buckets) };
  for (const { task } of ranked.splice(count - 1)) {
    other.egressBytes += task.egressBytes;
    for (let i = 0; i < buckets; i++) other.ingress[i] = (other.ingress[i] ?? 0) + (task.ingress[i] ?? 0);
  }
  return [...ranked.map(({ task }) => task), other];
}

function damaged(what: string): RackscopeError {
  return new RackscopeError("damaged-sample-set", `The sample set is ${what}.`, "Copy it again, or take a new sample.");
}

function view(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
