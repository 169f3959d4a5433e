// Keeps a poller for each configured link, and says how each link is.
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../base/errors.ts";
import { formatTime } from "../../base/units.ts";
import type { Link } from "../../config/wan.ts";
import type { Reading } from "../../correlator/wan/counters.ts";
import { recentUtilisation } from "../../correlator/wan/reconcile.ts";
import type { LinkStatus } from "../../events/wan/usage.ts";
import type { WanServices } from "./intake.ts";
import { readLastReadingUs, readReadings } from "./lookups.ts";
import { type Poller, startPoller } from "./poller.ts";
import type { Saturation } from "./saturation.ts";
import type { WanStore } from "./store.ts";
import type { View } from "./view.ts";
import type { WanWriter } from "./writer.ts";

export interface Links {
  /** Starts and stops pollers to match the configuration. */
  followConfig(): void;
  statuses(): Promise<LinkStatus[]>;
  pollError(link: string): string | null;
  stop(): void;
}

export function watchLinks(services: WanServices, store: WanStore, writer: WanWriter, saturation: Saturation): Links {
  const { clock, config, log } = services;
  const pollers = new Map<string, Poller>();
  /** The links for which every other's episode has been ended. */
  let tidyFor: unknown;
  let tidying = false;

  async function latestReadings(view: View, name: string, link: Link): Promise<Reading[]> {
    const endUs = await readLastReadingUs(view, name, clock.nowUs());
    return endUs === null ? [] : readReadings(view, name, { startUs: endUs - link.saturatedFor, endUs });
  }

  async function status(view: View, name: string, link: Link): Promise<LinkStatus> {
    const poller = pollers.get(name);
    const readings = await latestReadings(view, name, link);
    const last = readings.at(-1);
    const current = last && poller?.error === null && clock.nowUs() - last.endUs <= poller.patienceUs();
    const outUtilisation = current ? recentUtilisation(link, readings, "out") : null;
    const state = outUtilisation === null ? "unknown" : saturation.isSaturated(name) ? "saturated" : "ok";
    return {
      name,
      from: link.from,
      to: link.to,
      bitsPerSecond: link.speed ?? last?.bitsPerSecond ?? null,
      lastReading: last ? formatTime(last.endUs) : null,
      outUtilisation,
      inUtilisation: current ? recentUtilisation(link, readings, "in") : null,
      state,
      saturated: state === "saturated",
      pollError: poller?.error ?? null,
      warning: poller?.warning ?? null,
    };
  }

  async function tidy(): Promise<void> {
    const { links } = config();
    if (tidying || links === tidyFor) return;
    tidying = true;
    try {
      await saturation.clearAllBut(links, clock.nowUs());
      tidyFor = links;
    } catch (error) {
      log.debug({ error: messageOf(error) }, "cannot clear the links that were removed; retrying");
    }
    tidying = false;
  }

  return {
    followConfig() {
      for (const [name, poller] of pollers) {
        if (isDeepStrictEqual(poller.link, config().links.get(name))) continue;
        poller.stop();
        pollers.delete(name);
      }
      for (const [name, link] of config().links) {
        const review = async (): Promise<void> => {
          const readings = await store.read((view) => latestReadings(view, name, link));
          if (pollers.has(name)) await saturation.review(name, link, readings);
        };
        if (!pollers.has(name)) pollers.set(name, startPoller(services, { store, writer }, name, link, review));
      }
      void tidy();
    },
    statuses: () =>
      store.read(async (view) => {
        const all: LinkStatus[] = [];
        for (const [name, link] of config().links) all.push(await status(view, name, link));
        return all;
      }),
    pollError: (link) => pollers.get(link)?.error ?? null,
    stop() {
      for (const poller of pollers.values()) poller.stop();
    },
  };
}
