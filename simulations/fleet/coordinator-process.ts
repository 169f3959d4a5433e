import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { PACKAGE_ROOT } from "../../base/package.ts";

export interface CoordinatorProcess {
  child: ChildProcess;
  /** Its log, each line with the `performance.now()` of its arrival. */
  lines: { atMs: number; text: string }[];
  /** When it first logged `message` after `sinceMs`. */
  loggedAtMs(message: string, sinceMs?: number): number | undefined;
  kill(): Promise<void>;
}

/** The built `rackscope coordinator`. */
export function spawnCoordinator(server: string, stateDir: string): CoordinatorProcess {
  const args = [join(PACKAGE_ROOT, "dist/cli/main.js"), "coordinator", "--server", server, "--state-dir", stateDir];
  const env = { ...process.env, RACKSCOPE_LOG_LEVEL: "info" };
  const child = spawn(process.execPath, args, { env, stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(child, "close");
  const lines: CoordinatorProcess["lines"] = [];
  createInterface(child.stderr).on("line", (text) => lines.push({ atMs: performance.now(), text }));
  return {
    child,
    lines,
    loggedAtMs: (message, sinceMs = 0) =>
      lines.find(({ atMs, text }) => atMs >= sinceMs && text.includes(`"msg":"${message}"`))?.atMs,
    async kill() {
      child.kill("SIGKILL");
      await closed;
    },
  };
}
