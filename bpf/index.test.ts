import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PACKAGE_ROOT } from "../base/package.ts";
import { readClocks } from "./index.ts";

/** Imports a copy of the package that has no working addon, and gives what its probe says. */
function probeWith(addonText?: string) {
  const root = mkdtempSync(join(tmpdir(), "rackscope-addon-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const part of ["dist/bpf", "dist/base", "node_modules/ipaddr.js"])
    cpSync(join(PACKAGE_ROOT, part), join(root, part), { recursive: true });
  writeFileSync(join(root, "package.json"), '{"type": "module"}');
  const prebuilds = join(root, "prebuilds", `linux-${process.arch}`);
  cpSync(join(PACKAGE_ROOT, "prebuilds"), join(root, "prebuilds"), { recursive: true });
  rmSync(join(prebuilds, "rackscope.node"));
  if (addonText) writeFileSync(join(prebuilds, "rackscope.node"), addonText);
  const script = `const { error } = (await import("./dist/bpf/index.js")).probeKernel();
    console.log(error.code, error.message, error.remedy);`;
  return execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: root, encoding: "utf8" });
}

test.runIf(process.platform === "linux")("a missing or damaged addon fails the first call, with the reason", () => {
  expect(probeWith()).toMatch(/^no-addon .*rackscope\.node is missing.*npm run build:native/);
  expect(probeWith("not a library")).toMatch(/^no-addon .*cannot be loaded: .*rackscope\.node/);
});

test.runIf(process.platform === "linux")("the clocks are the ones that Node reads", () => {
  const before = { monotonicNs: process.hrtime.bigint(), realtimeMs: Date.now() };
  const { monotonicNs, realtimeNs } = readClocks();
  expect(monotonicNs).toBeGreaterThanOrEqual(before.monotonicNs);
  expect(monotonicNs).toBeLessThanOrEqual(process.hrtime.bigint());
  expect(Number(realtimeNs / 1_000_000n)).toBeGreaterThanOrEqual(before.realtimeMs);
  expect(Number(realtimeNs / 1_000_000n)).toBeLessThanOrEqual(Date.now());
});
