import type { Clock } from "../base/clock.ts";
import { messageOf, RackscopeError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import type { Config } from "../config/config.ts";
import type { Bus } from "../transport/bus.ts";
import type { Store } from "../transport/store.ts";
import type { Analyser } from "./reports/analyse.ts";
import type { interfacesReader } from "./snmp/interface.ts";

/** All that the coordinator's logic touches outside itself, so that the fleet simulator can stand in for it. */
export interface Dependencies {
  /** Unique to this process. */
  id: string;
  bus: Bus;
  store: Store;
  clock: Clock;
  random: () => number;
  log: Logger;
  analyser: Analyser;
  /** The configuration as it is now. */
  config: () => Config;
  /** A start replays at most about this many events. 5,000 by default. */
  eventsPerSnapshot?: number;
  /** How a switch is read. By SNMP by default. */
  switchReader?: typeof interfacesReader;
}

/** Counts since this process started. */
export interface Stats {
  malformedMessages: number;
  elections: number;
  eventsLogged: number;
  sampleSets: number;
  /** Repeats, and those whose capture was already closed. */
  sampleSetsUnused: number;
  reports: { complete: number; partial: number; failed: number };
}

export interface Services extends Dependencies {
  stats: Stats;
}

export function newStats(): Stats {
  const reports = { complete: 0, partial: 0, failed: 0 };
  return { malformedMessages: 0, elections: 0, eventsLogged: 0, sampleSets: 0, sampleSetsUnused: 0, reports };
}

/** Logs and counts a message that cannot be used. A flood is logged one in a thousand. */
export function malformed({ stats, log }: Pick<Services, "stats" | "log">, subject: string, error: unknown): void {
  const count = ++stats.malformedMessages;
  if (count <= 100 || count % 1000 === 0) log.warn({ subject, count, error: messageOf(error) }, "malformed message");
}

/** What `serve` reports: a malformed request, or a handler that broke. */
export function requestFault(services: Pick<Services, "stats" | "log">, subject: string, error: unknown): void {
  if (error instanceof RackscopeError) malformed(services, subject, error);
  else services.log.error({ subject, err: error }, "a request failed");
}
