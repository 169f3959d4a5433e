// The leader's part: it folds the summaries that it hears, and stores the totals every few seconds. What it had not stored
// when it died counts as time that was not covered.
import { gzipSync } from "node:zlib";
import type { Cancel } from "../../base/clock.ts";
import { encodeJson } from "../../base/json.ts";
import { LIMITS } from "../../base/limits.ts";
import { newId } from "../../base/names.ts";
import { MAX_SUMMARY_US, type Summary } from "../../events/agent/recorder.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import type { Stream } from "../../transport/store.ts";
import type { Term } from "../leader/lead.ts";
import { hostsOf } from "../leader/roster.ts";
import { repeat } from "../repeat.ts";
import { malformed, type Services } from "../services.ts";
import { type Part, Slots } from "./slots.ts";

export const STORE_EVERY_US = 15_000_000;
/** A host whose clock is further out than this would put its counts at the wrong time. */
const MAX_AGE_US = 600_000_000;
/** Some minutes' worth, of the largest fleet. */
const MAX_UNSTORED = 4000;

export interface Resolution {
  name: string;
  slotUs: number;
  stream: Stream;
}

export function keepSummaries(
  services: Services,
  resolutions: Resolution[],
  term: Term,
  onHeard: (summary: Summary) => void,
): Cancel {
  const { clock, config, random, store } = services;
  const kept = resolutions.map((resolution) => ({
    ...resolution,
    slots: new Slots(resolution.slotUs, () => newId(clock.nowUs(), random)),
    unstored: new Map<string, Part["message"]>(),
  }));
  let state: LogState | undefined;

  function hear(summary: Summary): void {
    // The roster bounds the racks. A host that is not on it yet is not in the share's denominator either.
    if (state?.hosts.get(summary.host)?.rack !== summary.rack) return;
    const ageUs = clock.nowUs() - summary.startUs;
    const { periodUs, coveredUs } = summary;
    // Many racks share a message, and one impossible end would make all of it unreadable.
    const isPossible = periodUs <= MAX_SUMMARY_US && coveredUs <= periodUs;
    if (!isPossible || ageUs < -LIMITS.maxLeadUs || ageUs > MAX_AGE_US + periodUs) {
      malformed(
        services,
        SUBJECTS.fromAgent(summary.host),
        new Error("The summary's times are wrong: check the host's clock"),
      );
      return;
    }
    for (const { slots } of kept) slots.add(summary, clock.monotonicMs());
    onHeard(summary);
  }

  async function storeChanges(roster: LogState): Promise<void> {
    for (const { slots, unstored } of kept) {
      const parts = slots.take(clock.monotonicMs(), (rack) => hostsOf(roster, config(), rack).length);
      for (const { key, message } of parts) unstored.set(key, message);
      for (const key of unstored.keys()) if (unstored.size > MAX_UNSTORED) unstored.delete(key);
    }
    if (kept.every(({ unstored }) => unstored.size === 0)) return;
    // A leader that was deposed in its sleep wakes to summaries that its successor has counted too.
    const { last } = await store.log.bounds();
    if (!(await term.read((_, seq) => seq >= last))) return;
    for (const { name, stream, unstored } of kept) {
      for (const [key, message] of unstored) {
        await stream.append(SUBJECTS.summaries(name, key), gzipSync(encodeJson(message)), {});
        unstored.delete(key);
      }
    }
  }

  // It rejects only where the term is over before it has begun.
  term.read((current) => (state = current)).catch(() => {});
  const pauseMs = (): number => Math.min(STORE_EVERY_US, config().recorder?.summary ?? STORE_EVERY_US) / 1000;
  const stopStoring = repeat(services, "store the summaries", pauseMs, async () => state && storeChanges(state));
  const unlisten = term.listen((message) => message.type === "summary" && hear(message));
  return () => {
    stopStoring();
    unlisten();
  };
}
