import { afterAll, beforeAll, expect, test } from "vitest";
import { startRig, until } from "../../testing/rack.fixture.ts";

let rig;

beforeAll(async () => {
  rig = await startRig();
  await Promise.all([rig.addHost("a", "r1"), rig.addHost("b", "r1"), rig.addHost("c", "r2")]);
});
afterAll(() => rig.stop());

test("fleet folds the coordinator's reports, by rack and time", async () => {
  const reports = await Promise.all(["r1", "r2"].map((rack) => rig.client.capture({ rack, buckets: 50 })));
  const [all, one, none, text] = await Promise.all([
    rig.run("fleet", "--since", "1h", "--json"),
    rig.run("fleet", "--rack", "*2", "--json"),
    rig.run("fleet", "--until", "1h"),
    rig.run("fleet"),
  ]);
  expect(all.rows()[0].racks).toMatchObject(
    reports.map(({ rack, contention, bursts }) => ({
      rack,
      contention: { mean: contention.mean },
      bursts: { count: bursts.length },
    })),
  );
  expect(one.rows()[0]).toMatchObject({ captures: 1, racks: [{ rack: "r2" }] });
  expect(none).toMatchObject({ status: 0, stdout: "", stderr: expect.stringContaining("No captures match") });
  const upTo = async (time) => (await rig.run("fleet", "--rack", "r1", "--until", time, "--json")).rows()[0].captures;
  expect([await upTo(reports[0].start), await upTo("0s")]).toEqual([0, 1]);
  expect(text.stdout).toMatch(/of 2 racks.*MOST CONTENDED.*\nr1 /s);
});

test("a far start that a pause calls off does not outdate the captures that follow", async () => {
  const startUs = (Date.now() + 23 * 3600_000) * 1000;
  const { captureId } = await rig.client.requestCapture({ rack: "r2", buckets: 50, startUs });
  await rig.run("pause");
  expect(await rig.client.waitForReport(captureId)).toMatchObject({ status: "failed" });
  expect((await rig.run("fleet")).stdout).toContain("newest capture of 1 rack: r2. `rackscope captures` lists them.");
  await rig.run("resume");

  const events = [];
  rig.client.subscribeReports((event) => events.push(event));
  const { start } = await rig.client.capture({ rack: "r2", buckets: 50 });
  await until(() => expect(events).toHaveLength(1));
  expect(events[0].data.advice.asOf).toBe(start);
  expect(await rig.client.reports("fleet", {})).toMatchObject({ failedCaptures: 1, unsampledRacks: { count: 0 } });
});
