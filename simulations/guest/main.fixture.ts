// Runs inside the guest, as root. Each result is a line on the second serial port.
import assert from "node:assert/strict";
import { openSync, readFileSync, writeSync } from "node:fs";
import { inspect } from "node:util";
import { startRig } from "../../bpf/testing/rig.fixture.ts";
import { chosenCases } from "./cases.fixture.ts";
import { AS_USER } from "./guest-cases.fixture.ts";

assert.match(
  readFileSync("/proc/cmdline", "utf8"),
  /rackscope_guest/,
  "This changes the machine's routes: run it only in the guest",
);

const cases = chosenCases(JSON.parse(readFileSync("/captures.json", "utf8")), readFileSync("/only", "utf8"));
const results = openSync("/dev/ttyS1", "w");
const rig = await startRig("/bin", AS_USER);
for (const [name, run] of Object.entries(cases)) {
  const startMs = performance.now();
  const failure = await run(rig).then(() => null, inspect);
  console.log(`${Math.round(performance.now() - startMs)} ms: ${name}`);
  writeSync(results, `${JSON.stringify({ name, failure })}\n`);
}
process.exit();
