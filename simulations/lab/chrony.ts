import { join } from "node:path";
import type { Namespace } from "./namespace.ts";
import type { LabProcess } from "./process.ts";
import { waitFor } from "./wait.ts";

/** Each namespace has its own loopback, so this never reaches the machine's own chronyd. */
export const CHRONY_ADDRESS = "127.0.0.1";
const SETTLED_US = 150;

export function startTimeServer(namespace: Namespace): LabProcess {
  return startChronyd(namespace, ["local stratum 8", "allow all"]);
}

/** A chronyd that follows `server`, and finds this host's clock ahead by `aheadUs` (behind, if negative). */
export function startTimeClient(namespace: Namespace, server: string, aheadUs: number): LabProcess {
  return startChronyd(namespace, ["port 0", `server ${server} iburst minpoll -3 maxpoll -3 offset ${-aheadUs / 1e6}`]);
}

export interface Tracking {
  /** Positive where the clock is slow. */
  offsetUs: number;
  errorUs: number;
}

/** Waits until the namespace's chronyd answers, and gives what it says. */
export function tracking(namespace: Namespace, daemon: LabProcess): Promise<Tracking> {
  return waitFor(`chronyd on ${namespace.name}`, () => {
    daemon.checkRunning();
    try {
      const fields = namespace.run(["chronyc", "-h", CHRONY_ADDRESS, "-n", "-c", "tracking"]).split(",");
      const us = (index: number): number => Number(fields[index]) * 1e6;
      return { offsetUs: us(4), errorUs: us(10) / 2 + us(11) };
    } catch {
      return undefined;
    }
  });
}

/** chronyd calls itself synchronised after one exchange, while its error bound is still most of a second. */
export async function untilSettled(namespace: Namespace, daemon: LabProcess): Promise<void> {
  await waitFor(`${namespace.name}'s clock`, async () => (await tracking(namespace, daemon)).errorUs < SETTLED_US);
}

function startChronyd(namespace: Namespace, directives: string[]): LabProcess {
  // -x never touches the clock. Directives as arguments replace the machine's configuration, and "/" is no socket.
  const own = [`pidfile ${join(namespace.folder, "chronyd.pid")}`, "bindcmdaddress /"];
  const command = ["chronyd", "-x", "-d", "-4", "-u", "root", ...own, ...directives];
  return namespace.spawn(command, { cgroup: "system.slice/chrony.service" });
}
