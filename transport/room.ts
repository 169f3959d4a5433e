// Every stream shares one store, and once that is full NATS refuses all of them alike. Sample sets are most of it, and
// reports outlive them anyway, so the oldest give way. Capping their stream would not do: a client cannot ask how large
// the store is, and by default its size follows the disk's free space at each start.
import { jetstreamManager } from "@nats-io/jetstream";
import { type Cancel, sleep, systemClock } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import type { Logger } from "../base/logger.ts";
import type { Connection } from "./connection.ts";
import { openStream, SAMPLE_STREAM } from "./streams.ts";

const LOOK_EVERY_MS = 500;
/** A cluster takes a moment to see that there is room again. */
const SETTLE_MS = 1500;
const DROP_SHARE = 0.1;
/** The newest stay whatever happens, since their captures may not be reported yet. */
const KEPT_BYTES = 10 * LIMITS.messageBytes;
/** A refusal that nobody has met again in this time may be over. */
const FORGET_MS = 15_000;
const PROBE_EVERY_MS = 5000;
const PROBE = { name: "RACKSCOPE_ROOM", subject: "rackscope.room", maxAgeUs: 1_000_000 };

export interface Room {
  /** The streams that the store refuses, though no more sample sets can give way. */
  refused(): string[];
  stop: Cancel;
}

/**
 * NATS drops an agent's sample set without a word, while it may still take the log's small entries. So whenever
 * `misses` has risen, this tries whether a message of the largest size would fit.
 */
export function keepRoom(connection: Connection, misses: () => number, log: Logger): Room {
  const { fullAtMs } = connection;
  let probed = { misses: 0, atMs: Number.NEGATIVE_INFINITY };
  let exhausted = false;
  let stopped = false;
  const refusedSince = (sinceMs: number): string[] =>
    [...fullAtMs].flatMap(([name, atMs]) => (atMs > sinceMs ? name : []));

  async function probe(): Promise<void> {
    const wanted = fullAtMs.has(PROBE.name) || misses() > probed.misses;
    if (!wanted || performance.now() - probed.atMs < PROBE_EVERY_MS) return;
    probed = { misses: misses(), atMs: performance.now() };
    const stream = await openStream(connection, PROBE);
    const seq = await stream.append(PROBE.subject, new Uint8Array(LIMITS.messageBytes), {}).catch(() => 0);
    await stream.trim(seq + 1);
  }

  /** Says whether any could go. */
  async function dropOldest(): Promise<boolean> {
    const { streams } = await jetstreamManager(connection.nats, { checkAPI: false });
    const { bytes, messages, first_seq: first } = (await streams.info(SAMPLE_STREAM)).state;
    const count = Math.floor(Math.min(Math.max(messages * DROP_SHARE, 1), messages * (1 - KEPT_BYTES / bytes)));
    if (!(count >= 1)) return false;
    await streams.purge(SAMPLE_STREAM, { seq: first + count });
    const remedy = "Give NATS a larger store, or shorten retention.samples, or set retention.samplesSize.";
    log.warn({ sets: count, remedy }, "NATS's store is full, so the oldest sample sets were dropped");
    return true;
  }

  async function run(): Promise<void> {
    let handledMs = 0;
    while (!stopped) {
      try {
        await probe();
        if (refusedSince(handledMs).length > 0) {
          exhausted = !(await dropOldest());
          if (!exhausted && connection.clustered) await sleep(systemClock, SETTLE_MS);
          handledMs = performance.now();
        }
      } catch (error) {
        log.debug({ error: messageOf(error) }, "cannot make room in NATS's store");
      }
      await sleep(systemClock, LOOK_EVERY_MS);
    }
  }

  void run();
  return {
    refused: () =>
      exhausted
        ? refusedSince(performance.now() - FORGET_MS).map((name) => (name === PROBE.name ? SAMPLE_STREAM : name))
        : [],
    stop() {
      stopped = true;
    },
  };
}
