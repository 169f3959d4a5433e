import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { classify } from "./classify.ts";

const PATHS = "../shared/data/cgroup-paths.tsv";
const UUID = "0b6f3c1e-52aa-4c7d-9e10-7d2f4a8b6c01";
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
  ["/pbs_jobs.service/jobid/88[2].pbs01", "pbs", "88[2].pbs01"],
  ["/pbs_jobs.service/jobs/89.1/3", "pbs", "89.1"],
  ["/pbs_jobs.service/jobid", "systemd", "pbs_jobs.service"],
  ["/torque/90.server", "pbs", "90.server"],
  ["/lsf/main/job.5120.3311.1700000000", "lsf", "5120"],
  ["/lsf/main/job.5121[4].3312.1700000000", "lsf", "5121[4]"],
  ["/system.slice/htcondor/condor_var_lib_condor_execute_slot1_4@n7", "condor", "slot1_4@n7"],
  ["/hadoop-yarn/container_e03_1700000000000_0042_01_000007", "yarn", "application_1700000000000_0042"],
  [`/nomad.slice/share.slice/${UUID}.web.scope`, "nomad", `${UUID}/web`],
  [`/ecstasks.slice/ecstasks-${"c".repeat(32)}.slice/docker-${"a".repeat(64)}.scope`, "ecs", "c".repeat(32)],
  [`/ecs/${"c".repeat(32)}/${"a".repeat(64)}`, "ecs", "c".repeat(32)],
  ["/lxc.payload.build/user.slice/user-1000.slice/session-1.scope", "lxc", "build"],
  ["/machine.slice/machine-ci.scope/payload/user.slice/user-1000.slice", "machine", "ci"],
  ["/machine.slice/machine-qemu\\x2d12\\x2dweb\\x2d1.scope/libvirt/vcpu0", "machine", "web-1"],
  ["/machine.slice/machine-prod.slice/machine-qemu\\x2d3\\x2d7\\x2ddb.example.scope", "machine", "7-db.example"],
  ["/machine.slice/machine-qemu\\x2dembed\\x2d0a1b2c3d\\x2d1\\x2dci.scope", "machine", "ci"],
  ["/machine.slice/machine-lxc\\x2d4711\\x2dbuild.scope/libvirt/init.scope", "machine", "build"],
  ["/machine.slice/machine-qemu\\x2dtest.scope", "machine", "qemu-test"],
  ["/machine.slice/machine-b\\xc3\\xbcro\\x1bx\\xff.scope", "machine", "büro\\x1bx\\xff"],
  ["/machine/prod.partition/qemu-4-mail.libvirt-qemu/emulator", "machine", "mail"],
  ["/qemu.slice/104.scope", "machine", "104"],
  ["/system.slice/machine-learning.service", "systemd", "machine-learning.service"],
  ["/system.slice/slurmstepd.scope/job_9/machine-qemu\\x2d1\\x2da.scope", "slurm", "9"],
  [`/kubepods/pod${UUID}/${"a".repeat(64)}/system.slice/slurmstepd.scope/job_4/step_0`, "slurm", "4"],
  ["/pbs_jobs.service/jobid/91.head/slurm/uid_7/job_5", "pbs", "91.head"],
  ["/slurm/uid_7/job_5/htcondor/condor_execute_slot1", "slurm", "5"],
])("%s is %s", (path, kind, id) => {
  expect(classify(path)).toMatchObject({ kind, id });
});
