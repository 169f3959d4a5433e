import { afterAll, beforeAll, expect, onTestFailed, test } from "vitest";
import { waitFor } from "../lab/wait.ts";
import { planRack } from "../synthetic/plan.ts";
import { startCluster } from "./cluster.fixture.ts";

const LOG = "RACKSCOPE_LOG";
const PLANS = ["r1", "r2", "r3", "r4", "r5", "r6"].map((rack) => planRack({ seed: 1, rack, hosts: 3 }));
const TAKEOVER_MS = 5000;

let cluster;
let stop;
afterAll(() => stop?.());
beforeAll(async () => {
  cluster = await startCluster(PLANS, (cleanUp) => {
    stop = cleanUp;
  });
  await waitFor("every host to join", async () => (await cluster.client.hosts()).length === 18);
});

/** Runs a sweep, with `fault` when two racks are reported, two are in their windows and two still wait. */
async function sweepThrough(fault) {
  onTestFailed(() => console.log(cluster.logs()));
  const { client } = cluster;
  const plan = { grid: { buckets: 1000 }, concurrency: 2 };
  const { sweepId } = await client.control("startSweep", { plan, key: `${Math.random()}` }, 60_000);
  const progress = async () => (await client.state("sweeps", {}, 60_000)).find((sweep) => sweep.sweepId === sweepId);
  await waitFor("the second pair of racks to be armed", async () => {
    const { waiting } = await progress();
    const pending = await client.state("pending", {}, 60_000);
    return waiting <= 2 && pending.length > 0 && pending.every(({ armed, hosts }) => hosts > 0 && armed === hosts);
  });
  await fault();
  await waitFor("the sweep to end", async () => (await progress()).status === "done");

  const entries = await cluster.readStream(LOG);
  const captures = entries
    .flatMap(({ events }) => events)
    .filter((event) => event.type === "capture.requested" && event.sweepId === sweepId);
  expect(captures.map(({ rack }) => rack).sort()).toEqual(PLANS.map(({ rack }) => rack));

  // A sample set that an outage held up may come after the sweep's end, in a later revision.
  await waitFor("complete reports", async () => {
    const rows = await client.reports("captures", {}, 60_000);
    return captures.every(({ captureId }) =>
      rows.some((row) => row.captureId === captureId && row.status === "complete"),
    );
  });
  const reports = await cluster.readStream("RACKSCOPE_REPORTS");
  for (const { captureId, rack } of captures) {
    const own = reports.filter(({ data }) => data.captureId === captureId);
    const contents = new Set(own.map((event) => JSON.stringify(event)));
    expect(contents.size, "one content for each id").toBe(new Set(own.map(({ id }) => id)).size);
    expect(new Set(own.filter(({ data }) => data.status === "complete").map(({ id }) => id)).size).toBe(1);
    const final = own.sort((a, b) => b.data.revision - a.data.revision)[0].data;
    expect(final.status).toBe("complete");
    expect(final.ports.map(({ host }) => host)).toEqual(PLANS.find((each) => each.rack === rack).hosts);
  }
  let leader;
  for (const { writer, events } of entries) {
    if (events[0].type === "leader.elected") leader = events[0].coordinator;
    expect(writer, "only the leader writes").toBe(leader);
  }
  const ids = new Set(captures.map(({ captureId }) => captureId));
  console.log(`${reports.filter(({ data }) => ids.has(data.captureId)).length} reports for ${ids.size} racks`);
}

async function expectTakeover(leaderIndex, signal) {
  const signalledAtMs = performance.now();
  cluster.coordinators[leaderIndex].child.kill(signal);
  const standby = cluster.coordinators[1 - leaderIndex];
  const tookMs = (await waitFor("a takeover", () => standby.loggedAtMs("leading", signalledAtMs))) - signalledAtMs;
  console.log(`The standby took over ${Math.round(tookMs)} ms after ${signal}`);
  expect(tookMs).toBeLessThan(TAKEOVER_MS);
}

test("a sweep survives kill -9 of the leader", async () => {
  const leader = await cluster.leaderIndex();
  await sweepThrough(() => expectTakeover(leader, "SIGKILL"));
  await cluster.startCoordinator(leader);
});

test("a sweep survives SIGSTOP and SIGCONT of the leader, which then stands down", async () => {
  const leader = await cluster.leaderIndex();
  const frozen = cluster.coordinators[leader];
  await sweepThrough(async () => {
    const stoppedAtMs = performance.now();
    await expectTakeover(leader, "SIGSTOP").finally(() => frozen.child.kill("SIGCONT"));
    await waitFor("the old leader to stand down", () => frozen.loggedAtMs("no longer leading", stoppedAtMs));
  });
  expect(await cluster.leaderIndex()).toBe(1 - leader);
});

test("a sweep survives a restart of all of NATS", async () => {
  await sweepThrough(async () => {
    await Promise.all(cluster.servers.map((server) => server.stop()));
    await Promise.all([0, 1, 2].map(cluster.startServer));
  });
});

test("a sweep survives kill -9 of the server that leads the log", async () => {
  await waitFor("the log's replicas to be current", async () => {
    const { replicas = [] } = (await cluster.streamInfo(LOG)).cluster;
    return replicas.length === 2 && replicas.every(({ current }) => current);
  });
  const server = cluster.servers[Number((await cluster.streamInfo(LOG)).cluster.leader)];
  await sweepThrough(() => server.stop("SIGKILL"));
});
