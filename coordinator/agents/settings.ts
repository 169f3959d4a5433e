import { nameMatcher } from "../../base/hostlist.ts";
import type { Config } from "../../config/config.ts";
import type { AgentSettings } from "../../events/agent/messages.ts";

/** What the leader knows that agents need. */
export interface SettingsBasis {
  config: Config;
  paused: boolean;
  heartbeatMs: number;
}

/** The part of it that the agents of one rack are handed. */
export function agentSettings({ config, heartbeatMs, paused }: SettingsBasis, rack: string): AgentSettings {
  const ledger = keepsLedger(config)(rack) ? { periodUs: config.ledger.period } : null;
  return { heartbeatMs, paused, sites: config.sites, ledger };
}

/** Says whether a rack's agents count cross-site bytes. */
export function keepsLedger({ sites, ledger }: Config): (rack: string) => boolean {
  return sites.length > 0 ? nameMatcher(ledger.racks) : () => false;
}
