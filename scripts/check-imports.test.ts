import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

function check(file, text) {
  const root = mkdtempSync(join(tmpdir(), "imports-"));
  mkdirSync(dirname(join(root, file)), { recursive: true });
  writeFileSync(join(root, file), text);
  const result = spawnSync(process.execPath, [join(import.meta.dirname, "check-imports.mjs"), root], {
    encoding: "utf8",
  });
  rmSync(root, { recursive: true });
  return result;
}

test.each([
  ["agent/a/b.ts", 'import {\n  x,\n  type Y,\n} from "../../coordinator/x.ts";', "agent/ may import"],
  ["bpf/a.ts", 'export * from "../events/x.ts";', "bpf/ may import base"],
  ["simulations/a.ts", 'const x = await import("../cli/x.ts");', "simulations/ may import"],
  ["agent/a.ts", 'import { connect } from "@nats-io/transport-node";', "only transport/"],
  ["correlator/a.ts", 'import "node:fs";', "is pure"],
  ["agent/a.ts", 'import { x } from "./x.fixture.ts";', "test code"],
  ["bpf/a.test.ts", 'import { x } from "../cli/x.ts";', "only cli/"],
  ["agent/a.ts", 'import type { X } from "./a.ts";', "import each other"],
  ["novel/a.ts", "", "add it to"],
])("refuses %s with %j", (file, text, complaint) => {
  expect(check(file, text)).toMatchObject({ status: 1, stderr: expect.stringContaining(complaint) });
});

test.each([
  ["web/a.ts", 'import type { X } from "../events/x.ts";'],
  ["agent/a/b.ts", 'import { x } from "../../bpf/x.ts";\nimport { y } from "../y.ts";'],
  ["bpf/a.test.ts", 'import { x } from "../agent/x.ts";'],
])("allows %s with %j", (file, text) => {
  expect(check(file, text)).toMatchObject({ status: 0, stderr: "" });
});
