import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Client, connect } from "../../../client/client.ts";
import { type LocalServer, startLocalServer } from "../../../transport/local-server.ts";
import { type CoordinatorProcess, spawnCoordinator } from "../../fleet/coordinator-process.ts";

const TICKS_PER_SECOND = 100;

export interface Rig {
  server: LocalServer;
  client: Client;
  stateDir: string;
  startCoordinator(): CoordinatorProcess;
}

/** A real nats-server on an empty store. Its gigabytes are removed afterwards, also after Ctrl-C. */
export async function withRig<T>(use: (rig: Rig) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-bench-"));
  const server = await startLocalServer({ storeDir: join(folder, "nats") });
  const stateDir = join(folder, "state");
  const coordinators: CoordinatorProcess[] = [];
  const startCoordinator = (): CoordinatorProcess => {
    const coordinator = spawnCoordinator(server.url, stateDir);
    coordinators.push(coordinator);
    return coordinator;
  };
  const cleanUp = async (): Promise<void> => {
    await Promise.all([...coordinators.map(({ kill }) => kill()), server.stop("SIGKILL")]);
    rmSync(folder, { recursive: true, force: true });
  };
  const interrupt = (signal: NodeJS.Signals): void => void cleanUp().then(() => process.kill(process.pid, signal));
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  try {
    const client = await connect({ server: server.url });
    return await use({ server, client, stateDir, startCoordinator }).finally(() => client.close());
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    await cleanUp();
  }
}

/** User and system time, over all of a process's threads. */
export function cpuSeconds(pid: number | undefined): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/^.*\) /s, "")
    .split(" ");
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

export function peakMemoryBytes(pid: number | undefined): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) * 1024;
}
