// All that the leader does about traffic between sites.
import { isDeepStrictEqual } from "node:util";
import { type Cancel, every } from "../../base/clock.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import { formatTime } from "../../base/units.ts";
import type { Link } from "../../config/wan.ts";
import type { Reading } from "../../correlator/wan/counters.ts";
import { dueUs } from "../../correlator/wan/coverage.ts";
import { recentUtilisation } from "../../correlator/wan/reconcile.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { type LinkStatus, WAN_QUERIES, type WanQuery, type WanUsage } from "../../events/wan/usage.ts";
import { serve } from "../../transport/rpc.ts";
import { keepsLedger } from "../agents/settings.ts";
import type { Term } from "../leader/lead.ts";
import { requestFault } from "../services.ts";
import { takePeriods, takeTelemetry, type WanServices } from "./intake.ts";
import { readReadings } from "./lookups.ts";
import { type Poller, startPoller } from "./poller.ts";
import { rollUp, trimRolledUp } from "./rollup.ts";
import { Saturation } from "./saturation.ts";
import type { WanStore } from "./store.ts";
import { answerUsage } from "./usage.ts";
import type { View } from "./view.ts";
import { WanWriter } from "./writer.ts";

const TICK_MS = 1000;
const ROLLUP_EVERY_MS = 30_000;
/** Longer than a router caches its counters. */
const STALE_US = 60_000_000;

export function leadWan(services: WanServices, store: WanStore, term: Term): Cancel {
  const { bus, clock, config, log } = services;
  const writer = new WanWriter({ ...store, clock, log });
  const saturation = new Saturation(store.linkEvents, usage, () => dueUs(clock.nowUs(), config().ledger.period));
  const pollers = new Map<string, Poller>();
  const pollError = (link: string): string | null => pollers.get(link)?.error ?? null;
  let stopped = false;
  let rollingUp = false;
  let rolledUpAtMs = clock.monotonicMs();

  async function usage(query: WanQuery): Promise<WanUsage> {
    const isOn = keepsLedger(config());
    const hosts = await term.read(({ racks }) => [...racks].flatMap(([rack, names]) => (isOn(rack) ? [...names] : [])));
    const racksWithoutLedger = await term.read(({ racks }) => [...racks.keys()].filter((rack) => !isOn(rack)).sort());
    const context = { config: config(), nowUs: clock.nowUs(), expected: new Set(hosts), pollError };
    const answer = await store.read((view) => answerUsage(view, query, context));
    if (config().sites.length > 0 || answer.reportingHosts > 0) return { ...answer, racksWithoutLedger };
    const remedy = "List each site's prefixes under \"sites\" in the coordinator's rackscope.yaml.";
    throw new RackscopeError("no-sites", "No sites are configured, so no host keeps a ledger.", remedy);
  }

  function latestReadings(view: View, name: string, link: Link): Promise<Reading[]> {
    const endUs = clock.nowUs();
    return readReadings(view, name, { startUs: endUs - link.saturatedFor - link.poll - STALE_US, endUs });
  }

  async function status(view: View, name: string, link: Link): Promise<LinkStatus> {
    const readings = await latestReadings(view, name, link);
    const last = readings.at(-1);
    return {
      name,
      from: link.from,
      to: link.to,
      bitsPerSecond: link.speed ?? last?.bitsPerSecond ?? null,
      lastReading: last ? formatTime(last.endUs) : null,
      outUtilisation: recentUtilisation(link, readings, "out"),
      inUtilisation: recentUtilisation(link, readings, "in"),
      saturated: saturation.isSaturated(name),
      pollError: pollError(name),
    };
  }

  function links(): Promise<LinkStatus[]> {
    return store.read(async (view) => {
      const all: LinkStatus[] = [];
      for (const [name, link] of config().links) all.push(await status(view, name, link));
      return all;
    });
  }

  function followConfig(): void {
    for (const [name, poller] of pollers) {
      if (isDeepStrictEqual(poller.link, config().links.get(name))) continue;
      poller.stop();
      pollers.delete(name);
    }
    for (const [name, link] of config().links) {
      const review = async (): Promise<void> =>
        saturation.review(name, link, await store.read((view) => latestReadings(view, name, link)));
      if (!pollers.has(name)) pollers.set(name, startPoller(services, { store, writer }, name, link, review));
    }
  }

  async function rollUpWhenDue(): Promise<void> {
    const keepUs = config().retention.ledger;
    if (rollingUp || clock.monotonicMs() - rolledUpAtMs < Math.min(ROLLUP_EVERY_MS, keepUs / 1000)) return;
    rollingUp = true;
    try {
      while (!stopped && (await rollUp(store, config(), clock.nowUs())));
      await trimRolledUp(store, clock.nowUs(), keepUs);
    } catch (error) {
      if (!stopped) log.warn({ error: messageOf(error) }, "cannot roll up the ledger; retrying");
    }
    [rollingUp, rolledUpAtMs] = [false, clock.monotonicMs()];
  }

  const { wanQuery } = SUBJECTS;
  const stops = [
    takePeriods(services, writer, () => undefined),
    takeTelemetry(services, writer),
    serve(bus, wanQuery, WAN_QUERIES, { usage, links }, (error) => requestFault(services, wanQuery, error)),
    every(clock, TICK_MS, followConfig),
    every(clock, TICK_MS, () => void rollUpWhenDue()),
  ];
  followConfig();
  return () => {
    stopped = true;
    writer.stop();
    for (const stop of stops) stop();
    for (const poller of pollers.values()) poller.stop();
  };
}
