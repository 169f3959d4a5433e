import { unwatchFile, watchFile } from "node:fs";
import { messageOf } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import type { Config } from "./config.ts";
import { readConfig } from "./file.ts";

const POLL_MS = 1000;

/**
 * The configuration, read again when its file changes and on SIGHUP. A bad file leaves the last good one in force.
 * `defaults` stand for the sections that it leaves out.
 */
export function liveConfig(
  path: string | undefined,
  log: Logger,
  defaults: Pick<Config, "recorder"> = {},
): { current(): Config; stop(): void } {
  const read = (): Config => ({ ...defaults, ...readConfig(path) });
  let config = read();
  if (path === undefined) return { current: () => config, stop() {} };
  const reload = (): void => {
    try {
      config = read();
      log.info({ path }, "configuration reloaded");
    } catch (error) {
      log.error({ error: messageOf(error) }, "the new configuration is refused; the last good one stays in force");
    }
  };
  // Polling, because editors and ConfigMaps replace the file, which ends an inotify watch.
  watchFile(path, { interval: POLL_MS, persistent: false }, reload);
  process.on("SIGHUP", reload);
  return {
    current: () => config,
    stop() {
      unwatchFile(path, reload);
      process.off("SIGHUP", reload);
    },
  };
}
