// The files beside this hold sample sets of format 2, from simulated hosts. Every release must open them as they are.

import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { decodeSampleSet } from "../../events/samples/codec.ts";
import { sumSparse } from "../../events/samples/sparse.ts";
import { restore } from "../frozen-store.fixture.ts";
import { startRig, until } from "../rack.fixture.ts";

const read = (name) => readFileSync(new URL(name, import.meta.url));
const expected = JSON.parse(read("expected.json"));
let rig;

beforeAll(async () => {
  rig = await startRig(read("rackscope.yaml"), ({ connection }) => restore(connection, read("store.jsonl")));
});
afterAll(() => rig.stop());

test("a sample set opens, with its loss and its peers", () => {
  const { ports, conversations } = decodeSampleSet(read("spooled.rss"));
  expect([...ports[0].series.lostPackets.subarray(499, 505)]).toEqual([0, 11, 11, 11, 11, 0]);
  expect(conversations.map(({ address, ingress, lost }) => [address, sumSparse(ingress), sumSparse(lost)])).toEqual([
    ["10.0.0.2", 80_000, 40],
    ["2001:db8::7", 20_000, 4],
  ]);
});

test("the report is whole, with the detail that comes from its samples", async () => {
  const report = await rig.client.report(expected.report.captureId);
  expect(report).toMatchObject(expected.report);
  expect(report.bursts).toMatchObject([
    { lostPackets: 44, senders: [{ host: "tx", task: "slurm:7" }, { host: null }] },
  ]);
});

test("the ledger keeps its peers", async () => {
  const flags = ["--since", expected.wanSince, "--until", expected.wanUntil, "--by", "peer", "--json"];
  await until(async () =>
    expect((await rig.run("wan", ...flags)).rows()).toContainEqual(
      expect.objectContaining({ peer: "10.2.0.9", bytes: 900 }),
    ),
  );
});
