import { type Clock, every } from "../../base/clock.ts";
import { RackscopeError } from "../../base/errors.ts";
import { formatTime } from "../../base/units.ts";
import type { CaptureEventRow } from "../../events/requests/api.ts";
import type { Stream } from "../../transport/store.ts";
import { readEntry } from "../log/replica.ts";

/** A log that was lost meanwhile would be followed for ever. */
const PATIENCE_MS = 60_000;

/** The capture's events from `fromSeq`, up to the publishing of `revision` or to the log's end. */
export async function readCaptureEvents(
  { log, clock }: { log: Stream; clock: Clock },
  captureId: string,
  fromSeq: number,
  revision: number | null,
): Promise<CaptureEventRow[]> {
  const { first, last } = await log.bounds();
  const rows: CaptureEventRow[] = [];
  if (Math.max(first, fromSeq) > last) return rows;
  await new Promise<void>((resolve, reject) => {
    let progressed = false;
    const cancel = every(clock, PATIENCE_MS, () => {
      if (!progressed) {
        cancel();
        unfollow();
        reject(new RackscopeError("log-unread", "The log stopped answering.", "Check NATS, and ask again."));
      }
      progressed = false;
    });
    const unfollow = log.follow(Math.max(first, fromSeq), (stored) => {
      const { seq, data } = stored;
      progressed = true;
      const mentioned = Buffer.from(data.buffer, data.byteOffset, data.length).includes(captureId);
      const { atUs = 0, events = [] } = (mentioned && readEntry(stored)) || {};
      const own = events.filter((event) => "captureId" in event && event.captureId === captureId);
      rows.push(...own.map((event) => ({ seq, at: formatTime(atUs), event })));
      if (seq < last && !own.some((event) => event.type === "capture.published" && event.revision === revision)) return;
      cancel();
      unfollow();
      resolve();
    });
  });
  return rows;
}
