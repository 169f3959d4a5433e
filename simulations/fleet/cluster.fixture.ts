// Three real nats-servers, two real coordinators, and real agents that sample simulated traffic.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { startAgent } from "../../agent/agent.ts";
import { openSpool } from "../../agent/delivery/spool.ts";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { connect } from "../../client/client.ts";
import { openConnection } from "../../transport/connection.ts";
import { startLocalServer } from "../../transport/local-server.ts";
import { waitFor } from "../lab/wait.ts";
import { spawnCoordinator } from "./coordinator-process.ts";
import { syntheticSampler } from "./virtual-host.ts";

/** Below the range that the kernel hands out, so that no client takes one while its server is down. */
async function freePorts(count) {
  const ports = [];
  for (let port = 20_000 + (process.pid % 1000) * 10; ports.length < count; port++) {
    const server = createServer().listen(port, "127.0.0.1");
    if (await once(server, "listening").catch(() => null)) ports.push(port);
    await new Promise((resolve) => server.close(resolve));
  }
  return ports;
}

/** `onStop` takes each clean-up as soon as there is something to clean up. */
export async function startCluster(plans, onStop) {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-cluster-"));
  const servers = [];
  const coordinators = [];
  const everyCoordinator = [];
  const closers = [];
  onStop(async () => {
    await Promise.all(closers.map((close) => close()));
    await Promise.all(everyCoordinator.map((coordinator) => coordinator.kill()));
    await Promise.all(servers.map((server) => server.stop("SIGKILL")));
    rmSync(folder, { recursive: true, force: true });
  });
  const ports = await freePorts(6);
  const urls = ports.map((port) => `nats://127.0.0.1:${port}`);
  const [clientUrls, routes] = [urls.slice(0, 3), urls.slice(3)];
  const server = clientUrls.join(",");

  const logs = () => everyCoordinator.map(({ lines }) => lines.map(({ text }) => text).join("\n")).join("\n---\n");

  async function startServer(index) {
    const args = ["--name", `${index}`, "--cluster_name", "test", "--cluster", routes[index], "--routes", `${routes}`];
    servers[index] = await startLocalServer({ storeDir: join(folder, `nats-${index}`), port: ports[index], args });
  }

  async function startCoordinator(index) {
    const coordinator = spawnCoordinator(server, join(folder, `coordinator-${index}`));
    coordinators[index] = coordinator;
    everyCoordinator.push(coordinator);
    await waitFor("a coordinator", () => coordinator.loggedAtMs("ready") ?? coordinator.child.exitCode).catch(() => {});
    if (!coordinator.loggedAtMs("ready")) throw new Error(`A coordinator did not start:\n${logs()}`);
  }

  for (const index of [0, 1, 2]) await startServer(index);
  const client = await connect({ server });
  closers.push(() => client.close());
  const manager = await jetstreamManager(client.connection.nats, { checkAPI: false, timeout: 1000 });
  // In the order of a deployment: the cluster forms, and then the coordinators start.
  await waitFor("the cluster to form", () =>
    manager.streams.add({ name: "formed", num_replicas: 3 }).catch(() => null),
  );
  for (const index of [0, 1]) await startCoordinator(index);
  for (const plan of plans) {
    for (const host of plan.hosts) {
      const connection = await openConnection({ server }, host);
      const surroundings = { bus: connection.bus, clock: systemClock, random: Math.random, log: silentLogger };
      const parts = {
        sampler: syntheticSampler(plan, host, systemClock),
        spool: openSpool(join(folder, host), silentLogger),
      };
      const agent = startAgent({ host, rack: plan.rack, dutyCycle: 1, ...surroundings, ...parts });
      closers.push(() => agent.stop() ?? connection.close());
    }
  }

  /** Asks until the cluster answers. */
  const patiently = (what, ask) => waitFor(what, () => ask().catch(() => null));
  const streamInfo = (name) =>
    patiently(`a leader of ${name}`, async () => {
      const info = await manager.streams.info(name);
      return info.cluster.leader ? info : null;
    });

  return {
    client,
    servers,
    coordinators,
    startServer,
    startCoordinator,
    streamInfo,
    logs,
    async leaderIndex() {
      const { leader } = await client.state("status", {}, 60_000);
      return coordinators.findIndex(({ child }) => leader.includes(`-${child.pid}-`));
    },
    /** Every message of a stream, read with the plain JetStream API. */
    async readStream(name) {
      const { state } = await streamInfo(name);
      const messages = [];
      for (let seq = Math.max(state.first_seq, 1); seq <= state.last_seq; seq++) {
        messages.push((await patiently(`${name} ${seq}`, () => manager.streams.getMessage(name, { seq }))).json());
      }
      return messages;
    },
  };
}
