// Polls one link for as long as it is configured and this coordinator leads.

import type { Cancel } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { Link } from "../../config/wan.ts";
import { type CounterSample, counterStep } from "../../correlator/wan/counters.ts";
import type { WanServices } from "./intake.ts";
import type { Entries } from "./records.ts";
import { counterSampler } from "./snmp.ts";
import type { WanStore } from "./store.ts";
import type { WanWriter } from "./writer.ts";

/** While NATS is away. Beyond this the oldest are lost, and show as a gap. */
const MAX_UNSTORED_READINGS = 1000;

export interface Poller {
  link: Link;
  /** Why the last poll gave no reading. */
  error: string | null;
  stop: Cancel;
}

export function startPoller(
  { clock, log }: WanServices,
  { store, writer }: { store: WanStore; writer: WanWriter },
  name: string,
  link: Link,
  afterReading: () => Promise<void>,
): Poller {
  const takeSample = counterSampler(link.snmp);
  /** Undefined until the tables have been asked for the last leader's. */
  let baseline: CounterSample | null | undefined;
  let unstored: Entries["readings"] = [];
  let storing = false;
  let stopped = false;
  let cancelTimer: Cancel = () => {};
  const poller: Poller = {
    link,
    error: null,
    stop() {
      stopped = true;
      cancelTimer();
    },
  };

  function setError(error: string | null): void {
    if (error === poller.error || stopped) return;
    poller.error = error;
    if (error) log.warn({ link: name, error }, "no reading of a link");
    else log.info({ link: name }, "reading a link again");
  }

  async function poll(): Promise<void> {
    if (baseline === undefined) baseline = await storedBaseline(store, name);
    const sampled = await takeSample();
    const sample = { ...sampled, bitsPerSecond: link.speed ?? sampled.bitsPerSecond };
    const step = baseline && counterStep(baseline, sample);
    if (step?.kind === "cached" || stopped) return;
    baseline = sample;
    setError(step?.kind === "gap" ? step.why : null);
    if (step?.kind !== "reading") return;
    const reading = { ...step.reading, link: name, baseline: JSON.stringify(sample) };
    unstored = [...unstored, reading].slice(-MAX_UNSTORED_READINGS);
    if (!storing) void storeReadings();
  }

  /** Apart from the polls, so that a slow disk or an absent NATS delays none. */
  async function storeReadings(): Promise<void> {
    storing = true;
    try {
      while (unstored.length > 0 && !stopped) {
        const readings = unstored;
        await writer.record({ readings });
        unstored = unstored.filter((reading) => !readings.includes(reading));
        await afterReading();
      }
    } catch (error) {
      if (!stopped) log.warn({ link: name, error: messageOf(error) }, "a link's reading must wait for the next poll");
    }
    storing = false;
  }

  async function pollAndWait(): Promise<void> {
    await poll().catch((error: unknown) => setError(messageOf(error)));
    // On the grid that the ledger's periods end on.
    if (!stopped) cancelTimer = clock.after((link.poll - (clock.nowUs() % link.poll)) / 1000 + 1, pollAndWait);
  }

  void pollAndWait();
  return poller;
}

function storedBaseline(store: WanStore, link: string): Promise<CounterSample | null> {
  return store.read(async (view) => {
    const sql = `SELECT sample FROM ${view.table("baselines")} WHERE link = $link ORDER BY at_us DESC LIMIT 1`;
    const [row] = await view.select<{ sample: string }>(sql, { link });
    return row ? JSON.parse(row.sample) : null;
  });
}
