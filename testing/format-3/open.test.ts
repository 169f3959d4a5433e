// The files beside this hold a log of format 3, from a simulated rack whose switch is polled. It ends just as the second
// capture's counts are logged, so that report has to be made from the snapshot and the log.

import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { restore } from "../frozen-store.fixture.ts";
import { startRig, until } from "../rack.fixture.ts";

const read = (name) => readFileSync(new URL(name, import.meta.url));
const [stored, unfinished] = JSON.parse(read("expected.json"));
let rig;

beforeAll(async () => {
  rig = await startRig(read("rackscope.yaml"), ({ connection }) => restore(connection, read("store.jsonl")));
});
afterAll(() => rig.stop());

test("a stored report keeps its switch's counts", async () => {
  expect(await rig.client.report(stored.captureId)).toMatchObject(stored);
});

test("counts that are only in the log reach their report, though the switch is no longer polled", async () => {
  await until(async () => expect(await rig.client.report(unfinished.captureId)).toMatchObject(unfinished));
});
