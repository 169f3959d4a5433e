// A batch job's name and user, from its processes or from Slurm.
import { execFile } from "node:child_process";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { readText } from "../host/files.ts";
import type { Scheduler } from "./classify.ts";

export interface JobFacts {
  name?: string;
  /** As the scheduler calls its user. */
  user?: string;
  /** The owner of its processes, where that is not root. */
  uid?: number;
  /** A Slurm job's id as squeue lists it, such as 31, or 2_0 for an array's element. */
  listed?: string;
}

const MAX_PROCESSES = 32;
const SQUEUE_TIMEOUT_MS = 5000;

type Environment = (variable: string) => string | undefined;

const FROM_ENVIRONMENT: Record<Scheduler, (get: Environment) => JobFacts> = {
  slurm(get) {
    const element = `${get("SLURM_ARRAY_JOB_ID")}_${get("SLURM_ARRAY_TASK_ID")}`;
    const listed = listedId(element) ?? listedId(get("SLURM_JOB_ID"));
    return { name: get("SLURM_JOB_NAME"), user: get("SLURM_JOB_USER"), listed };
  },
  pbs: (get) => ({ name: get("PBS_JOBNAME"), user: get("PBS_O_LOGNAME") }),
  // An array's elements are named train[1], train[2] and so on.
  lsf: (get) => ({ name: get("LSB_JOBNAME")?.replace(/\[[^[]*\]$/, "") }),
};

/**
 * What the processes in a job's cgroups say of it. Another user's environment needs CAP_SYS_PTRACE and
 * CAP_DAC_READ_SEARCH; a process's owner needs nothing. Reading an environment waits on a process that is stuck.
 */
export async function readProcesses(scheduler: Scheduler, folders: string[]): Promise<JobFacts> {
  const pids = folders.flatMap((folder) => readText(join(folder, "cgroup.procs"))?.split("\n") ?? []).filter(Boolean);
  let facts: JobFacts = {};
  for (const pid of pids.slice(0, MAX_PROCESSES)) {
    const uid = facts.uid ?? ((await stat(`/proc/${pid}`).catch(() => null))?.uid || undefined);
    const entries = (await readFile(`/proc/${pid}/environ`, "utf8").catch(() => "")).split("\0");
    const get: Environment = (name) =>
      entries.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1) || undefined;
    facts = { ...(facts.name ? facts : FROM_ENVIRONMENT[scheduler](get)), uid };
    if (facts.name && facts.uid) break;
  }
  return facts;
}

/** Needs no privilege, and holds whatever the job did to its environment. Empty where Slurm does not say. */
export async function askSlurm(id: string): Promise<JobFacts> {
  const args = ["--noheader", "--array", "--states=all", `--jobs=${id}`, "--format=%A|%i|%u|%j"];
  const { stdout } = await promisify(execFile)("squeue", args, { timeout: SQUEUE_TIMEOUT_MS }).catch(() => ({
    stdout: "",
  }));
  return jobIn(stdout, id);
}

/** `text` is what squeue printed when asked about `id`. */
export function jobIn(text: string, id: string): JobFacts {
  const rows = text.split("\n").filter(Boolean);
  // The id of an array's last element stands for the whole array too. A SLUID is one job's, and is in no row.
  const row = id.startsWith("s") && rows.length === 1 ? rows[0] : rows.find((line) => line.startsWith(`${id}|`));
  const [, listed, user, ...name] = row?.split("|") ?? [];
  return { name: name.join("|") || undefined, user, listed: listedId(listed) };
}

function listedId(text = ""): string | undefined {
  return /^\d{1,12}(_\d{1,12})?$/.test(text) ? text : undefined;
}
