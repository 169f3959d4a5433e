// Sample sets to bytes and back, in any format that a release has written.
import { RackscopeError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { newerFormat } from "../versions.ts";
import { formatOf, MAX_CELLS, orDamaged, type SampleFormat, seal, unpackArrays, unseal } from "./envelope.ts";
import { foldOnce } from "./fold.ts";
import { FORMAT_1 } from "./format-1.ts";
import { FORMAT_2 } from "./format-2.ts";
import type { SampleHead, SampleSet } from "./sample-set.ts";

export const SAMPLE_SET_EXTENSION = ".rss";

const FORMATS: SampleFormat[] = [FORMAT_1, FORMAT_2];
/** The newest. This release reads and writes every format up to it. */
export const SAMPLE_FORMAT: number = FORMATS.length;

/**
 * Writes the newest format that its reader knows. Where the result would not fit a message, the smallest peers and
 * tasks fold into `other` until it does.
 */
export function encodeSampleSet(whole: SampleSet, readersNewest = SAMPLE_FORMAT): Uint8Array {
  const format = Math.min(readersNewest, SAMPLE_FORMAT);
  for (let set: SampleSet | undefined = whole; set; set = foldOnce(set)) {
    const { head, arrays } = (FORMATS[format - 1] as SampleFormat).write(set);
    if (arrays.reduce((sum, { length }) => sum + length, 0) > MAX_CELLS) continue;
    const bytes = seal(format, head, arrays);
    if (bytes.length <= LIMITS.messageBytes) return bytes;
  }
  throw new RackscopeError("too-large", "The sample set is over 1 MB.", "Sample fewer buckets or fewer ports.");
}

/** The same set, written again where its reader does not know its format. */
export function readableIn(readersNewest: number, bytes: Uint8Array): Uint8Array {
  return formatOf(bytes) <= readersNewest ? bytes : encodeSampleSet(decodeSampleSet(bytes), readersNewest);
}

/** Checks the whole set, but unpacks only its head. */
export function readSampleHead(bytes: Uint8Array): SampleHead {
  return open(bytes).head;
}

export function decodeSampleSet(bytes: Uint8Array): SampleSet {
  const { body, lengths, finish } = open(bytes);
  return orDamaged(() => finish(unpackArrays(body, lengths)));
}

/** The set with no tasks or peers, for a small part of the work. */
export function decodePorts(bytes: Uint8Array): SampleSet {
  const { body, lengths, finish } = open(bytes, true);
  return orDamaged(() => finish(unpackArrays(body, lengths, true)));
}

function open(bytes: Uint8Array, portsOnly = false): ReturnType<SampleFormat["read"]> & { body: Uint8Array } {
  const number = formatOf(bytes);
  const format = FORMATS[number - 1];
  if (!format) throw newerFormat("The sample set", number, SAMPLE_FORMAT);
  const { head, body } = unseal(bytes);
  return { ...orDamaged(() => format.read(head, portsOnly)), body };
}
