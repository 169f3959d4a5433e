import { expect, onTestFinished, test } from "vitest";
import { encodeSampleSet } from "../events/samples/codec.ts";
import { startRig, until } from "../testing/rack.fixture.ts";
import { burstingSet } from "../testing/sample-set.fixture.ts";
import * as library from "./index.ts";

test("exports these and nothing else", () => {
  expect(Object.keys(library).sort()).toEqual(["RackscopeError", "connect", "correlate"]);
});

test("requests a capture and hears its report", async () => {
  const rig = await startRig();
  onTestFinished(rig.stop);
  await Promise.all([rig.addHost("a", "r1"), rig.addHost("b", "r2")]);
  const rackscope = await library.connect({ server: rig.server.url });
  onTestFinished(rackscope.close);
  const heard = [];
  await rackscope.subscribeReports((event) => heard.push(event.id), { rack: "r1" });
  await rackscope.capture({ rack: "r2", buckets: 20 });
  const report = await rackscope.capture({ host: "a", buckets: 20 }, { series: true });
  expect(report.ports[0].series.ingressBytes[10]).toBe(120_000);
  await until(() => expect(heard).toEqual([`${report.captureId}:1`]));
  await expect(rackscope.capture({ rack: "r3" })).rejects.toBeInstanceOf(library.RackscopeError);
});

test("correlates sample-set files", () => {
  const window = { startUs: 1e15, intervalUs: 1000, buckets: 20 };
  const file = (host, busy) => encodeSampleSet(burstingSet({ captureId: "c", host, rack: "r", window, busy }));
  expect(library.correlate([file("a", [3, 4]), file("b", [4, 5]), file("c", [9])]).burstCounts).toMatchObject({
    all: 3,
    contended: 2,
  });
  expect(() => library.correlate([])).toThrow(/one sample set for each host/);
});
