import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Namespace } from "./namespace.ts";
import { asker } from "./process.ts";
import { nodeProgram } from "./system.ts";

/**
 * Gives a port on this machine's loopback that leads to a server inside the lab. A listening socket is handed to a
 * relay in the namespace, so the machine's own network needs no link or route to the lab.
 */
export async function forwardPort(namespace: Namespace, address: string, port: number): Promise<number> {
  const listener = createServer().listen(0, "127.0.0.1");
  try {
    await once(listener, "listening");
    const relay = namespace.spawn([...nodeProgram("lab/programs/relay"), address, `${port}`], { ipc: true });
    await asker(relay)("listener", listener);
    return (listener.address() as AddressInfo).port;
  } finally {
    listener.close();
  }
}
