// A real nats-server with a small store, and the built coordinator.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SUBJECTS } from "../events/subjects.ts";
import { startRig, until } from "../testing/rack.fixture.ts";
import { startLocalServer } from "../transport/local-server.ts";

let rig, server, manager, host;
beforeAll(async () => {
  rig = await startRig();
  const config = join(rig.folder, "nats.conf");
  writeFileSync(config, `jetstream { store_dir: "${join(rig.folder, "nats")}", max_file_store: 30MB }`);
  await rig.server.stop();
  server = await startLocalServer({ port: rig.server.port, args: ["--config", config] });
  manager = await jetstreamManager(rig.client.connection.nats, { checkAPI: false });
  host = await rig.addHost("h", "r");
});
afterAll(() => Promise.all([rig?.stop(), server?.stop()]));

/** Until not even the last of the sizes fits. */
async function fill(subject, ...sizes) {
  for (const data of sizes.map((size) => randomBytes(size))) {
    while (
      await manager
        .jetstream()
        .publish(subject, data)
        .catch(() => null)
    );
  }
}

const get = async (path) => (await fetch(`${await rig.httpUrl()}${path}`)).text();

test("old sample sets give way to the log and the reports", async () => {
  await fill(SUBJECTS.samples("old"), 500_000, 10_000, 100, 0);
  expect(await rig.client.capture({ rack: "r", buckets: 20 })).toMatchObject({ status: "complete" });
  expect(rig.coordinator.output.stderr).toContain("the oldest sample sets were dropped");
  expect((await manager.streams.info("RACKSCOPE_SAMPLES")).state.bytes).toBeGreaterThan(20e6);
  expect(await get("/healthz")).toBe("ok\n");
});

test("and to new sample sets, while the log's small entries still fit", async () => {
  await fill(SUBJECTS.samples("old"), 500_000);
  host.holding = true;
  expect(await rig.client.capture({ rack: "r", buckets: 20 })).toMatchObject({ status: "failed" });
  await until(() => manager.jetstream().publish(SUBJECTS.samples("old"), randomBytes(900_000)));
  host.holding = false;
});

test("a store that others have filled is named, and work goes on once there is room", async () => {
  await manager.streams.purge("RACKSCOPE_SAMPLES");
  await manager.streams.add({ name: "other", subjects: ["other"] });
  await fill("other", 500_000, 10_000, 100, 0);
  const refusal = { code: "store-full", message: expect.stringContaining("store is full") };
  await expect(rig.client.requestCapture({ rack: "r", buckets: 20, key: "k" })).rejects.toMatchObject(refusal);
  await expect(rig.client.hosts()).rejects.toMatchObject(refusal);
  expect(await get("/healthz")).toMatch(/^NATS's store is full, and refuses .*RACKSCOPE_LOG/);
  expect(await get("/metrics")).toContain('rackscope_coordinator_part_ok{part="store"} 0');

  await manager.streams.delete("other");
  await until(async () => expect(await get("/healthz")).toBe("ok\n"));
  expect(await rig.client.capture({ rack: "r", buckets: 20, key: "k" })).toMatchObject({ status: "complete" });
});

test("a NATS with no JetStream is named", async () => {
  await server.stop();
  server = await startLocalServer({ port: server.port });
  await until(async () => expect(await get("/healthz")).toContain("does not serve the event log"));
  expect(await get("/metrics")).toContain('rackscope_coordinator_part_ok{part="log"} 0');
});
