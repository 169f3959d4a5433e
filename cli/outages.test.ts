import { createHash } from "node:crypto";
import { jetstreamManager } from "@nats-io/jetstream";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startRig, until } from "../testing/rack.fixture.ts";
import { startLocalServer } from "../transport/local-server.ts";

const SHORT = ["--buckets", "50", "--json"];
const LONG_NAMES = Array.from({ length: 512 }, (_, index) =>
  createHash("shake256", { outputLength: 120 }).update(`${index}`).digest("hex"),
);
let rig;
let server;

beforeAll(async () => {
  rig = await startRig(`racks: { r1: { hosts: "up,gone" }, big: { hosts: ${JSON.stringify(LONG_NAMES)} } }`);
  await rig.addHost("up", "r1");
});
afterAll(async () => {
  await rig.stop();
  await server?.stop();
});

test("a hunt on a host that was never sampled fails, and does not call it free of loss", async () => {
  const { status, stderr } = await rig.run("capture", "--host", "gone", "--for", "1ms", "--until", "loss", ...SHORT);
  expect(stderr).toContain("gone was not sampled.");
  expect(stderr).not.toContain("No loss");
  expect(status).toBe(1);
});

test.each([
  ["--concurrency", "5000"],
  ["--jitter", "2d"],
])("sweep start names %s when it is out of range", async (name, value) => {
  expect(await rig.run("sweep", "start", name, value)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(name),
  });
});

test("the first reports in a stream that was made anew are found, and the old ones are not", async () => {
  const { streams } = await jetstreamManager(rig.client.connection.nats);
  const renew = async () => {
    const { config } = await streams.info("RACKSCOPE_REPORTS");
    await streams.delete(config.name);
    await streams.add(config);
    return rig.client.capture({ rack: "r1", buckets: 50 });
  };
  await renew();
  const { captureId } = await renew();
  expect((await rig.client.captures()).map((row) => row.captureId)).toEqual([captureId]);
});

test("a rack whose names overflow a message's headers is still reported", async () => {
  const { ports } = await rig.client.capture({ rack: "big", buckets: 10 });
  expect(ports.map(({ host }) => host).sort()).toEqual(LONG_NAMES.toSorted());
});

test("a coordinator waits for NATS, and `watch` prints once each what it missed meanwhile", async () => {
  const watch = rig.start("watch", "--json");
  await until(() => expect(watch.output.stderr).toContain("Watching"));
  await rig.coordinator.stop();
  await rig.server.stop();
  await until(() => expect(watch.output.stderr).toContain("Lost NATS"));
  watch.stop("SIGSTOP");

  const earlier = rig.coordinator;
  const ready = rig.startCoordinator();
  await until(() => expect(rig.coordinator !== earlier && rig.coordinator.output.stderr).toContain("waiting for NATS"));
  server = await startLocalServer({ storeDir: `${rig.folder}/nats`, port: rig.server.port });
  await ready;
  const capture = () => rig.client.capture({ rack: "r1", buckets: 50 });
  await until(() => expect(rig.client.connection.connected()).toBe(true));
  const missed = await capture();

  watch.stop("SIGCONT");
  await until(() => expect(watch.rows()).toHaveLength(1));
  rig.bus.publish("rackscope.reports.r1", Buffer.from(JSON.stringify(watch.rows()[0])));
  const next = await capture();
  await until(() => expect(watch.rows().at(-1).data.captureId).toBe(next.captureId));
  expect(watch.rows().map(({ id }) => id)).toEqual([`${missed.captureId}:1`, `${next.captureId}:1`]);
});
