import { nameMatcher } from "../../base/hostlist.ts";
import type { Config } from "../../config/config.ts";
import type { RecorderConfig } from "../../config/recorder.ts";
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
  return {
    heartbeatMs,
    paused,
    sites: config.sites,
    names: config.names,
    ledger,
    recorder: recorderSettings(config, rack),
  };
}

/** Patterns are slow to compile, and each trigger asks. */
const recordingRacks = new WeakMap<RecorderConfig, (rack: string) => boolean>();

/** Null where the rack does not record. */
export function recorderOf({ recorder }: Config, rack: string): RecorderConfig | null {
  if (!recorder) return null;
  const records = recordingRacks.get(recorder) ?? nameMatcher(recorder.racks);
  recordingRacks.set(recorder, records);
  return records(rack) ? recorder : null;
}

function recorderSettings(config: Config, rack: string): AgentSettings["recorder"] {
  const recorder = recorderOf(config, rack);
  if (!recorder) return null;
  const { loss, contention, stall } = recorder.triggers;
  const triggers = { lostPackets: loss, contendingPorts: contention, stallUs: stall };
  return {
    keepUs: recorder.keep,
    sizeBytes: recorder.size,
    summaryUs: recorder.summary,
    cooldownUs: recorder.cooldown,
    triggers,
  };
}

/** Says whether a rack's agents count cross-site bytes. */
export function keepsLedger({ sites, ledger }: Config): (rack: string) => boolean {
  return sites.length > 0 ? nameMatcher(ledger.racks) : () => false;
}
