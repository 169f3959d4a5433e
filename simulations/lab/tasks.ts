/** How a scheduler would start a task on a host. */
export interface Task {
  /** Below the host's cgroup root. */
  cgroup: string;
  env?: Record<string, string>;
  /** Root by default. */
  uid?: number;
}

/** The one unprivileged account that every machine has. */
const NOBODY = { uid: 65534, name: "nobody" };

export function slurmJob(id: number, name: string): Task {
  return {
    cgroup: `system.slice/slurmstepd.scope/job_${id}/step_0/user/task_0`,
    env: { SLURM_JOB_ID: `${id}`, SLURM_JOB_NAME: name, SLURM_JOB_USER: NOBODY.name, SLURM_JOB_UID: `${NOBODY.uid}` },
    uid: NOBODY.uid,
  };
}

export function systemdService(name: string): Task {
  return { cgroup: `system.slice/${name}.service` };
}
