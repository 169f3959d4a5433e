// The files beside this were stored by the first release, from simulated hosts. Every release must open them as they are.

import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { loadReplica } from "../../coordinator/log/replica.ts";
import { decodeSampleSet } from "../../events/samples/codec.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { restore } from "../frozen-store.fixture.ts";
import { startRig, until } from "../rack.fixture.ts";

const read = (name) => readFileSync(new URL(name, import.meta.url));
const expected = JSON.parse(read("expected.json"));
let rig;
let snapshotted;

/** The log's start has expired, so the snapshot must be read too. */
async function prepare({ connection }) {
  const { store, records } = await restore(connection, read("store.jsonl"));
  // The first two are rolled up, so this makes the roll-up count.
  await records.trim(3);
  snapshotted = (await loadReplica({ store })).state;
}

beforeAll(async () => {
  rig = await startRig(read("rackscope.yaml"), prepare);
});
afterAll(() => rig.stop());

test("a sample set opens", () => {
  const set = decodeSampleSet(read("late.rss"));
  expect(set).toMatchObject({ host: "机2", rack: "r1", buckets: 20, tasks: [{ task: "slurm:7", user: "ada" }] });
  expect([...set.ports[0].series.ingressBytes.subarray(9, 14)]).toEqual([0, 120_000, 120_000, 120_000, 0]);
});

test("the roster, sweeps, keys, captures and reports are whole", async () => {
  const { client } = rig;
  const { captureId } = expected.report;
  expect((await client.hosts()).map(({ host, rack }) => `${host} ${rack}`)).toEqual([
    "a.example.com r1",
    "机2 r1",
    "c r2",
  ]);
  expect(await client.state("sweeps", {})).toMatchObject([{ status: "done", complete: 2 }]);
  expect(await client.requestCapture({ rack: "r1", key: "kept" })).toEqual({ captureId, rack: "r1" });
  expect(await client.captures()).toEqual(
    expect.arrayContaining(expected.captures.map((row) => expect.objectContaining(row))),
  );
  expect(await client.report(captureId)).toMatchObject(expected.report);
  expect((await client.reports("fleet", {})).captures).toBe(expected.captures.length);
});

test("work that was open goes on", async () => {
  expect((await rig.client.capture({ rack: "r2", key: "queued" })).status).toBe("failed");
  const { outstanding, samples } = snapshotted.awaitingLate.get(expected.partial).context;
  expect([outstanding, samples]).toMatchObject([[{ host: "机2", armed: true }], [{ host: "a.example.com" }]]);
  expect(rig.coordinator.output.stderr).not.toContain("malformed");
});

test("the ledger is whole, and takes a spooled period", async () => {
  const wan = async () =>
    (await rig.run("wan", "--since", expected.wanSince, "--until", expected.wanUntil, "--json")).rows();
  expect(await wan()).toMatchObject(expected.wan);
  rig.bus.publish(SUBJECTS.ledger("nyc1"), read("spooled.period"));
  await until(async () => expect(await wan()).toContainEqual(expect.objectContaining({ user: "eve", bytes: 900 })));
});
