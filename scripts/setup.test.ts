import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";

/** Runs set-up on a machine where the given commands answer as told. It must stop before it changes anything. */
function setup(goal, answers = {}) {
  const folder = mkdtempSync(join(tmpdir(), "setup-"));
  for (const [name, body] of Object.entries(answers))
    writeFileSync(join(folder, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  const env = { PATH: `${folder}:${process.env.PATH}` };
  const result = spawnSync("sh", [join(import.meta.dirname, "setup.sh"), goal], { env, encoding: "utf8" });
  rmSync(folder, { recursive: true });
  return result;
}

test("off Linux, it points to the simulated demo", () => {
  const { status, stderr } = setup("demo", { uname: "echo Darwin" });
  expect(status).toBe(1);
  expect(stderr).toMatch(/needs Linux, and this is Darwin.*demo --simulated/s);
});

test("where sudo refuses, it points to the simulated demo", () => {
  const { status, stderr } = setup("demo", { uname: "echo Linux", id: "echo 1000", sudo: "exit 1" });
  expect(status).toBe(1);
  expect(stderr).toMatch(/needs root.*did not grant.*demo --simulated/s);
});

test("an unknown goal is wrong usage", () => {
  expect(setup("everything")).toMatchObject({ status: 2, stderr: expect.stringContaining("demo|test") });
});
