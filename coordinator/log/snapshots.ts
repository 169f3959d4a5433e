import { gunzipSync, gzipSync } from "node:zlib";
import { decodeJson, encodeJson } from "../../base/json.ts";
import { LogEntry, type SnapshotRef } from "../../events/log/log.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { fromSnapshot, readSnapshot, toSnapshot } from "../../state-machines/log-snapshot.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import type { Store, Stream } from "../../transport/store.ts";

const PART_BYTES = 512 * 1024;

/** Reads `state` before it first waits, so the caller may go on changing it. */
export async function saveSnapshot(snapshots: Stream, state: LogState, seq: number): Promise<SnapshotRef> {
  const packed = gzipSync(encodeJson(toSnapshot(state)), { level: 1 });
  const parts: number[] = [];
  for (let from = 0; from < packed.length; from += PART_BYTES) {
    parts.push(await snapshots.append(SUBJECTS.snapshots, packed.subarray(from, from + PART_BYTES), {}));
  }
  return { seq, parts };
}

/** Null where a part is gone. */
export async function loadSnapshot(snapshots: Stream, { parts }: SnapshotRef): Promise<LogState | null> {
  const stored = await Promise.all(parts.map((seq) => snapshots.get(seq)));
  const present = stored.flatMap((part) => (part ? [part.data] : []));
  if (present.length < parts.length) return null;
  return fromSnapshot(readSnapshot(gunzipSync(Buffer.concat(present))));
}

/** Drops the entries before `oldestUs` that `snapshot` covers, and the snapshots before it. The log must name it. */
export async function expire(store: Store, snapshot: SnapshotRef, oldestUs: number): Promise<void> {
  let low = (await store.log.bounds()).first;
  let high = snapshot.seq + 1;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const stored = await store.log.get(middle);
    if (stored && timeOf(stored.data) >= oldestUs) high = middle;
    else low = middle + 1;
  }
  await store.log.trim(high);
  await store.snapshots.trim(Math.min(...snapshot.parts));
}

/** What cannot be read is kept, and expires with the entries after it. */
function timeOf(data: Uint8Array): number {
  try {
    return decodeJson(LogEntry.pick({ atUs: true }), data).atUs;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}
