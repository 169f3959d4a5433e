import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, test } from "vitest";
import { captureNames, readCapture, replay } from "./testing/captures.fixture.ts";
import { lossCases } from "./testing/loss-cases.fixture.ts";
import { ownerCases } from "./testing/owner-cases.fixture.ts";
import { packetCases } from "./testing/packet-cases.fixture.ts";
import { buildTraffic, startRig } from "./testing/rig.fixture.ts";
import { safetyCases } from "./testing/safety-cases.fixture.ts";
import { socketCases } from "./testing/socket-cases.fixture.ts";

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
    loss: lossCases,
  }),
)("%s", (_, cases) => {
  for (const [name, run] of Object.entries(cases)) test(name, () => run(rig));
});

describe("public captures agree with tshark", () => {
  if (captureNames.length === 0) test.skip("skipped: ../shared/data/pcaps is absent", () => {});
  for (const name of captureNames) test(name, () => replay(rig, readCapture(name)));
});
