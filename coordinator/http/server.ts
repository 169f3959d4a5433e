import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { messageOf, RackscopeError, UsageError } from "../../base/errors.ts";
import { type Address, isLoopback, type Listening, listen } from "../../base/listen.ts";
import type { Logger } from "../../base/logger.ts";
import { Client } from "../../client/client.ts";
import type { Connection } from "../../transport/connection.ts";
import type { CoordinatorDaemon } from "../daemon.ts";

const DEFAULT_HTTP: Address = { host: "127.0.0.1", port: 9470 };
const MIN_TOKEN_LENGTH = 16;

export interface HttpOptions {
  /** Where it is not given and the default is taken, a free port on loopback serves. */
  address?: Address;
  token?: string;
}

/** Refuses to serve beyond loopback with no token. */
export function httpOptionsOf(address: Address | undefined, tokenFile: string | undefined): HttpOptions {
  const token = (tokenFile === undefined ? process.env.RACKSCOPE_TOKEN || undefined : readToken(tokenFile))?.trim();
  const remedy = "Make one with `openssl rand -hex 24 > token`, and give --token-file token.";
  if (token === undefined && address && !isLoopback(address.host)) {
    throw new UsageError(`Listening on ${address.host} needs a token.`, remedy);
  }
  if (token !== undefined && !(/^[!-~]+$/.test(token) && token.length >= MIN_TOKEN_LENGTH)) {
    throw new UsageError(`The token must be at least ${MIN_TOKEN_LENGTH} ASCII characters, with no spaces.`, remedy);
  }
  return { address, token };
}

/** Serves the page, the API, metrics and health. */
export async function runHttp(
  { address, token }: HttpOptions,
  connection: Connection,
  coordinator: CoordinatorDaemon,
  log: Logger,
): Promise<Listening> {
  const { getRequestListener } = await import("@hono/node-server");
  const { createApp } = await import("./app.ts");
  const { monitorCoordinator } = await import("../monitoring.ts");
  const client = new Client(connection);
  const app = createApp({ client, token, monitoring: monitorCoordinator(coordinator, client), log });
  const at = (where: Address): Promise<Listening> => listen(createServer(getRequestListener(app.fetch)), where);
  const listening = await (address ? at(address) : at(DEFAULT_HTTP).catch(() => at({ ...DEFAULT_HTTP, port: 0 })));
  log.info({ url: listening.url }, "serving HTTP");
  return listening;
}

function readToken(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new RackscopeError("bad-token", `Cannot read ${path} (${messageOf(error)}).`, "Check --token-file.");
  }
}
