// Polls one link for as long as it is configured and this coordinator leads.

import type { Cancel } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { Link } from "../../config/wan.ts";
import { type Baseline, CounterTracker } from "../../correlator/wan/tracker.ts";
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
  /** What its user should know, though it is read. */
  warning: string | null;
  /** How old its last reading may be while all is well. */
  patienceUs(): number;
  stop: Cancel;
}

export function startPoller(
  { clock, log }: WanServices,
  { store, writer }: { store: WanStore; writer: WanWriter },
  name: string,
  link: Link,
  afterReading: () => Promise<void>,
): Poller {
  const takeSample = counterSampler(link, clock);
  let tracker: CounterTracker | undefined;
  let unstored: Entries["readings"] = [];
  let storing = false;
  let stopped = false;
  let cancelTimer: Cancel = () => {};
  const poller: Poller = {
    link,
    error: null,
    warning: null,
    patienceUs: () => tracker?.patienceUs ?? 0,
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
    // Without the read model, the time since the last leader's reading is a gap, and polling goes on.
    const stored = tracker ? null : await storedBaseline(store, name, clock.nowUs()).catch(() => null);
    if (stored) tracker = new CounterTracker(link.poll, stored, true);
    const { sample, warning } = await takeSample();
    if (stopped) return;
    if (warning && warning !== poller.warning) log.warn({ link: name }, warning);
    poller.warning = warning;
    const readings = tracker?.take(sample) ?? [];
    tracker ??= new CounterTracker(link.poll, sample, false);
    setError(tracker.gap);
    const baseline = JSON.stringify(tracker.baseline);
    unstored = [...unstored, ...readings.map((one) => ({ ...one, link: name, baseline }))].slice(
      -MAX_UNSTORED_READINGS,
    );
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
    const waitUs = (!poller.error && tracker?.probeInUs) || link.poll - (clock.nowUs() % link.poll);
    if (!stopped) cancelTimer = clock.after(waitUs / 1000 + 1, pollAndWait);
  }

  void pollAndWait();
  return poller;
}

function storedBaseline(store: WanStore, link: string, nowUs: number): Promise<Baseline | null> {
  return store.read(async (view) => {
    const sql = `SELECT sample FROM ${view.table("baselines")} WHERE link = $link AND at_us <= ${nowUs} ORDER BY at_us DESC LIMIT 1`;
    const [row] = await view.select<{ sample: string }>(sql, { link });
    return row ? JSON.parse(row.sample) : null;
  });
}
