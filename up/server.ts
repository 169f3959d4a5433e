// The NATS server of `rackscope up`, and what people type to reach it.
import { lookup } from "node:dns/promises";
import { isIPv6 } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import { join } from "node:path";
import { daemonLogger } from "../base/daemon.ts";
import { RackscopeError, UsageError } from "../base/errors.ts";
import { type Address, isLoopback, parseAddress } from "../base/listen.ts";
import { ANY_HOST } from "../transport/access/roles.ts";
import { DEFAULT_SERVER, parseServers, type ServerOptions } from "../transport/connection.ts";
import { type LocalServer, type LocalServerOptions, startLocalServer } from "../transport/local-server.ts";

const DEFAULT_PORT = 4222;

export interface UpServer {
  nats: LocalServer;
  /** Where the coordinator and the agent keep their state. */
  dataDir: string;
  coordinator: ServerOptions;
  agent: ServerOptions;
  /** What the local command line needs in its environment. */
  exports: string[];
  /** How other hosts join. */
  invitation: string[];
}

/** `ADDR`, `ADDR:PORT` or `:PORT`. */
export function parseListen(text: string): Address {
  const bare = text.trim().replace(/^(nats|tls):\/\//, "");
  if (isIPv6(bare)) return { host: bare, port: DEFAULT_PORT };
  return parseAddress(/^$|(^|:)\d+$/.test(bare) ? bare : `${bare}:${DEFAULT_PORT}`);
}

export async function startOnLoopback(server: string | undefined, stateDir: string): Promise<UpServer> {
  const [url, ...more] = parseServers(server ?? DEFAULT_SERVER);
  if (!url || more.length > 0 || url.protocol === "tls:" || !isLoopback(url.hostname)) {
    throw new UsageError(
      "`up` starts a NATS server of its own, but --server (or RACKSCOPE_SERVER, or NATS_URL) names another.",
      "Leave it out, or give a nats:// port on loopback. Use --listen to let others join, or `rackscope agent` to join.",
    );
  }
  const address = url.hostname === "localhost" ? "127.0.0.1" : url.hostname.replace(/^\[|\]$/g, "");
  const port = Number(url.port || DEFAULT_PORT) || undefined;
  const nats = await startLocalServer({ storeDir: join(stateDir, "nats"), address, port, ...supervised() });
  const login = { server: nats.url };
  const exports = nats.url === DEFAULT_SERVER ? [] : [`RACKSCOPE_SERVER=${shellWord(nats.url)}`];
  return { nats, dataDir: stateDir, coordinator: login, agent: login, exports, invitation: [] };
}

export async function startForOthers(
  listen: Address,
  stateDir: string,
  { host, rack }: { host: string; rack: string },
): Promise<UpServer> {
  const { startSecuredServer } = await import("../transport/access/secured-server.ts");
  const { address } = await lookup(listen.host).catch(() => {
    throw new RackscopeError("cannot-listen", `${listen.host} is not a known name.`, "Give --listen an IP address.");
  });
  const everywhere = ["0.0.0.0", "::"].includes(address);
  const names = everywhere ? [...ownAddresses(address === "::"), "127.0.0.1"] : [listen.host, address];
  const ownName = /^[\w-]+(\.[\w-]+)*$/.test(hostname()) ? [hostname()] : [];
  const accessDir = join(stateDir, "access");
  // NATS keeps streams by account, so those of a plain `up` are out of reach here, and so is what was built on them.
  const dataDir = join(stateDir, "listening");
  const options = { storeDir: join(dataDir, "nats"), address, port: listen.port || undefined, ...supervised() };
  const nats = await startSecuredServer(options, accessDir, [...new Set([...names, ...ownName, "localhost"])]);
  const urlOf = (name = ""): string => `tls://${isIPv6(name) ? `[${name}]` : name}:${nats.port}`;
  const server = urlOf(everywhere ? "127.0.0.1" : listen.host);
  const invited = `RACKSCOPE_CREDS=${await nats.inlineCredentials("agent", ANY_HOST)}`;
  return {
    nats,
    dataDir,
    coordinator: { server, creds: await nats.credentials("coordinator", "up") },
    agent: { server, creds: await nats.credentials("agent", host) },
    exports: [
      `RACKSCOPE_SERVER=${shellWord(server)}`,
      `RACKSCOPE_CREDS=${shellWord(await nats.credentials("operator", "up"))}`,
    ],
    invitation: [
      "To join, run this as root on each other host. It is a secret, which lets its holder speak for any host:",
      `  ${invited} rackscope agent --server ${shellWord(urlOf(names[0]))} --rack ${shellWord(rack)}`,
      "For credentials that are good for one host alone:",
      `  rackscope credentials issue agent HOST --dir ${shellWord(accessDir)}`,
      "",
    ],
  };
}

/** Those that another host could dial, IPv4 first. */
function ownAddresses(withV6: boolean): string[] {
  return Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ internal, family, scopeid }) => !internal && !scopeid && (withV6 || family === "IPv4"))
    .sort((a, b) => a.family.localeCompare(b.family))
    .map(({ address }) => address);
}

function supervised(): LocalServerOptions {
  return { stopsLast: true, log: daemonLogger("nats") };
}

export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
