import { afterAll, beforeAll, expect, test } from "vitest";
import { startRig } from "../rack.fixture.ts";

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
  expect(text.stdout).toMatch(/of 2 racks.*MOST CONTENDED.*\nr1 /s);
});
