// The coordinator's last word on sites, kept on disk, so that an agent that restarts while cut off goes on counting.
import { existsSync, readFileSync } from "node:fs";
import { messageOf } from "../../base/errors.ts";
import { decodeJson, encodeJson } from "../../base/json.ts";
import type { Logger } from "../../base/logger.ts";
import { AgentSettings } from "../../events/agent/messages.ts";
import { writeAtomically } from "../host/files.ts";

const Kept = AgentSettings.pick({ sites: true, ledger: true });

export type LedgerSettings = Pick<AgentSettings, "sites" | "ledger">;

export function loadSettings(path: string, log: Logger): LedgerSettings {
  try {
    if (existsSync(path)) return decodeJson(Kept, readFileSync(path));
  } catch (error) {
    log.warn({ path, error: messageOf(error) }, "ignored the ledger's kept settings; waiting for the coordinator's");
  }
  return { sites: [], ledger: null };
}

export async function saveSettings(path: string, settings: LedgerSettings, log: Logger): Promise<void> {
  try {
    await writeAtomically(path, encodeJson(settings));
  } catch (error) {
    const remedy = "Free some space, or give --state-dir a folder that the agent can write.";
    log.warn({ error: messageOf(error), remedy }, "cannot keep the ledger's settings for a restart");
  }
}
