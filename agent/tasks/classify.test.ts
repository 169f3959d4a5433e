import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { classify } from "./classify.ts";

const PATHS = "../shared/data/cgroup-paths.tsv";
const KINDS = { docker: "container", podman: "container", "slurm-sluid": "slurm" };

test("every reference path has its labelled identity", ({ skip }) => {
  skip(!existsSync(PATHS), `${PATHS} is absent`);
  const rows = readFileSync(PATHS, "utf8").trim().split("\n").slice(1);
  expect(rows.length).toBeGreaterThan(20);
  for (const [path, kind, id] of rows.map((row) => row.split("\t"))) {
    expect(classify(path), path).toMatchObject({ kind: KINDS[kind] ?? kind, id });
  }
});

test.each([
  ["/", "cgroup", "/"],
  ["/batch/job_7", "cgroup", "/batch/job_7"],
  [`/system.slice/slurmstepd.scope/job_9/step_0/docker-${"a".repeat(64)}.scope`, "slurm", "9"],
  ["/user.slice/user-1000.slice/session-3.scope", "user", "1000"],
  [`/user.slice/user-1000.slice/user@1000.service/libpod-${"b".repeat(64)}.scope`, "container", "b".repeat(64)],
])("%s is %s", (path, kind, id) => {
  expect(classify(path)).toMatchObject({ kind, id });
});
