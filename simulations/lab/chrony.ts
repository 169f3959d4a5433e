import { join } from "node:path";
import type { Namespace } from "./namespace.ts";
import type { LabProcess } from "./process.ts";
import { waitFor } from "./wait.ts";

/** Each namespace has its own loopback, so this never reaches the machine's own chronyd. */
export const CHRONY_ADDRESS = "127.0.0.1";

export function startTimeServer(namespace: Namespace): LabProcess {
  return startChronyd(namespace, ["local stratum 8", "allow all"]);
}

/** A chronyd that follows `server`, and finds this host's clock ahead by `aheadUs` (behind, if negative). */
export function startTimeClient(namespace: Namespace, server: string, aheadUs: number): LabProcess {
  return startChronyd(namespace, ["port 0", `server ${server} iburst minpoll -3 maxpoll -3 offset ${-aheadUs / 1e6}`]);
}

/** Waits until the namespace's chronyd answers, and gives the fields of `chronyc tracking`. */
export function tracking(namespace: Namespace, daemon: LabProcess): Promise<string[]> {
  return waitFor(`chronyd on ${namespace.name}`, () => {
    daemon.checkRunning();
    try {
      return namespace.run(["chronyc", "-h", CHRONY_ADDRESS, "-n", "-c", "tracking"]).trim().split(",");
    } catch {
      return undefined;
    }
  });
}

export async function untilSynchronised(namespace: Namespace, daemon: LabProcess): Promise<void> {
  await waitFor(`${namespace.name}'s clock`, async () => (await tracking(namespace, daemon)).at(-1) === "Normal");
}

function startChronyd(namespace: Namespace, directives: string[]): LabProcess {
  // -x never touches the clock. Directives as arguments replace the machine's configuration, and "/" is no socket.
  const own = [`pidfile ${join(namespace.folder, "chronyd.pid")}`, "bindcmdaddress /"];
  const command = ["chronyd", "-x", "-d", "-4", "-u", "root", ...own, ...directives];
  return namespace.spawn(command, { cgroup: "system.slice/chrony.service" });
}
