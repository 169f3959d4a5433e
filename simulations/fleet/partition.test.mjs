// Three real nats-servers, each in a network namespace of its own. nftables cuts one off from the other two, while its
// clients, the leading coordinator among them, stay connected to it.
import { once } from "node:events";
import { join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { expect, onTestFailed, onTestFinished, test } from "vitest";
import { startAgent } from "../../agent/agent.ts";
import { openSpool } from "../../agent/delivery/spool.ts";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { connect } from "../../client/client.ts";
import { decodeSampleSet } from "../../events/samples/codec.ts";
import { startLocalServer } from "../../transport/local-server.ts";
import { LOG_STREAM, REPORT_STREAM } from "../../transport/streams.ts";
import { openLab } from "../lab/lab.ts";
import { addBridge, addLink } from "../lab/link.ts";
import { addNamespace } from "../lab/namespace.ts";
import { forwardPort } from "../lab/port-forward.ts";
import { waitFor } from "../lab/wait.ts";
import { planRack } from "../synthetic/plan.ts";
import { spawnCoordinator } from "./coordinator-process.ts";
import { syntheticSampler } from "./virtual-host.ts";

const PLANS = ["r1", "r2", "r3", "r4", "r5", "r6"].map((rack) => planRack({ seed: 1, rack, hosts: 3 }));
const CUT = `table inet cut {
  chain in { type filter hook input priority 0; iifname "eth0" drop; }
  chain out { type filter hook output priority 0; oifname "eth0" drop; }
}`;

const patiently = (what, ask) => waitFor(what, () => ask().catch(() => null));

async function startServers(lab) {
  const network = addNamespace(lab, "switch");
  addBridge(network, "br0");
  const routes = [1, 2, 3].map((n) => `nats://10.9.0.${n}:6222`);
  const servers = [];
  for (const [index, route] of routes.entries()) {
    const namespace = addNamespace(lab, `nats${index}`);
    const own = { namespace, name: "eth0", addresses: [`10.9.0.${index + 1}/24`] };
    addLink(own, { namespace: network, name: `port${index}`, bridge: "br0" });
    // With nothing advertised, a client stays with the server that it was given.
    const args = [
      "--name",
      `${index}`,
      "--cluster_name",
      "test",
      "--cluster",
      route,
      "--routes",
      `${routes}`,
      "--no_advertise",
    ];
    const { port } = await startLocalServer({ storeDir: namespace.folder, prefix: namespace.prefix(), args });
    servers.push({ namespace, url: `nats://127.0.0.1:${await forwardPort(namespace, "127.0.0.1", port)}` });
  }
  return servers;
}

/**
 * Gives each sample set that its spool has taken, and whether it was confirmed. After the first two racks, the hosts on the
 * first server keep theirs until `cut`, so that some are in flight then, however slow the machine.
 */
function startHosts(lab, clients, cut) {
  const spooled = [];
  for (const plan of PLANS) {
    for (const [index, host] of plan.hosts.entries()) {
      const real = openSpool(join(lab.folder, host), silentLogger);
      const put = async (captureId, bytes) => {
        const ingressBytes = decodeSampleSet(bytes).ports[0].series.ingressBytes.reduce((sum, n) => sum + n, 0);
        spooled.push({ captureId, host, ingressBytes, index, confirmed: () => real.wasRemoved(captureId) });
        if (index === 0 && spooled.filter((set) => set.index === 0).length > 2) await cut;
        return real.put(captureId, bytes);
      };
      const parts = { sampler: syntheticSampler(plan, host, systemClock), spool: { ...real, put } };
      const surroundings = {
        bus: clients[index].connection.bus,
        clock: systemClock,
        random: Math.random,
        log: silentLogger,
      };
      onTestFinished(startAgent({ host, rack: plan.rack, dutyCycle: 1, ...surroundings, ...parts }).stop);
    }
  }
  return spooled;
}

async function readStream({ streams }, name) {
  const { state } = await patiently(name, () => streams.info(name));
  const texts = [];
  for (let seq = 1; seq <= state.last_seq; seq++) {
    texts.push((await patiently(`${name} ${seq}`, () => streams.getMessage(name, { seq }))).string());
  }
  return texts;
}

test("a sweep loses nothing when the server that leads the log is cut off, with the leading coordinator", {
  timeout: 300_000,
}, async () => {
  const lab = openLab();
  onTestFinished(() => lab.close());
  const servers = await startServers(lab);
  const clients = await Promise.all(servers.map(({ url }) => connect({ server: url })));
  onTestFinished(async () => void (await Promise.all(clients.map((client) => client.close()))));
  const client = clients[2];
  const manager = await jetstreamManager(client.connection.nats, { checkAPI: false, timeout: 1000 });
  await patiently("the cluster to form", () => manager.streams.add({ name: "formed", num_replicas: 3 }));
  const coordinators = [];
  onTestFailed(() =>
    console.log(coordinators.map(({ lines }) => lines.map(({ text }) => text).join("\n")).join("\n---\n")),
  );
  for (const index of [0, 1]) {
    const coordinator = spawnCoordinator(servers[index].url, join(lab.folder, `coordinator${index}`));
    coordinators.push(coordinator);
    onTestFinished(coordinator.kill);
    await waitFor("a coordinator", () => coordinator.loggedAtMs("ready"));
  }
  const [first, standby] = coordinators;
  const health = async ({ lines }) => {
    const [, url] = /"url":"(http[^"]+)"/.exec(lines.map(({ text }) => text).join());
    return (await fetch(`${url}/healthz`)).text();
  };
  await patiently("the first server to lead the log", async () => {
    const { leader, replicas } = (await manager.streams.info(LOG_STREAM)).cluster;
    if (!leader || replicas.some(({ current }) => !current)) return false;
    if (leader !== "0") await client.connection.nats.request(`$JS.API.STREAM.LEADER.STEPDOWN.${LOG_STREAM}`);
    return leader === "0";
  });
  const cutting = new AbortController();
  const spooled = startHosts(lab, clients, once(cutting.signal, "abort"));
  await waitFor("every host to join", async () => (await client.hosts()).length === 18);
  expect((await client.state("status", {})).leader).toContain(`-${first.child.pid}-`);

  const plan = { grid: { buckets: 1000 }, concurrency: 2 };
  const { sweepId } = await client.control("startSweep", { plan, key: "sweep" });
  const progress = async () => (await client.state("sweeps", {}, 60_000)).find((sweep) => sweep.sweepId === sweepId);
  await waitFor("the second pair of racks to be armed", async () => {
    const { waiting } = await progress();
    const pending = await client.state("pending", {});
    return waiting <= 2 && pending.length > 0 && pending.every(({ armed, hosts }) => hosts > 0 && armed === hosts);
  });
  const before = await readStream(manager, LOG_STREAM);
  servers[0].namespace.run(["nft", "-f", "-"], CUT);
  const cutAtMs = performance.now();
  cutting.abort();

  await waitFor("the standby to lead", () => standby.loggedAtMs("leading", cutAtMs));
  await waitFor("the sweep to end on the larger side", async () => (await progress()).status === "done");
  await waitFor("the smaller side to say so", async () =>
    (await health(first)).includes("does not serve the event log"),
  );
  expect(
    spooled.some(({ index, confirmed }) => index === 0 && !confirmed()),
    "sets wait behind the cut",
  ).toBe(true);
  servers[0].namespace.run(["nft", "delete", "table", "inet", "cut"]);
  const healedAtMs = performance.now();

  await waitFor("the old leader to stand down", () => first.loggedAtMs("no longer leading", cutAtMs));
  await waitFor("every set to be confirmed", () => spooled.every(({ confirmed }) => confirmed()));
  await waitFor("the last revisions", async () => (await client.state("pending", {}, 60_000)).length === 0);
  await waitFor("health", async () => `${await health(first)}${await health(standby)}` === "ok\nok\n");
  expect(await clients[0].capture({ rack: "r1", buckets: 20 })).toMatchObject({ status: "complete" });
  const seconds = (ms) => (ms / 1000).toFixed(1);
  console.log(
    `Cut for ${seconds(healedAtMs - cutAtMs)} s, and whole ${seconds(performance.now() - healedAtMs)} s later`,
  );

  const after = await readStream(manager, LOG_STREAM);
  expect(after.slice(0, before.length)).toEqual(before);
  let leader;
  const entries = after.map((text) => JSON.parse(text));
  for (const { writer, events } of entries) {
    if (events[0].type === "leader.elected") leader = events[0].coordinator;
    expect(writer, "only the leader writes").toBe(leader);
  }
  const events = entries.flatMap((entry) => entry.events);
  const swept = events.filter((event) => event.type === "capture.requested" && event.sweepId === sweepId);
  expect(swept.map(({ rack }) => rack).sort()).toEqual(PLANS.map(({ rack }) => rack));
  const reports = [...new Set(await readStream(manager, REPORT_STREAM))].map((text) => JSON.parse(text));
  const published = events.filter(({ type }) => type === "capture.published");
  expect(reports.map(({ id }) => id).sort(), "one content for each revision").toEqual(
    published.map(({ captureId, revision }) => `${captureId}:${revision}`).sort(),
  );
  for (const { captureId, host, ingressBytes } of spooled) {
    const { ports } = reports.findLast(({ data }) => data.captureId === captureId).data;
    expect(ports.find((port) => port.host === host).totals.ingressBytes, `${host} in ${captureId}`).toBe(ingressBytes);
  }
});
