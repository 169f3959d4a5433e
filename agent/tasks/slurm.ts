import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { readText } from "../host/files.ts";

export interface SlurmJob {
  name?: string;
  /** SLURM_JOB_USER. */
  user?: string;
  /** The owner of its processes, where that is not root. */
  uid?: number;
}

const MAX_PROCESSES = 32;

/**
 * What the processes in a job's cgroups say of it. Another user's environment needs CAP_SYS_PTRACE and
 * CAP_DAC_READ_SEARCH; a process's owner needs nothing. Reading an environment waits on a process that is stuck.
 */
export async function readSlurmJob(folders: string[]): Promise<SlurmJob> {
  const pids = folders.flatMap((folder) => readText(join(folder, "cgroup.procs"))?.split("\n") ?? []).filter(Boolean);
  const job: SlurmJob = {};
  for (const pid of pids.slice(0, MAX_PROCESSES)) {
    const uid = (await stat(`/proc/${pid}`).catch(() => null))?.uid;
    const environment = (await readFile(`/proc/${pid}/environ`, "utf8").catch(() => "")).split("\0");
    const variable = (name: string): string | undefined =>
      environment.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1) || undefined;
    job.uid ??= uid || undefined;
    job.name ??= variable("SLURM_JOB_NAME");
    job.user ??= variable("SLURM_JOB_USER");
    if (job.name && job.uid) break;
  }
  return job;
}
