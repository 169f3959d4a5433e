import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { sum } from "../simulations/lab/figures.fixture.ts";
import { captureNames, readCapture, replay } from "./testing/captures.fixture.ts";
import { longLossCases, lossCases } from "./testing/loss-cases.fixture.ts";
import { ownerCases } from "./testing/owner-cases.fixture.ts";
import { packetCases } from "./testing/packet-cases.fixture.ts";
import { assertNear, buildTraffic, PEER, startRig } from "./testing/rig.fixture.ts";
import { safetyCases } from "./testing/safety-cases.fixture.ts";
import { socketCases } from "./testing/socket-cases.fixture.ts";
import { longTapCases, tapCases } from "./testing/tap-cases.fixture.ts";

// simulations/guest/ runs the same cases on an older kernel.
let folder;
let rig;

beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), "rackscope-kernel-"));
  chmodSync(folder, 0o755);
  buildTraffic(folder);
  rig = await startRig(folder);
});

afterAll(() => {
  rig?.stop();
  rmSync(folder, { recursive: true });
});

describe.each(
  Object.entries({
    packets: packetCases,
    sockets: socketCases,
    safety: safetyCases,
    owners: ownerCases,
    taps: { ...tapCases, ...longTapCases },
    loss: { ...lossCases, ...longLossCases },
  }),
)("%s", (_, cases) => {
  for (const [name, run] of Object.entries(cases)) test(name, () => run(rig));
});

test("a recording has no gap and counts every byte once, also where its ring wraps", async () => {
  const { call } = rig.sampler;
  const key = await call("open", { interfaces: ["eth0"], cgroupRoot: rig.cgroup });
  const readings = [];
  const recordedMs = () => sum(readings.map(({ buckets }) => buckets));
  const drainUntil = (ms, act = () => {}) =>
    vi.waitFor(
      async () => {
        act();
        readings.push(...(await call("drainRecording", key)));
        expect(recordedMs()).toBeGreaterThan(ms);
      },
      { timeout: 60_000, interval: 200 },
    );
  await call("record", key);
  onTestFinished(() => call("stopRecording", key));
  await drainUntil(0);
  const before = rig.wireBytes().ingress;
  await drainUntil(8500, () => rig.host.sh(rig.inCgroup("recorded", `traffic tcp ${PEER.v4} ${PEER.port} 10 50000`)));
  await drainUntil(recordedMs() + 1000);

  const wire = rig.wireBytes().ingress - before;
  const ends = readings.map(({ tick, buckets }) => tick + buckets);
  expect(readings.slice(1).map(({ tick }) => tick)).toEqual(ends.slice(0, -1));
  assertNear(sum(readings.map(({ ingress }) => sum(ingress))), wire, 0.001);
  assertNear(sum(readings.map(({ owned }) => sum(owned))), wire, 0.01);
});

describe("public captures agree with tshark", () => {
  if (captureNames.length === 0) test.skip("skipped: ../shared/data/pcaps is absent", () => {});
  for (const name of captureNames) test(name, () => replay(rig, readCapture(name)));
});
