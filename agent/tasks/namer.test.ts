// Plain folders serve as cgroups here, since a cgroup's id is its inode number. The processes are real.
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { NameRules } from "../../config/names.ts";
import { until } from "../../testing/rack.fixture.ts";
import { jobIn } from "./job-facts.ts";
import { TaskNamer } from "./namer.ts";

/** `cgroups` has each one's environment. */
function namerOf(cgroups) {
  const root = mkdtempSync(join(tmpdir(), "rackscope-names-"));
  const owners = Object.entries(cgroups).map(([path, env]) => {
    const child = spawn("/bin/cat", { env });
    onTestFinished(() => void child.kill());
    mkdirSync(join(root, path), { recursive: true });
    writeFileSync(join(root, path, "cgroup.procs"), `${child.pid}\n`);
    return { kind: "cgroup", cgroupId: statSync(join(root, path), { bigint: true }).ino, ancestorIds: [], uid: 0 };
  });
  const namer = new TaskNamer(root);
  onTestFinished(() => {
    namer.close();
    rmSync(root, { recursive: true });
  });
  const names = () =>
    namer
      .name(owners)
      .map(({ task, workload, user, alias }) => [task, workload.replace(`:${user}`, ":USER"), alias].join(" ").trim());
  return { namer, names };
}

test("each batch job is a task, and the jobs of one name are a workload", async () => {
  const { names } = namerOf({
    "pbspro.service/jobid/7001.mgmt": { PBS_JOBNAME: "mesh" },
    "pbspro.service/jobid/7002.mgmt": { PBS_JOBNAME: "mesh" },
    "lsf/main/job.31[2].900.1": { LSB_JOBNAME: "align[2]" },
    "slurmstepd.scope/job_3/step_batch": { SLURM_JOB_NAME: "fit", SLURM_ARRAY_JOB_ID: 2, SLURM_ARRAY_TASK_ID: 0 },
    "slurmstepd.scope/job_4/step_batch": { SLURM_JOB_NAME: "fit", SLURM_JOB_ID: 4 },
    "slurmstepd.scope/s7Q2M0D9XH4A00/step_batch": { SLURM_JOB_NAME: "fit", SLURM_JOB_ID: 5 },
  });
  await until(() =>
    expect(names()).toEqual([
      "pbs:7001.mgmt pbs:USER/mesh",
      "pbs:7002.mgmt pbs:USER/mesh",
      "lsf:31[2] lsf:USER/align",
      "slurm:3 slurm:USER/fit 2_0",
      "slurm:4 slurm:USER/fit",
      "slurm:s7Q2M0D9XH4A00 slurm:USER/fit 5",
    ]),
  );
});

test("squeue's answer names a job by its id or its SLUID, and never after another job", () => {
  const array = "3|2_0|ada|a|b\n2|2_1|ada|fit\n";
  expect(jobIn(array, "2")).toEqual({ name: "fit", user: "ada", listed: "2_1" });
  expect(jobIn(array, "3").name).toBe("a|b");
  expect(jobIn("5|5|bo|mesh\n", "s7Q2M0D9XH4A00")).toEqual({ name: "mesh", user: "bo", listed: "5" });
  expect([jobIn(array, "s7Q2M0D9XH4A00"), jobIn("5|5|bo|mesh\n", "6")]).toEqual([{}, {}]);
});

test("the fleet's own rules come first, and cover what lies below a match", () => {
  const { namer, names } = namerOf({ "farm/render/j.12/step": {}, "farm/render": {}, "a.slice/ci-9.service": {} });
  namer.setRules(
    NameRules.parse([
      { cgroup: "/farm/{queue}/j.{id}", task: "farm:{id}", workload: "farm:{queue}" },
      { Cgroup: "*/ci-*.service/", task: "ci:runners" },
    ]),
  );
  expect(names()).toEqual(["farm:12 farm:render", "cgroup:/farm/render cgroup:/farm/render", "ci:runners ci:runners"]);
});

test.each([
  [{ cgroup: "/", task: "a:b" }, "below the root"],
  [{ cgroup: "/{a}", task: "a:{b}" }, "{b} is not a part"],
  [{ cgroup: "/{a}/{a}", task: "a:{a}" }, "one name"],
  [{ cgroup: "/{a}", task: "{a}" }, "a kind and a colon"],
  [{ cgroup: "/*a*a*a*b", task: "a:b" }, "at most 3"],
])("the rule %j is refused", (rule, complaint) => {
  expect(NameRules.safeParse(rule).error.issues[0].message).toContain(complaint);
});
