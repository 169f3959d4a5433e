import { daemonLogger } from "../base/daemon.ts";
import type { Address, Listening } from "../base/listen.ts";
import { type Connection, openConnection, type ServerOptions } from "../transport/connection.ts";
import { patientBus } from "../transport/patient-bus.ts";
import { type AgentOptions, runAgent } from "./daemon.ts";
import { samplerOptionsOf } from "./options.ts";

export interface ServeOptions extends AgentOptions, ServerOptions {
  /** For /metrics and /healthz. */
  listen?: Address;
}

/** The agent as a process of its own, until `signalled`. It samples for its own history even while NATS is away. */
export async function serveAgent(options: ServeOptions, signalled: Promise<void>): Promise<void> {
  const { host, rack } = samplerOptionsOf(options);
  const log = daemonLogger("agent");
  const server = { ...options, inboxHost: host };
  let connection: Connection | undefined;
  const link = patientBus(async () => {
    connection = await openConnection(server, `rackscope agent ${host}`, log);
    return connection;
  }, log);
  const agent = await runAgent(options, link, log);
  let monitor: Listening | undefined;
  try {
    if (options.listen) {
      const { monitorAgent } = await import("./monitoring.ts");
      monitor = await monitorAgent(options.listen, {
        agent,
        host,
        rack,
        connected: () => connection?.connected() ?? false,
      });
      log.info({ url: monitor.url }, "serving HTTP");
    }
    const connected = link.connect().then(agent.announce);
    await Promise.race([signalled, connected.then(() => signalled)]);
  } finally {
    await agent.stop();
    await monitor?.close();
    await link.close();
  }
}
