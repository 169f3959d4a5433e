// The scheduler's side, written as an outsider would write it: it needs nothing but report events. A follower keeps
// the board up to date with each rack's newest advice, and the extender scores kube-scheduler's nodes from the board.
// `rackscope advice` reads the same board once, for Slurm.
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { systemClock } from "../base/clock.ts";
import { daemonLogger } from "../base/daemon.ts";
import { type Address, listen } from "../base/listen.ts";
import type { ServerOptions } from "../transport/connection.ts";
import { Board } from "./board.ts";
import { extenderApp } from "./extender.ts";
import { startFollower } from "./follower.ts";

export interface ExtenderOptions extends ServerOptions {
  listen: Address;
  consumer?: string;
  maxAge?: number;
  dryRun: boolean;
}

export async function serveExtender(options: ExtenderOptions, signalled: Promise<void>): Promise<void> {
  const { dryRun } = options;
  const log = daemonLogger("extender");
  const board = new Board(options.maxAge);
  const server = createServer();
  const listening = await listen(server, options.listen);
  const follower = startFollower(board, options, log);
  const app = extenderApp({ board, current: follower.current, dryRun, clock: systemClock, log });
  server.on("request", getRequestListener(app.fetch));
  log.info({ url: listening.url, dryRun }, "listening");
  try {
    await Promise.race([signalled, follower.done]);
  } finally {
    await Promise.all([listening.close(), follower.stop()]);
  }
}
