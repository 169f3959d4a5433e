// Posts each incident event to the configured address, in order and at least once. A stream of one message holds how far
// it has come, so that the next leader goes on from there.
import { unescape as decode } from "node:querystring";
import { z } from "zod";
import type { Cancel } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { decodeJson, encodeJson } from "../../base/json.ts";
import { VERSION } from "../../base/package.ts";
import { parseTimeUs } from "../../base/units.ts";
import { readIncidentEvent } from "../../events/reports/incidents.ts";
import { REPORT_CONTENT_TYPE } from "../../events/reports/report-event.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { isNewerFormat } from "../../events/versions.ts";
import type { Stream } from "../../transport/store.ts";
import { repeat } from "../repeat.ts";
import type { Services } from "../services.ts";

const TIMEOUT_MS = 10_000;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 30_000;
const GIVE_UP_US = 3600 * 1_000_000;
/** The receiver refuses this event, not all of them, so a retry would only hold up the rest. */
const REFUSALS = [400, 413, 422];

const Cursor = z.object({ seq: z.int().nonnegative() });

export interface WebhookCounts {
  delivered: number;
  retried: number;
  dropped: number;
}

export function postIncidents(services: Services, events: Stream, cursors: Stream, counts: WebhookCounts): Cancel {
  const { clock, config, log } = services;
  let seq: number | undefined;
  let failures = 0;

  async function storedCursor(): Promise<number> {
    const { last } = await cursors.bounds();
    const stored = last > 0 ? await cursors.get(last) : null;
    return stored ? decodeJson(Cursor, stored.data).seq : 0;
  }

  /** Resolves, once the event is delivered or given up, to whether it was posted. */
  async function deliver(address: string, data: Uint8Array, signal: AbortSignal): Promise<boolean> {
    const { id, atUs } = headOf(data);
    const tooOld = Math.abs(clock.nowUs() - atUs) > GIVE_UP_US;
    const status = tooOld ? undefined : await post(address, data, signal);
    if (status !== undefined && status >= 200 && status < 300) counts.delivered++;
    else if (status === undefined || REFUSALS.includes(status)) {
      if (++counts.dropped <= 100 || counts.dropped % 1000 === 0)
        log.warn({ id, why: status ?? "it is over an hour old" }, "an incident's event was not sent to the webhook");
    } else throw new Error(`It answered ${status}`);
    return !tooOld;
  }

  async function step(signal: AbortSignal): Promise<void> {
    if (!config().incidents.webhook) return;
    seq ??= await storedCursor();
    const { first, last } = await events.bounds();
    // A cursor beyond the end belongs to a stream that was lost.
    seq = Math.max(seq > last ? 0 : seq, first - 1);
    while (seq < last) {
      const address = config().incidents.webhook;
      if (!address || signal.aborted) return;
      const stored = await events.get(seq + 1);
      const posted = stored && (await deliver(address, stored.data, signal));
      [seq, failures] = [seq + 1, 0];
      if (posted || seq === last) await cursors.append(SUBJECTS.webhook, encodeJson({ seq }), {});
    }
  }

  const pauseMs = (): number => Math.min(FIRST_PAUSE_MS * 2 ** Math.max(0, failures - 1), LONGEST_PAUSE_MS);
  return repeat(services, "post to the webhook", pauseMs, (signal) =>
    step(signal).catch((error: unknown) => {
      failures++;
      counts.retried++;
      throw error;
    }),
  );
}

/** What is no event is given up like an old one. The read model logs it. */
function headOf(data: Uint8Array): { id?: string; atUs: number } {
  try {
    const { id, time } = readIncidentEvent(data);
    return { id, atUs: parseTimeUs(time) };
  } catch (error) {
    if (isNewerFormat(error)) throw error;
    return { atUs: 0 };
  }
}

/** Gives the answer's status. A redirect is not followed, since it could lead the event and a password anywhere. */
async function post(address: string, body: Uint8Array, signal: AbortSignal): Promise<number> {
  const url = new URL(address);
  const headers = new Headers({ "Content-Type": REPORT_CONTENT_TYPE, "User-Agent": `rackscope/${VERSION}` });
  if (url.username || url.password) {
    headers.set("Authorization", `Basic ${Buffer.from(decode(`${url.username}:${url.password}`)).toString("base64")}`);
    [url.username, url.password] = ["", ""];
  }
  const abort = new AbortController();
  const stop = (): void => abort.abort(new Error(`It did not answer within ${TIMEOUT_MS / 1000} s`));
  const timer = setTimeout(stop, TIMEOUT_MS);
  signal.addEventListener("abort", stop);
  try {
    const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal: abort.signal });
    await response.body?.cancel();
    return response.status;
  } catch (error) {
    // All that fetch itself says is that it failed.
    throw new Error(messageOf(Object(error).cause ?? error));
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  }
}
