// Before TCX, a filter outlives its process. A window's is gone in seconds, but the ledger's is always there when the
// agent is killed. So a shell waits on a pipe from the agent, and has the filter removed if the pipe just closes.
import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import type { Detach } from "./attach.ts";

/** A service manager signals all that is left of a service whose main process has died. */
const WAIT = 'trap "" HUP INT TERM; read -r _ || exec "$@"';

/** With no name, it sees to all the taps. Returns what dismisses it. */
export function postJanitor(interfaceName: string = ""): Detach {
  const script = fileURLToPath(new URL("remove-filters.js", import.meta.url));
  const janitor = spawn("/bin/sh", ["-c", WAIT, "rackscope-janitor", process.execPath, script, interfaceName], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  // Without it, the next start removes the filter.
  janitor.on("error", () => {}).unref();
  (janitor.stdin as Socket | null)?.on("error", () => {}).unref();
  return () => void janitor.stdin?.end("\n");
}
