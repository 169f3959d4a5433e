// What every format of a sample set shares. It is little-endian: "RSCP", then four u32 (the format, the whole length,
// the CRC-32 of all that follows, and the head's length), the head, and one raw deflate stream of u32 arrays. An array
// is stored as four byte planes, low byte first, because the high planes are nearly constant.
import { constants, crc32, deflateRawSync, inflateRawSync } from "node:zlib";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import type { SampleHead, SampleSet } from "./sample-set.ts";

const MAGIC = "RSCP";
const CHECKED_FROM = 16;
const HEAD_FROM = 20;
/** Of all arrays together: 32 MB. */
export const MAX_CELLS = 8_000_000;

/** One format's reader and writer. Once released, neither changes what it does with the bytes. */
export interface SampleFormat {
  write(set: SampleSet): { head: Uint8Array; arrays: Uint32Array[] };
  /** `lengths` are those of the arrays, which `finish` is then given. The ports' come first, so they can be read alone. */
  read(
    head: Uint8Array,
    portsOnly?: boolean,
  ): { head: SampleHead; lengths: number[]; finish(arrays: Uint32Array[]): SampleSet };
}

export function isSampleSet(bytes: Uint8Array): boolean {
  return view(bytes).toString("latin1", 0, MAGIC.length) === MAGIC;
}

export function seal(format: number, head: Uint8Array, arrays: Uint32Array[]): Uint8Array {
  const planes = new Uint8Array(arrays.reduce((sum, array) => sum + array.byteLength, 0));
  let from = 0;
  for (const array of arrays) {
    splitPlanes(array, planes, from);
    from += array.byteLength;
  }
  const bytes = Buffer.concat([Buffer.alloc(HEAD_FROM), head, deflateRawSync(planes)]);
  bytes.write(MAGIC, 0, "latin1");
  bytes.writeUInt32LE(format, 4);
  bytes.writeUInt32LE(bytes.length, 8);
  bytes.writeUInt32LE(head.length, CHECKED_FROM);
  bytes.writeUInt32LE(crc32(bytes.subarray(CHECKED_FROM)), 12);
  return bytes;
}

export function formatOf(bytes: Uint8Array): number {
  const buffer = view(bytes);
  if (!MAGIC.startsWith(buffer.toString("latin1", 0, MAGIC.length))) {
    throw new RackscopeError("not-a-sample-set", "This is not a sample set.", "Make one with rackscope sample --out.");
  }
  if (buffer.length < HEAD_FROM) throw damaged(`truncated, with only ${buffer.length} bytes`);
  return buffer.readUInt32LE(4);
}

/** Checks the length and the checksum. */
export function unseal(bytes: Uint8Array): { head: Uint8Array; body: Uint8Array } {
  const buffer = view(bytes);
  const length = buffer.readUInt32LE(8);
  if (buffer.length < length) throw damaged(`truncated, with ${buffer.length} of its ${length} bytes`);
  if (buffer.length > length || crc32(buffer.subarray(CHECKED_FROM)) !== buffer.readUInt32LE(12))
    throw damaged("damaged: its checksum is wrong");
  const bodyFrom = HEAD_FROM + buffer.readUInt32LE(CHECKED_FROM);
  return { head: buffer.subarray(HEAD_FROM, bodyFrom), body: buffer.subarray(bodyFrom) };
}

/** `isStart` where more arrays may follow those of `lengths`. */
export function unpackArrays(body: Uint8Array, lengths: number[], isStart = false): Uint32Array[] {
  const values = new Uint32Array(lengths.reduce((sum, length) => sum + length, 0));
  const most = values.byteLength + 1;
  const planes = isStart
    ? inflateStart(body, values.byteLength)
    : inflateRawSync(body, { maxOutputLength: most, chunkSize: Math.max(most, 64) });
  if (planes.length !== values.byteLength) throw new Error("its arrays do not match its head");
  let taken = 0;
  return lengths.map((length) => {
    const array = values.subarray(taken, taken + length);
    joinPlanes(planes, taken * 4, array);
    taken += length;
    return array;
  });
}

/** Whatever `work` throws means that the set is damaged. */
export function orDamaged<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw damaged(`damaged: ${messageOf(error).replace(/\.$/, "")}`);
  }
}

export function checkLength(array: Uint32Array, length: number): Uint32Array {
  if (array.length !== length) throw new RangeError(`An array has ${array.length} of ${length} buckets`);
  return array;
}

/** zlib cannot be told to stop early, but it can be given only the start of a stream. */
function inflateStart(body: Uint8Array, length: number): Uint8Array {
  for (let taken = 1024 + (length >> 1); ; taken *= 2) {
    const planes = inflateRawSync(body.subarray(0, taken), {
      chunkSize: 2 * taken + length,
      finishFlush: constants.Z_SYNC_FLUSH,
      maxOutputLength: MAX_CELLS * 4,
    });
    if (planes.length >= length || taken >= body.length) return planes.subarray(0, length);
  }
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

function damaged(what: string): RackscopeError {
  return new RackscopeError("damaged-sample-set", `The sample set is ${what}.`, "Copy it again, or take a new sample.");
}

function view(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
