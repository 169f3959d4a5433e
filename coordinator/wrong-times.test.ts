// One wrong time, from a host or in a stored report, must not spoil what a real coordinator says of the rest.
import { afterAll, beforeAll, expect, test } from "vitest";
import { systemClock } from "../base/clock.ts";
import { encodeJson } from "../base/json.ts";
import { formatTime } from "../base/units.ts";
import { Config } from "../config/config.ts";
import { digestReport } from "../correlator/fleet/digest.ts";
import { summarise } from "../events/reports/report.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { publishReport } from "../simulations/synthetic/publish.ts";
import { startRig, until } from "../testing/rack.fixture.ts";
import { every, host, reportOf, wave } from "../testing/sets.fixture.ts";
import { openStore } from "../transport/streams.ts";

let rig;
beforeAll(async () => {
  rig = await startRig("recorder: { summary: 1s }\n");
});
afterAll(() => rig?.stop());

test("a capture that is dated in the future is not its rack's newest, in the fleet or in the gauges", async () => {
  const { reports } = await openStore(rig.client.connection, Config.parse({}));
  for (const [captureId, aheadUs, burstEvery] of [
    ["ahead", 3600e6, 10],
    ["now", -5e6, 50],
  ]) {
    const report = reportOf([host("h", { tasks: { job: wave(100, every(burstEvery, 0, 2)) } })]);
    const own = { captureId, rack: "leapt", start: formatTime(systemClock.nowUs() + aheadUs) };
    await publishReport(reports, { ...summarise(report), ...own }, digestReport(report));
  }
  const [ahead, now] = await rig.client.captures();
  expect(now.bursts).not.toBe(ahead.bursts);
  expect(await rig.client.reports("fleet", {})).toMatchObject({ captures: 1 });
  const metrics = await (await fetch(`${await rig.httpUrl()}/metrics`)).text();
  expect(metrics).toContain(`rackscope_rack_bursts{rack="leapt"} ${now.bursts}\n`);
});

test("a summary with an impossible period costs no other rack its counts", async () => {
  const startUs = Math.floor(Date.now() / 1000 - 5) * 1e6;
  await Promise.all(["wild", "well"].map((name) => rig.addHost(name, name)));
  for (const [name, periodUs] of Object.entries({ wild: Number.MAX_SAFE_INTEGER, well: 1e6 })) {
    const counts = { bursts: 1, lossyBursts: 1, lostPackets: 7, lossExact: true, workloads: [] };
    const summary = { type: "summary", host: name, rack: name, startUs, periodUs, coveredUs: 1e6, ...counts };
    rig.bus.publish(SUBJECTS.fromAgent(name), encodeJson(summary));
  }
  await until(async () =>
    expect((await rig.client.reports("fleet", {})).recorded?.racks).toMatchObject([{ rack: "well", lostPackets: 7 }]),
  );
});
