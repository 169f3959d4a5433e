// The coordinator's last word, kept on disk, so that an agent that restarts while it is cut off goes on with its work.
import { existsSync, readFileSync } from "node:fs";
import type { z } from "zod";
import { messageOf } from "../../base/errors.ts";
import { decodeJson, encodeJson } from "../../base/json.ts";
import type { Logger } from "../../base/logger.ts";
import { writeAtomically } from "./files.ts";

/** Gives the schema's defaults where none were kept. */
export function loadSettings<T>(schema: z.ZodType<T>, path: string, log: Logger): T {
  try {
    if (existsSync(path)) return decodeJson(schema, readFileSync(path));
  } catch (error) {
    log.warn({ path, error: messageOf(error) }, "ignored the kept settings; waiting for the coordinator's");
  }
  return schema.parse({});
}

export async function saveSettings(path: string, settings: object, log: Logger): Promise<void> {
  try {
    await writeAtomically(path, encodeJson(settings));
  } catch (error) {
    const remedy = "Free some space, or give --state-dir a folder that the agent can write.";
    log.warn({ path, error: messageOf(error), remedy }, "cannot keep the settings for a restart");
  }
}
