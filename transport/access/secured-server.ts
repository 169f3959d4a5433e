import { readFileSync, unwatchFile, watchFile, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type LocalServer, type LocalServerOptions, startLocalServer } from "../local-server.ts";
import { inlineCredentials } from "../security.ts";
import { initAuthority, issueCredentials } from "./authority.ts";
import type { Role } from "./roles.ts";

const POLL_MS = 500;

export interface SecuredServer extends LocalServer {
  /** The path of a role's credentials, which are issued if need be. */
  credentials(role: Role, name: string): Promise<string>;
  /** The same, as one word. */
  inlineCredentials(role: Role, name: string): Promise<string>;
}

/** A local server with TLS and the keys in `accessDir`, which are made if need be. It takes up revocations by itself. */
export async function startSecuredServer(
  { storeDir, ...options }: LocalServerOptions & { storeDir: string },
  accessDir: string,
  serverNames: string[],
): Promise<SecuredServer> {
  const files = await initAuthority(accessDir, serverNames);
  const config = join(files.folder, "up.conf");
  const quoted = (path: string): string => `"${path.replace(/["\\]/g, "\\$&")}"`;
  const lines = [
    // A reload would turn off what only a flag had turned on.
    `jetstream { store_dir: ${quoted(resolve(storeDir))} }`,
    `tls { cert_file: ${quoted(files.cert)}, key_file: ${quoted(files.key)}, timeout: 10 }`,
    "authorization { timeout: 10 }",
    'include "accounts.conf"\n',
  ];
  writeFileSync(config, lines.join("\n"));
  const server = await startLocalServer({
    ...options,

    args: ["--config", config],
  });
  const reload = (): void => void server.process.kill("SIGHUP");
  watchFile(files.accounts, { interval: POLL_MS, persistent: false }, reload);
  server.process.once("close", () => unwatchFile(files.accounts, reload));
  const credentials: SecuredServer["credentials"] = async (role, name) =>
    (await issueCredentials(accessDir, role, [name]).next()).value;
  return {
    ...server,
    url: server.url.replace("nats:", "tls:"),
    credentials,
    inlineCredentials: async (role, name) => inlineCredentials(readFileSync(await credentials(role, name), "utf8")),
  };
}
