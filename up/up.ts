// `rackscope up`: a whole installation in one process. It starts nats-server as a child, then a coordinator and this
// host's agent, each on a connection of its own, exactly as they would run apart. All three share one state folder.
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { type AgentOptions, runAgent } from "../agent/daemon.ts";
import { samplerOptionsOf } from "../agent/options.ts";
import { daemonLogger, defaultStateDir, untilSignal } from "../base/daemon.ts";
import { messageOf, RackscopeError } from "../base/errors.ts";
import { printable } from "../base/names.ts";
import { liveConfig } from "../config/live.ts";
import { RecorderConfig } from "../config/recorder.ts";
import { httpOptionsOf, runHttp } from "../coordinator/http/server.ts";
import { type CoordinatorOptions, runCoordinator } from "../coordinator/run.ts";
import { openConnection } from "../transport/connection.ts";
import { shellWord, startForOthers, startOnLoopback, type UpServer } from "./server.ts";

const POLL_MS = 50;

export type UpOptions = AgentOptions & CoordinatorOptions & { recorder?: boolean };

type Defer = (undo: () => unknown) => void;

/** Runs until a signal or until a part fails, and stops the parts in the reverse of their order. */
export async function runUp(options: UpOptions): Promise<void> {
  const undos: (() => unknown)[] = [];
  try {
    await run(options, (undo) => undos.unshift(undo));
  } finally {
    for (const undo of undos) await undo();
  }
}

async function run(options: UpOptions, defer: Defer): Promise<void> {
  const signalled = untilSignal();
  const place = samplerOptionsOf(options);
  const httpOptions = httpOptionsOf(undefined, options);
  const [agentLog, log] = [daemonLogger("agent"), daemonLogger("coordinator")];
  const config = liveConfig(
    options.config,
    log,
    options.recorder === false ? {} : { recorder: RecorderConfig.parse({}) },
  );
  defer(config.stop);
  const stateDir = resolve(options.stateDir ?? defaultStateDir("up"));
  defer(claim(stateDir));

  const server = await (options.listen
    ? startForOthers(options.listen, stateDir, place)
    : startOnLoopback(options.server, stateDir));
  defer(() => server.nats.stop());
  const natsEnded = once(server.nats.process, "close");

  const connection = await openConnection(server.coordinator, "rackscope coordinator", log);
  defer(connection.close);
  const coordinator = await runCoordinator(connection, config.current, join(server.dataDir, "coordinator"), log);
  defer(() => coordinator.stop());
  const page = await runHttp(httpOptions, connection, coordinator, log);
  defer(page.close);

  const link = await openConnection({ ...server.agent, inboxHost: place.host }, "rackscope agent", agentLog);
  defer(link.close);
  const agent = await runAgent({ ...options, stateDir: join(server.dataDir, "agent") }, link, agentLog);
  defer(() => agent.stop());

  const ended = Promise.race([
    signalled.then(() => "signal"),
    coordinator.done.then(() => "coordinator"),
    natsEnded.then(() => "nats"),
  ]);
  let why: string | undefined;
  while (!why && !agent.settings()) why = await Promise.race([ended, delay(POLL_MS, undefined)]);
  if (!why) process.stdout.write(`${nextSteps(server, page.url, place.rack).map(printable).join("\n")}\n`);
  if ((await ended) === "nats") {
    throw new RackscopeError("nats-failed", "nats-server has stopped.", "Run `rackscope up` again; nothing is lost.");
  }
}

function nextSteps({ nats, exports, invitation }: UpServer, pageUrl: string, rack: string): string[] {
  return [
    `rackscope is up, with NATS at ${nats.url} and its page at ${pageUrl}. Ctrl-C stops it.`,
    "",
    ...invitation,
    "In another terminal:",
    ...(exports.length > 0 ? [`  export ${exports.join(" ")}`] : []),
    "  rackscope hosts",
    `  rackscope capture ${shellWord(rack)}`,
  ];
}

/** Two NATS servers on one store would ruin it. Gives what lets go of the folder. */
function claim(stateDir: string): () => void {
  const path = join(stateDir, "up.pid");
  const holder = holderOf(path);
  if (holder) {
    const message = `Another \`rackscope up\` (process ${holder}) is using ${stateDir}.`;
    throw new RackscopeError("state-in-use", message, "Stop it, or give this one another --state-dir.");
  }
  try {
    mkdirSync(stateDir, { recursive: true });
    writeFileSync(path, `${process.pid}\n`);
  } catch (error) {
    throw new RackscopeError("cannot-write", `Cannot use ${stateDir} (${messageOf(error)}).`, "Check --state-dir.");
  }
  return () => rmSync(path, { force: true });
}

function holderOf(path: string): number | undefined {
  try {
    const pid = Number(readFileSync(path, "utf8"));
    return pid !== process.pid && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("\0up\0") ? pid : undefined;
  } catch {
    return undefined;
  }
}
