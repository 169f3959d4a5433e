import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { asker } from "./process.ts";
import type { Host } from "./rack.ts";
import type { Download, Order, Serve } from "./sites-http.ts";
import { nodeProgram } from "./system.ts";
import type { Task } from "./tasks.ts";

/** Under a script's name of its own, since that is how the ledger shows it. */
function start(host: Host, script: string, { cgroup, env }: Task): <T>(order: Order) => Promise<T> {
  const [node = "", program = ""] = nodeProgram("lab/sites-http");
  symlinkSync(program, join(host.folder, script));
  return asker(host.spawn([node, join(host.folder, script)], { cgroup, env, ipc: true }));
}

/** Resolves to its URL. */
export async function startWebServer(
  host: Host,
  script: string,
  task: Task,
  telemetry?: Serve["telemetry"],
): Promise<string> {
  const port = await start(host, script, task)<number>({ type: "serve", uid: task.uid ?? 0, telemetry });
  return `http://${host.address}:${port}`;
}

/** Resolves, once it is ready, to a function that downloads for a while and waits for the last byte. */
export async function startWebClient(
  host: Host,
  script: string,
  task: Task,
): Promise<(downloads: Download[], forMs: number) => Promise<void>> {
  const ask = start(host, script, task);
  await ask({ type: "become", uid: task.uid ?? 0 });
  return (downloads, forMs) => ask({ type: "fetch", downloads, forMs });
}
