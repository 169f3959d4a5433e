import type { Server } from "node:http";
import { type AddressInfo, isIPv4 } from "node:net";
import { messageOf, RackscopeError, UsageError } from "./errors.ts";

export interface Address {
  host: string;
  port: number;
}

/** Reads `ADDR:PORT` and `[V6]:PORT`. `PORT` alone is loopback, and `:PORT` is every address. */
export function parseAddress(text: string): Address {
  const [, v6, host, port] = /^(?:http:\/\/)?(?:(?:\[([^\]]+)\]|([^:/\s]*)):)?(\d{1,5})\/?$/.exec(text.trim()) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new UsageError(`"${text}" is not an address to listen on.`, "Give ADDR:PORT, such as 127.0.0.1:9470.");
  }
  return { host: v6 ?? (host === undefined ? "127.0.0.1" : host || "0.0.0.0"), port: Number(port) };
}

export function isLoopback(host: string): boolean {
  return ["localhost", "::1", "[::1]"].includes(host.toLowerCase()) || (isIPv4(host) && host.startsWith("127."));
}

export interface Listening {
  url: string;
  close(): Promise<void>;
}

const MAX_CONNECTIONS = 256;

export async function listen(server: Server, { host, port }: Address): Promise<Listening> {
  server.maxConnections = MAX_CONNECTIONS;
  await new Promise<void>((resolve, reject) => {
    server.once("error", (error) => {
      const remedy = "Give --listen an address of this machine, and a port that is free.";
      reject(new RackscopeError("cannot-listen", `Cannot listen on ${host}:${port} (${messageOf(error)}).`, remedy));
    });
    server.listen(port, host, resolve);
  });
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
