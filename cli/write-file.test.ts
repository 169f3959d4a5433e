import { lstatSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeOut } from "./write-file.ts";

test("a private file stays private, and a link to it stays a link", async () => {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [file, link] = [join(folder, "file"), join(folder, "link")];
  writeFileSync(file, "old", { mode: 0o600 });
  symlinkSync(file, link);
  await writeOut(link, "new");
  expect(readFileSync(file, "utf8")).toBe("new");
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
});
