import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { RackscopeError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { findProgram } from "../base/package.ts";

export interface LocalServerOptions {
  /** Leave it out where a configuration file names it. */
  storeDir?: string;
  /** Loopback by default. */
  address?: string;
  /** A free one by default. */
  port?: number;
  /** More arguments for nats-server, such as `--config`. */
  args?: string[];
  /** A command to run it under, such as `ip netns exec NAME`. */
  prefix?: string[];
  /** Keeps Ctrl-C from it, so that its clients can stop first. It still ends with this process. */
  stopsLast?: boolean;
  /** Hears the errors that it reports. */
  log?: Logger;
}

export interface LocalServer {
  url: string;
  port: number;
  process: ChildProcess;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** Starts a nats-server with JetStream, and resolves once it takes clients. */
export async function startLocalServer(options: LocalServerOptions): Promise<LocalServer> {
  const program = findProgram("nats-server");
  if (!program) {
    throw new RackscopeError(
      "no-nats-server",
      "nats-server is not installed.",
      "Put it on PATH (Debian and Ubuntu: apt install nats-server), or run `npm start` once in a checkout.",
    );
  }
  const { storeDir, address = "127.0.0.1", port = -1, args = [] } = options;
  const setpriv = options.stopsLast ? findProgram("setpriv") : undefined;
  const prefix = [...(setpriv ? [setpriv, "--pdeathsig", "TERM"] : []), ...(options.prefix ?? [])];
  const store = storeDir === undefined ? [] : ["-js", "-sd", storeDir];
  const [command = program, ...rest] = [...prefix, program, ...store, "-a", address, "-p", `${port}`];
  const child = spawn(command, [...rest, ...args], { stdio: ["ignore", "ignore", "pipe"], detached: Boolean(setpriv) });
  const exited = once(child, "close").catch(() => {});
  const listening = await new Promise<number>((resolve, reject) => {
    let lastLine = "";
    let found = 0;
    createInterface(child.stderr).on("line", (line) => {
      if (line && !/\[(INF|WRN)\]/.test(line)) lastLine = line.replace(/^.*\[(FTL|ERR)\] /, "");
      if (found && /\[(FTL|ERR)\]/.test(line)) options.log?.warn({}, lastLine);
      found ||= Number(/Listening for client connections on .*:(\d+)/.exec(line)?.[1] ?? 0);
      if (line.includes("Server is ready")) resolve(found);
    });
    const remedy = "If its port is taken, stop what holds it or choose another.";
    void exited.then(() => reject(new RackscopeError("nats-failed", `nats-server stopped: ${lastLine}`, remedy)));
  });
  return {
    url: `nats://${address.includes(":") ? `[${address}]` : address}:${listening}`,
    port: listening,
    process: child,
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      await exited;
    },
  };
}
