import type { AgentSettings } from "../events/agent-messages.ts";
import type { Config } from "../events/config.ts";

/** What the leader knows that agents need. */
export interface SettingsBasis {
  config: Config;
  paused: boolean;
  heartbeatMs: number;
}

/** The part of it that the agents of one rack are handed. */
export function agentSettings({ heartbeatMs, paused }: SettingsBasis, _rack: string): AgentSettings {
  return { heartbeatMs, paused };
}
