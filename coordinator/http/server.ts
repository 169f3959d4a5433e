import { createServer } from "node:http";
import { UsageError } from "../../base/errors.ts";
import { type Address, isLoopback, type Listening, listen } from "../../base/listen.ts";
import type { Logger } from "../../base/logger.ts";
import { Client } from "../../client/client.ts";
import type { Connection } from "../../transport/connection.ts";
import type { CoordinatorDaemon } from "../daemon.ts";
import { type Access, type AccessOptions, accessOf, isOpen, TOKEN_REMEDY } from "./access.ts";

const DEFAULT_HTTP: Address = { host: "127.0.0.1", port: 9470 };

export interface HttpOptions {
  /** Where it is not given and the default is taken, a free port on loopback serves. */
  address?: Address;
  access: Access;
}

/** Refuses to serve beyond loopback with no token. */
export function httpOptionsOf(address: Address | undefined, options: AccessOptions): HttpOptions {
  const access = accessOf(options);
  if (isOpen(access) && address && !isLoopback(address.host)) {
    throw new UsageError(`Listening on ${address.host} needs a token.`, TOKEN_REMEDY);
  }
  return { address, access };
}

/** Serves the page, the API, metrics and health. */
export async function runHttp(
  { address, access }: HttpOptions,
  connection: Connection,
  coordinator: CoordinatorDaemon,
  log: Logger,
): Promise<Listening> {
  const { getRequestListener } = await import("@hono/node-server");
  const { createApp } = await import("./app.ts");
  const { monitorCoordinator } = await import("../monitoring.ts");
  const client = new Client(connection);
  const app = createApp({ client, access, monitoring: monitorCoordinator(coordinator, client), log });
  const at = (where: Address): Promise<Listening> => listen(createServer(getRequestListener(app.fetch)), where);
  const listening = await (address ? at(address) : at(DEFAULT_HTTP).catch(() => at({ ...DEFAULT_HTTP, port: 0 })));
  log.info({ url: listening.url }, "serving HTTP");
  return listening;
}
